"""Agent CLIs that a cell would start behind cellrun's back: undeclared, or by their path."""

import re
from collections.abc import Iterator

from runner.cell.model import Cell
from runner.cell.scan import LaunchScan, Role, means_its_own, own_programs
from runner.spec import shell
from runner.spec.place import Place, SourceError

PLAINLY_AGENTS = (
    *("aider", "auggie", "cline", "codebuff", "cursor-agent", "droid", "gptme", "kilocode"),
    *("kimi", "kiro-cli", "openhands", "plandex", "qwen", "sweagent"),
)
_PERHAPS_AGENTS = {
    "amp": ("-x", "--execute"),
    "copilot": ("-p", "--prompt"),
    "crush": ("run",),
    "goose": ("run", "session"),
    "pi": ("-p", "--print", "--model", "--provider"),
    "vibe": ("-p", "--prompt"),
}
"""Other programs have these names too. Each counts as a seat's command, or with such a word."""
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
_RUNS_ANOTHER = re.compile(r"npx|bunx|pnpx|uvx|pipx|uv|poetry|node|python[\d.]*")
_BEFORE_ITS_NAME = ("run", "tool", "exec")
_ABOUT_ITSELF = ("--version", "--help")


def strangers(cell: Cell, scan: LaunchScan) -> Iterator[SourceError]:
    """One for each command that starts an agent CLI where no launcher would meet it."""
    names = {*PLAINLY_AGENTS, *_PERHAPS_AGENTS, *cell.harnesses}
    own = own_programs(scan.scripts, cell)
    for script in (it for it in scan.scripts if it.owner and any(n in it.text for n in names)):
        mine = {name for name in own & names if means_its_own(name, script, cell)}
        functions = shell.functions(script.text)
        for call in shell.calls(script.text):
            if call.program in mine or call.words[0] in functions:
                continue
            if not any(word in _ABOUT_ITSELF for word in call.words) and (
                fault := _fault(call, script.role, cell)
            ):
                yield Place(script.path, script.first_line + call.line - 1).error(*fault)


def _fault(call: shell.ShellCall, role: Role, cell: Cell) -> tuple[str, str] | None:
    name, words = call.program, list(call.words[1:])
    if name in cell.harnesses:
        if not call.words[0].startswith(("/", "~")):
            return None
        hint = f"put its folder on your own PATH, and write just `{name}`"
        return f"the agent CLI `{name}` is started by its path, which cellrun cannot follow", hint
    if _is_an_agent(name, words, role):
        hint = f'declare it in cellrun.kdl, with a block `harness "{name}" {{ … }}`'
        return f"`{name}` is an agent CLI that cellrun takes for a free script", hint
    plain = (it for it in words if not it.startswith("-") and it not in _BEFORE_ITS_NAME)
    written = re.sub(r"(?<=.)(?:@|==)[^/]*$", "", next(plain, ""))
    inner = _PACKAGES.get(written) or written.rpartition("/.bin/")[2]
    if _RUNS_ANOTHER.fullmatch(name) and _is_an_agent(inner, words, role):
        hint = f"install it, run it as `{inner}`, and declare it as a `harness` in cellrun.kdl"
        return f"`{name}` starts the agent CLI `{inner}`, which cellrun cannot follow", hint
    return None


def _is_an_agent(name: str, words: list[str], role: Role) -> bool:
    if name not in _PERHAPS_AGENTS:
        return name in PLAINLY_AGENTS
    return role is Role.SEAT or any(word in _PERHAPS_AGENTS[name] for word in words)
