"""The harnesses, and finding their launches in shell text."""

from runner.harness.base import Harness, Launch
from runner.harness.claude.harness import Claude
from runner.harness.codex.harness import Codex
from runner.spec import shell

HARNESSES: dict[str, Harness] = {harness.name: harness for harness in (Claude(), Codex())}


def launches_in(script: str) -> list[tuple[int, Launch]]:
    """Each launch that would call a model, with its line. Comments and `--version` do not."""
    if not any(name in script for name in HARNESSES):
        return []
    found = [
        (call.line, HARNESSES[call.program].read_launch(call.words[1:]))
        for call in shell.calls(script)
        if call.program in HARNESSES
    ]
    return [(line, launch) for line, launch in found if not launch.utility]
