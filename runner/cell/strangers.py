"""Well-known agent CLIs that a cell runs, and that cellrun has not been told about."""

import re
from collections.abc import Iterator

from runner.cell.model import Cell
from runner.cell.scan import LaunchScan, Role
from runner.spec import shell
from runner.spec.place import Place, SourceError

PLAINLY_AGENTS = (
    *("aider", "auggie", "cline", "codebuff", "cursor-agent", "droid", "gptme", "kilocode"),
    *("kimi", "kiro-cli", "openhands", "plandex", "qwen", "sweagent"),
)
_AS_A_SEAT = ("amp", "copilot", "crush", "goose", "pi", "vibe")
"""Other programs have these names too, so each counts only as a seat's own command."""
_PACKAGES = {
    "aider-chat": "aider",
    "@augmentcode/auggie": "auggie",
    "@github/copilot": "copilot",
    "@qwen-code/qwen-code": "qwen",
    "@sourcegraph/amp": "amp",
    "@charmland/crush": "crush",
    "@mariozechner/pi-coding-agent": "pi",
    "@earendil-works/pi-coding-agent": "pi",
}
_FETCH_AND_RUN = ("npx", "bunx", "pnpx", "uvx", "pipx")
_ABOUT_ITSELF = ("--version", "--help")


def strangers(cell: Cell, scan: LaunchScan) -> Iterator[SourceError]:
    """One for each command that starts such a CLI."""
    names = (*PLAINLY_AGENTS, *_AS_A_SEAT)
    for script in (it for it in scan.scripts if it.owner and any(n in it.text for n in names)):
        suspects = {*PLAINLY_AGENTS, *(_AS_A_SEAT if script.role is Role.SEAT else ())}
        suspects -= shell.functions(script.text) | cell.declared.keys()
        for call in shell.calls(script.text):
            place = Place(script.path, script.first_line + call.line - 1)
            if any(word in _ABOUT_ITSELF for word in call.words):
                continue
            if call.program in suspects:
                yield place.error(
                    f"`{call.program}` is an agent CLI that cellrun takes for a free script",
                    f'declare it in cellrun.kdl, with a block `harness "{call.program}" {{ … }}`',
                )
            elif call.program in _FETCH_AND_RUN and (name := _fetched(call.words[1:])):
                yield place.error(
                    f"`{call.program}` starts the agent CLI `{name}`, which cellrun cannot follow",
                    f"install it, run it as `{name}`, and declare it as a `harness` in cellrun.kdl",
                )


def _fetched(words: tuple[str, ...] | list[str]) -> str | None:
    bare = (re.sub(r"(?<=.)(?:@|==)[^/]*$", "", word) for word in words)
    return next((_PACKAGES.get(it, it) for it in bare if it in (*_PACKAGES, *PLAINLY_AGENTS)), None)
