"""The judge that every `canonical-agents` cell has: did the team answer the requester?"""

from runner.evidence.receipt import JudgeResult
from runner.evidence.verdict import EndedBy, JudgeState
from runner.run.outcome import Outcome

COMPLETION = "canonical-team-completion"
_NAME = "canonical team completion"


def completion(outcome: Outcome) -> JudgeResult:
    if outcome.done:
        return JudgeResult(COMPLETION, _NAME, JudgeState.PASSED, "post-kickoff completion received")
    if outcome.ended_by is EndedBy.ABORTED:
        return JudgeResult(COMPLETION, _NAME, JudgeState.NOT_RUN, "not run")
    detail = "no post-kickoff completion before max-timeout"
    return JudgeResult(COMPLETION, _NAME, JudgeState.FAILED, detail)
