"""The stand-in for a one-shot launch, such as `claude -p`."""

import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path

from runner.cell.model import NO_ONE_SHOT
from runner.harness.table import HARNESSES
from runner.rehearsal.player import Player
from runner.util.text import decode


def scripted_answer(
    script: str | None, prompt: str, env: Mapping[str, str] | None = None, cwd: str | None = None
) -> str:
    """What `one-shot.sh` prints for a prompt."""
    if script is None:
        return NO_ONE_SHOT
    done = subprocess.run(
        ["bash", script],
        input=prompt.encode(),
        stdout=subprocess.PIPE,
        env=env,
        cwd=cwd,
        check=False,
    )
    return decode(done.stdout).removesuffix("\n")


def answer_once(player: Player) -> int:
    part = player.part
    piped = "" if sys.stdin is None or sys.stdin.isatty() else sys.stdin.read()
    prompt = "\n".join(filter(None, (part["prompt"], piped)))
    if not player.begin_turn(prompt):
        print(f"the scripted provider refused: {part['failure']['kind']}", file=sys.stderr)
        return 1
    answer = scripted_answer(part["script"], prompt)
    player.note("end", script=part["script"], answer=answer)
    if part["answer_file"]:
        Path(part["answer_file"]).write_text(answer, encoding="utf-8")
    print(HARNESSES[part["harness"]].json_answer(answer) if part["json_output"] else answer)
    return 0
