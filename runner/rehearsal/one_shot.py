"""The stand-in for `claude -p` and `codex exec`."""

from __future__ import annotations

import contextlib
import json
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from runner.util.text import decode

if TYPE_CHECKING:
    from runner.rehearsal.standin import Player


def scripted_answer(
    script: str | None, prompt: str, env: Mapping[str, str] | None = None, cwd: str | None = None
) -> str:
    """What `one-shot.sh` prints for a prompt."""
    if script is None:
        return "This rehearsal has no one-shot.sh."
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
    print(_as_json(part["harness"], answer) if part["json_output"] else answer)
    return 0


def _as_json(harness: str, answer: str) -> str:
    if harness == "codex":
        item = {"type": "item.completed", "item": {"type": "agent_message", "text": answer}}
        return f"{json.dumps(item)}\n{json.dumps({'type': 'turn.completed', 'usage': {}})}"
    result = {"type": "result", "subtype": "success", "is_error": False, "result": answer}
    with contextlib.suppress(ValueError):
        result["structured_output"] = json.loads(answer)
    return json.dumps(result | {"num_turns": 1, "total_cost_usd": 0})
