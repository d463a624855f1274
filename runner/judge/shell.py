"""`exec`: a command that passes by exiting 0."""

from runner.cell.grammar.judges import Shell
from runner.evidence.verdict import JudgeState, Reason
from runner.judge.context import JudgeContext, Ruling

_COULD_NOT_RUN = (126, 127)
_SIGNALLED = range(129, 160)


async def decide(check: Shell, context: JudgeContext) -> Ruling:
    code = await context.shell(check.command)
    code = 128 - code if code < 0 else code
    if why := context.why_broken(code):
        return Ruling(JudgeState.ERROR, f"exit {code}: {why}", code, Reason.BROKEN_JUDGE)
    if code in _COULD_NOT_RUN or code in _SIGNALLED:
        return Ruling(JudgeState.ERROR, f"exit {code}", code)
    return Ruling(JudgeState.FAILED if code else JudgeState.PASSED, f"exit {code}", code)
