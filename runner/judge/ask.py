"""`ask`: a seat's own verdict, over the bus."""

import re

from runner.cell.grammar.judges import Ask
from runner.evidence.verdict import JudgeState
from runner.judge.context import JudgeContext, Ruling

# Markdown emphasis may come first. An echo of the instruction, "PASS or FAIL", is no verdict.
_VERDICT = re.compile(r"[\s*_`#]*(PASS|FAIL)(?![A-Za-z0-9])(?!\s*(?:/|\||or)\s*(?:PASS|FAIL))")


def verdict_in(body: str) -> str | None:
    return found[1] if (found := _VERDICT.match(body)) else None


async def decide(check: Ask, context: JudgeContext) -> Ruling:
    answer = await context.ask(check.seat, check.prompt, lambda each: bool(verdict_in(each.body)))
    if answer is None:
        detail = f"judge '{check.seat}' stopped without a reply that starts with PASS or FAIL"
        return Ruling(JudgeState.ERROR, detail, unreadable=True)
    context.say(answer.body)
    word = verdict_in(answer.body)
    state = JudgeState.PASSED if word == "PASS" else JudgeState.FAILED
    return Ruling(state, f"judge replied {word}")
