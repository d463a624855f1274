"""Making the user's test command report each test, and find what the setup installed."""

import json
import os
import re
import shlex
from pathlib import Path

from runner.spec import shell
from runner.util.files import read_or_empty

_REPORTING = {
    "mocha": "--reporter tap",
    "ava": "--tap",
    "vitest": '--reporter=junit --outputFile="$TEST_REPORT"',
    "jest": '--json --outputFile="$TEST_REPORT"',
}
"""The flags that each runner needs. pytest needs none: the judge sets its options."""
_NODES_REPORTER = "--test-reporter=tap"
_PACKAGE_MANAGERS = ("npm", "yarn", "pnpm")


def with_installed_programs(command: str, folder: Path) -> str:
    """As it would run after `activate`, or under `npx`. `folder` has what the setup made."""
    names = {call.words[0] for call in shell.calls(command)}
    environments = (it.parent.name for it in sorted(folder.glob("*/pyvenv.cfg")))
    bins = [f"{name}/bin" for name in environments if f"{name}/bin/" not in command][:1]
    if any((folder / "node_modules/.bin" / name).exists() for name in names if "/" not in name):
        bins.append("node_modules/.bin")
    path = "".join(f'"$PWD"/{shlex.quote(name)}:' for name in bins)
    return f'export PATH={path}"$PATH"; {command}' if bins else command


def reporting(command: str, folder: Path) -> str:
    """Unchanged if it already asks for a report, or if its runner is not known."""
    if not (calls := shell.calls(command)) or "TEST_REPORT" in command:
        return command
    words = next((it for it in calls if "unittest" in it.words), calls[-1]).words
    if "unittest" in words and {"-v", "--verbose"}.isdisjoint(words):
        loud = re.sub(r" (?:-q|--quiet)(?!\S)", "", command)
        return re.sub(r"-m +unittest(?: +discover\b)?", r"\g<0> -v", loud)
    if "test" in words and any(it.endswith("manage.py") for it in words):
        return (
            command if any(it.startswith(("-v", "--verb")) for it in words) else f"{command} -v 2"
        )
    script = _package_script(words, folder)
    inner = calls if script is None else shell.calls(script)
    if any(_is_nodes_own(call.words) for call in inner):
        if script is None:
            return re.sub(r"(?<= )--test(?!\S)", f"--test {_NODES_REPORTER}", command)
        return f"export NODE_OPTIONS={_NODES_REPORTER}; {command}"
    if any(_runner_in(call.words) == "tap" for call in inner):
        return f"export TAP=1; {command}"  # Its flags have changed, and this has not.
    for call in inner:
        flags = _REPORTING.get(runner := _runner_in(call.words))
        if not flags or flags in command:
            continue
        if call is inner[-1]:  # A manager gives further words to the end of its script.
            passes_on = script is not None and words[0] == "npm" and "--" not in words
            return f"{command}{' --' * passes_on} {flags}"
        if script is not None and len(calls) == 1:
            inline = re.sub(rf"(?<![\w.-]){runner}(?![\w.-])", f"{runner} {flags}", script)
            return f'export PATH="$PWD"/node_modules/.bin:"$PATH"; {inline}'
    return command


def _runner_in(words: tuple[str, ...]) -> str:
    """It may stand behind `npx`, or a tool that measures coverage."""
    names = (os.path.basename(word) for word in words)
    return next((name for name in names if name in (*_REPORTING, "tap", "tape")), "")


def _is_nodes_own(words: tuple[str, ...]) -> bool:
    return "--test" in words and not any(it.startswith("--test-reporter") for it in words)


def _package_script(words: tuple[str, ...], folder: Path) -> str | None:
    if words[0] not in _PACKAGE_MANAGERS:
        return None
    name = next((it for it in words[1:] if it not in ("run", "run-script") and it[:1] != "-"), "")
    try:
        return str(json.loads(read_or_empty(folder / "package.json", 1 << 24))["scripts"][name])
    except (ValueError, LookupError, TypeError):
        return None
