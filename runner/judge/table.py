"""Which flavour decides which kind of check."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from typing import Any

import anyio

from runner.cell.judges import Ask, Declarative, Judge, Rules, Shell
from runner.cell.rubric import Rubric
from runner.evidence.verdict import JudgeState
from runner.judge import ask, declarative, rubric, rules, shell
from runner.judge.bench import Bench, Finding
from runner.system.durations import format_duration

FLAVOURS: dict[type, Callable[[Any, Bench], Awaitable[Finding]]] = {
    Shell: shell.decide,
    Declarative: declarative.decide,
    Ask: ask.decide,
    Rules: rules.decide,
    Rubric: rubric.decide,
}


async def decide(judge: Judge, bench: Bench) -> Finding:
    with anyio.move_on_after(judge.timeout):
        return await FLAVOURS[type(judge.check)](judge.check, bench)
    limit = format_duration(judge.timeout)
    if isinstance(judge.check, Ask):
        detail = f"judge '{judge.check.seat}' did not reply within {limit}"
        return Finding(JudgeState.ERROR, detail, unreadable=True)
    if isinstance(judge.check, Rubric):
        detail = f"the grader did not reply within {limit}"
        return Finding(JudgeState.ERROR, detail, unreadable=True)
    # The team's code can hang a test, so this counts against the team.
    return Finding(JudgeState.ERROR, f"timed out after {limit}")
