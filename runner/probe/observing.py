"""Reading a finished run: what each judge answered, and what a script finds in its world."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import Path

from runner.cell.probes import Gate, Probe
from runner.evidence.receipt import JudgeResult
from runner.evidence.verdict import JudgeState, Reason
from runner.probe.runs import Played, Runs, refresh
from runner.probe.states import Answer, JudgeReply
from runner.run.capture import KEPT_START
from runner.run.plan import Plan
from runner.run.rig import Rig
from runner.run.steps import run_script
from runner.util.files import read_regular
from runner.util.text import decode

ABSTAINS = 77

_ANSWERS = {
    JudgeState.PASSED: Answer.PASSED,
    JudgeState.FAILED: Answer.FAILED,
    JudgeState.UNREACHED: Answer.UNREACHED,
    JudgeState.ERROR: Answer.BROKEN,
    JudgeState.NOT_RUN: Answer.NOT_RUN,
}


def replies(probe: Probe, gates: Sequence[Gate], played: Played) -> dict[str, JudgeReply]:
    results = {result.id: result for result in played.receipt.judges}
    return {
        gate.id: JudgeReply(
            _answer(gate, result, played),
            "" if result.passed else "\n".join(filter(None, (result.detail, result.output_tail))),
            _fits(probe.caught_by.get(gate.id), gate, result, played),
        )
        for gate in gates
        if (result := results.get(gate.id))
    }


def examine(runs: Runs, plan: Plan, played: Played, scripts: Sequence[Path]) -> list[int | None]:
    """The exit code of each script, in a copy of the world of its own. None if it timed out."""
    codes: list[int | None] = []

    async def look(rig: Rig) -> None:
        for script in scripts:
            if codes:
                refresh(rig, played)
            codes.append((await run_script(rig, rig.reaper, script))[0])

    if scripts:
        runs.visit(plan, played, look)
    return codes


def _answer(gate: Gate, result: JudgeResult, played: Played) -> Answer:
    answer = _ANSWERS[result.carried_state or result.state]
    if answer is Answer.FAILED and result.exit_code == ABSTAINS and not gate.is_step:
        return Answer.ABSTAINED
    if answer is Answer.BROKEN and played.receipt.reason is Reason.UNREADABLE_VERDICT:
        return Answer.MALFORMED if gate.needs_model else answer
    return answer


def _fits(
    signature: re.Pattern[str] | None, gate: Gate, result: JudgeResult, played: Played
) -> bool:
    if signature is None:
        return True
    if gate.is_step:
        log = played.folder.world / "logs" / f"{gate.id.partition(':')[2]}.log"
    else:
        log = played.folder.judge_output / f"{gate.id}.log"
    whole = decode(read_regular(log, KEPT_START)) if log.is_file() else ""
    return any(signature.search(text) for text in (result.detail, result.output_tail, whole))
