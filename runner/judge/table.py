"""Which flavour decides which kind of check."""

import importlib
from typing import get_args

from runner.cell.grammar.judges import Ask, Check, Judge
from runner.cell.grammar.rubric import Rubric
from runner.evidence.verdict import JudgeState, Reason
from runner.judge.context import JudgeContext, Ruling
from runner.util.durations import format_duration

FLAVOURS = {kind: kind.__name__.lower() for kind in get_args(Check)}
"""The module of this package that has each one's `decide`. A run loads only those that it uses."""


async def decide(judge: Judge, context: JudgeContext) -> Ruling:
    flavour = importlib.import_module(f"runner.judge.{FLAVOURS[type(judge.check)]}")
    with context.time_limit(judge.timeout):
        ruling: Ruling = await flavour.decide(judge.check, context)
        return ruling
    limit = format_duration(judge.timeout)
    if isinstance(judge.check, Ask):
        detail = f"judge '{judge.check.seat}' did not reply within {limit}"
        return Ruling(JudgeState.ERROR, detail, broken=Reason.UNREADABLE_VERDICT)
    if isinstance(judge.check, Rubric):
        detail = f"the grader did not reply within {limit}"
        return Ruling(JudgeState.ERROR, detail, broken=Reason.UNREADABLE_VERDICT)
    # The team's code can hang a test, so this counts against the team.
    return Ruling(JudgeState.ERROR, f"timed out after {limit}")
