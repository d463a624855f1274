"""In the world as it is built, each seat on the bus finds its persona and its hooks."""

import json
import posixpath
import re
from collections.abc import Iterator
from typing import Any

from runner.check.subject import ModelSeat, Subject
from runner.check.world import World
from runner.harness.base import Contract, Harness
from runner.spec import shell
from runner.spec.place import SourceError
from runner.util.text import line_at
from runner.world.briefing import Briefing

_MOST_NAMED = 5


def world_build(subject: Subject) -> Iterator[SourceError]:
    if isinstance(subject.built, SourceError):
        yield subject.built


def world_repeatable(subject: Subject) -> Iterator[SourceError]:
    if isinstance(subject.built, World) and (unstable := subject.built.unstable):
        more = f" and {len(unstable) - _MOST_NAMED} more" if unstable[_MOST_NAMED:] else ""
        yield subject.cell.steps[0].command_place.error(
            f"two builds of the world differ in {', '.join(unstable[:_MOST_NAMED])}{more}",
            "keep the time, process ids and random values out of what the steps write",
        )


def persona(subject: Subject) -> Iterator[SourceError]:
    for each, contract, briefing in _briefed(subject):
        if each.seat.persona:
            continue
        loader = posixpath.join(briefing.workspace, contract.loaders[0])
        files = briefing.instructions
        wanted = [f for f in files if contract.persona in (None, posixpath.basename(f.path))]
        if not files:
            content = f"the line @{contract.persona}" if contract.persona else "the seat's persona"
            yield each.seat.place.error(
                f"`{each.seat.id}` would start with no instructions: there is no {loader}",
                f"add it to the fixture, holding {content}",
            )
        elif not wanted:
            yield subject.source(files[0], 1, each.seat.place).error(
                f"{files[0].path} does not load a {contract.persona}",
                f"put the line @{contract.persona} in it, and that file beside it",
            )
        elif not any(file.text.strip() for file in wanted):
            yield subject.source(wanted[0], 1, each.seat.place).error(
                f"{wanted[0].path} is empty", "write the seat's persona in it"
            )


def hooks(subject: Subject) -> Iterator[SourceError]:
    for each, contract, briefing in _briefed(subject):
        if not contract.hook_file:
            continue
        if not (file := briefing.hooks):
            path = posixpath.join(briefing.workspace, contract.hook_file)
            yield each.seat.place.error(
                f"`{each.seat.id}` has no {path}",
                f"add it, with hooks for {', '.join(contract.events)} as `cellrun new` writes them",
            )
            continue
        for line, message, hint in _hook_faults(file.text, each.launch.cli):
            yield subject.source(file, line, each.seat.place).error(f"{file.path} {message}", hint)


def hook_trust(subject: Subject) -> Iterator[SourceError]:
    for each in subject.bus_seats:
        harness = each.launch.cli
        if (flag := harness.contract.trust_flag) and flag not in each.launch.args:
            yield each.place.error(
                f"`{each.seat.id}` would stop at {harness.label}'s dialog about hooks",
                f"add {flag}",
            )


def _briefed(subject: Subject) -> Iterator[tuple[ModelSeat, Contract, Briefing]]:
    for each in subject.bus_seats:
        # cellrun itself gives a seat in the short form all that it needs.
        if not each.seat.is_short and (briefing := subject.briefing(each)):
            yield each, each.launch.cli.contract, briefing


def _hook_faults(text: str, harness: Harness) -> Iterator[tuple[int, str, str]]:
    def line_of(key: str) -> int:
        return line_at(text, max(0, text.find(f'"{key}"')))

    try:
        settings = _mapping(json.loads(text))
    except (ValueError, RecursionError) as error:
        yield getattr(error, "lineno", 1), f"is not JSON: {getattr(error, 'msg', error)}", "mend it"
        return
    if settings.get("disableAllHooks"):
        yield line_of("disableAllHooks"), "turns every hook off", "remove disableAllHooks"
    for event, script in harness.hook_scripts.items():
        found = [
            hook
            for group in _mappings(_mapping(settings.get("hooks")).get(event))
            if _always_fires(event, group.get("matcher"))
            for hook in _mappings(group.get("hooks"))
            if hook.get("type") == "command" and _runs(str(hook.get("command")), script)
        ]
        wakes = event not in harness.contract.waking_hooks
        if not found:
            entry = json.dumps([{"hooks": [{"type": "command", "command": f"$ST_HOOKS/{script}"}]}])
            message = f"does not run $ST_HOOKS/{script} on every {event}"
            yield line_of(event), message, f'put "{event}": {entry} under "hooks"'
        elif not (wakes or any(hook.get("asyncRewake") is True for hook in found)):
            hint = 'add "async": true and "asyncRewake": true to the hook'
            yield line_of(event), f"has a {event} hook that cannot wake the model", hint


def _always_fires(event: str, matcher: object) -> bool:
    needed = {"SessionStart": {"startup"}, "PreCompact": {"auto"}}.get(event)
    return matcher in (None, "", "*", ".*") or bool(needed and needed <= {*str(matcher).split("|")})


def _runs(command: str, script: str) -> bool:
    """Single quotes would keep the shell from expanding the variable."""
    path = re.compile(rf"\$(?:ST_HOOKS|\{{ST_HOOKS(?::?\?[^}}]*)?\}})/{re.escape(script)}")
    expanded = re.sub(r"(?<!-c )'\$\{?ST_HOOKS|\\\$\{?ST_HOOKS", "'", command)
    return any(path.fullmatch(call.script or "") for call in shell.calls(expanded))


def _mapping(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _mappings(value: object) -> list[dict[str, Any]]:
    return [_mapping(each) for each in value] if isinstance(value, list) else []
