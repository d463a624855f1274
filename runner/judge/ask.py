"""`ask`: a seat's own verdict, over the bus."""

import re

from runner.cell.grammar.judges import Ask
from runner.evidence.verdict import JudgeState, Reason
from runner.judge.context import JudgeContext, Ruling

FORM = "Start your reply with the one word PASS or FAIL, and do not use the other word in it."
REMINDER = "No reply of yours gave a clear verdict, so here is the question once more."

_OPENING = re.compile(r"[\s*_`#]*(PASS|FAIL)(?![A-Za-z0-9])[ *_`,(]*(.?\w*)")
_STILL_UNDECIDED = (
    *("if", "when", "unless", "or", "only", "criteria", "conditions", "requires", "means"),
    *("provided", "assuming", "would", "is", "cannot", "?", "/", "|"),
)


class UnscriptedError(Exception):
    """The asked seat is a model's, and the rehearsal gives it no part."""


def verdict_in(body: str) -> str | None:
    """The word that opens a reply, unless it restates the question or the other word follows."""
    if not (found := _OPENING.match(body)) or found[2].lower() in _STILL_UNDECIDED:
        return None
    words = set(re.findall(r"(?<![A-Za-z0-9])(PASS|FAIL)(?![A-Za-z0-9])", body))
    return found[1] if words == {found[1]} else None


async def decide(check: Ask, context: JudgeContext) -> Ruling:
    try:
        return await _verdict(check, context)
    except UnscriptedError:
        # Nothing is wrong with the rig: like any seat without a script, this one does no work.
        detail = f"judge '{check.seat}' gave no verdict: there is no rehearsal/{check.seat}.sh"
        return Ruling(JudgeState.FAILED, detail)


async def _verdict(check: Ask, context: JudgeContext) -> Ruling:
    question = f"{check.prompt.rstrip()}\n\n{FORM}"
    for text in (question, f"{REMINDER}\n\n{question}"):
        if answer := await context.ask(check.seat, text, lambda each: bool(verdict_in(each.body))):
            context.say(answer.body)
            word = verdict_in(answer.body)
            state = JudgeState.PASSED if word == "PASS" else JudgeState.FAILED
            return Ruling(state, f"judge replied {word}")
    detail = f"judge '{check.seat}' was asked twice, and gave no reply that is plainly PASS or FAIL"
    return Ruling(JudgeState.ERROR, detail, broken=Reason.UNREADABLE_VERDICT)
