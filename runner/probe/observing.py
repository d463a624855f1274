"""Reading a finished run: what each judge answered."""

from __future__ import annotations

import re
from collections.abc import Sequence

from runner.cell.probes import Gate, Probe
from runner.evidence.receipt import JudgeResult
from runner.evidence.verdict import JudgeState, Reason
from runner.probe.orders import Played
from runner.probe.states import Answer, JudgeReply
from runner.run.capture import KEPT_START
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
            _fits(probe.caught_by.get(gate.id), result, played),
        )
        for gate in gates
        if (result := results.get(gate.id))
    }


def _answer(gate: Gate, result: JudgeResult, played: Played) -> Answer:
    answer = _ANSWERS[result.carried_state or result.state]
    if answer is Answer.FAILED and result.exit_code == ABSTAINS and not gate.is_step:
        return Answer.ABSTAINED
    if answer is Answer.BROKEN and played.receipt.reason is Reason.UNREADABLE_VERDICT:
        return Answer.MALFORMED if gate.needs_model else answer
    return answer


def _fits(signature: re.Pattern[str] | None, result: JudgeResult, played: Played) -> bool:
    if signature is None:
        return True
    if result.step:
        log = played.folder.world / "logs" / f"{result.step}.log"
    else:
        log = played.folder.judge_output / f"{result.id}.log"
    whole = decode(read_regular(log, KEPT_START)) if log.is_file() else ""
    return any(signature.search(text) for text in (result.detail, result.output_tail, whole))
