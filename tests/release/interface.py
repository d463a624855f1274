"""What a script can rely on, read from the outside: commands, flags and the shapes of JSON."""

import csv
import json
import re
import sys
import time

from tests.release.sample import AGE
from tests.support import ROOT

# No help lists these, so each is tried.
_ALIASES = ("st2 ping", "st2 message list", "pty ls", "pty remove", "pty a")
# These hand their arguments to another program, `--help` too.
_FORWARDING = ("st2 pty", "st2 shell", "st2 eval")

# `python -m runner WORDS --help` for each command in turn. One process saves the imports' time.
_ASK_FOR_HELP = """
import contextlib, runpy, sys
for command in sys.argv[1:]:
    sys.argv = ["cellrun", *command.split(), "--help"]
    with contextlib.suppress(SystemExit):
        runpy.run_module("runner", run_name="__main__")
    print(end="\\0", flush=True)
"""
_OPTION = re.compile(r"^  ((?:--?[\w-]+, )*--?[\w-]+)(?: (\S+))?(.*)", re.M)

_FILES = {
    "receipt": "corpus/.eval-runs/**/receipt.json",
    "origin": "corpus/.eval-runs/**/origin.json",
    "event": "corpus/.eval-runs/**/events.jsonl",
    "bus": "corpus/.eval-runs/**/bus.jsonl",
    "start": "corpus/.eval-runs/**/start.json",
    "repositories": "corpus/.eval-runs/**/repositories.json",
    "trajectory": "corpus/.eval-runs/**/trajectories/*.json",
    "stand-in": "corpus/.eval-runs/**/stand-in.jsonl",
    "recording": "corpus/.eval-runs/**/terminals/*.cast",
    "committed receipt": "corpus/**/evidence/receipts/*.json",
    "ledger": "corpus/**/evidence/run-history.tsv",
    "probe": "corpus/evidence/probes/**/*.json",
    "attempt": "**/attempts/*.json",
    "summary": "**/summary.json",
    "stop": "**/STOPPED",
    "check cache": "home/.cache/cellrun/check/*.json",
    "hook manifest": "**/sets/*/manifest.json",
    "hook selection": "**/current.json",
    "exec owner": "home/**/exec/.*.owner",
    "index": "**/.st2.*.index",
    "roster": "**/.st2.roster",
    "terminal": "net/pty/*.json",
    "terminal event": "net/pty/*.events.jsonl",
}
_TYPES = {
    type(None): "null",
    bool: "boolean",
    int: "number",
    float: "number",
    str: "string",
    list: "array",
    dict: "object",
}


def commands(lab):
    """Each command of `cellrun`, `st2` and `pty`, with its arguments and flags."""
    found, waiting = {}, ["", *_ALIASES]
    while waiting:
        found |= {f"cellrun {command}": {} for command in waiting if command in _FORWARDING}
        asked, waiting = [command for command in waiting if command not in _FORWARDING], []
        done = lab.run([sys.executable, "-c", _ASK_FOR_HELP, *asked], cwd=ROOT)
        assert done.code == 0, done.err
        for command, page in zip(asked, done.out.split("\0")[:-1], strict=True):
            if page:
                found[f"cellrun {command}".strip()] = _usage(page)
            listed = page.partition("\nCommands:\n")[2].partition("\n\n")[0]
            waiting += [f"{command} {name}".strip() for name in re.findall(r"(?m)^  (\S+)", listed)]
    return dict(sorted(found.items()))


def _usage(page):
    usage = re.search(r"^Usage: [a-z0-9 -]+(?:\[OPTIONS\])?(.*)", page, re.M)[1]
    flags = {}
    for names, value, rest in _OPTION.findall(page.partition("\nOptions:\n")[2]):
        flag = {"takes_value": bool(value)}
        if choices := _choices(value) or re.findall(r"\w+", rest.partition("One of:")[2]):
            flag["choices"] = choices
        flags |= dict.fromkeys(names.split(", "), flag)
    words = usage.split()
    return {
        "least_arguments": sum(not word.startswith("[") for word in words),
        "most_arguments": len(words),
        "choices": _choices(usage),
        "flags": flags,
    }


def _choices(text):
    listed = re.search(r"[\[{]([a-z]+(?:\|[a-z]+)+)[\]}]", text)
    return listed[1].split("|") if listed else []


def lost_commands(then, now):
    """Each call that `then` took and `now` would refuse, in words."""
    for command, old in then.items():
        if (new := now.get(command)) is None:
            yield f"{command} is gone"
        elif old:
            if new["least_arguments"] > old["least_arguments"]:
                yield f"{command} needs more arguments"
            if new["most_arguments"] < old["most_arguments"]:
                yield f"{command} takes fewer arguments"
            yield from _lost_choices(command, old, new)
            for name, flag in old["flags"].items():
                if name not in new["flags"]:
                    yield f"{command} {name} is gone"
                elif new["flags"][name]["takes_value"] != flag["takes_value"]:
                    change = "takes no value" if flag["takes_value"] else "needs a value"
                    yield f"{command} {name} {change}"
                else:
                    yield from _lost_choices(f"{command} {name}", flag, new["flags"][name])


def _lost_choices(what, old, new):
    for choice in old.get("choices", ()):
        if choice not in new.get("choices", ()):
            yield f"{what} {choice} is gone"


def shape(*documents):
    """Each place in these documents, such as `.judges[].id`, with the types that it has."""
    found = {}

    def visit(place, value):
        found.setdefault(place, set()).add(_TYPES[type(value)])
        if isinstance(value, dict):
            for key, each in value.items():
                visit(f"{place}.{'<path>' if key.startswith('/') else key}", each)
        elif isinstance(value, list):
            for each in value:
                visit(f"{place}[]", each)

    for document in documents:
        visit("", document)
    return {place or ".": " ".join(sorted(types)) for place, types in sorted(found.items())}


def lost_places(then, now):
    for place, types in then.items():
        if place not in now:
            yield f"{place} is gone"
        elif not set(types.split()) <= set(now[place].split()):
            yield f"{place} was {types}, and is {now[place]}"


def written(lab, kind):
    """The documents in the files of one kind, but for those that came with the sample."""
    recent = time.time() - AGE / 2
    paths = [path for path in lab.base.glob(_FILES[kind]) if path.stat().st_mtime > recent]
    return [document for path in sorted(paths) for document in _documents(kind, path)]


def _documents(kind, path):
    text = path.read_text()
    if kind == "ledger":
        rows = csv.DictReader(text.splitlines(), delimiter="\t", quoting=csv.QUOTE_NONE)
        return [row | {"usage_json": json.loads(row["usage_json"])} for row in rows]
    if kind == "check cache":
        return [json.loads(text.partition("\n")[2])]
    if path.suffix not in (".jsonl", ".cast"):
        return [json.loads(text)]
    rows = [json.loads(line) for line in text.split("\n")[:-1]]
    # Each kind of event has keys of its own.
    key = {"event": "event", "terminal event": "type"}.get(kind)
    return [{row[key]: row} for row in rows] if key else rows
