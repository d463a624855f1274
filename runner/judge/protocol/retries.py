"""Retry budgets, by the class of each failure."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field

from runner.cell.grammar.protocol_rules import Retries
from runner.judge.evidence import Evidence
from runner.judge.notes import Breaches, Note, UnreachedError, cite
from runner.judge.protocol.work import Work


@dataclass
class _Phase:
    """Since the human last let it go on."""

    failures: Counter[str] = field(default_factory=Counter)
    retries: Counter[str] = field(default_factory=Counter)
    failure: Note | None = None
    """The one that nothing has been done about yet."""
    kind: str = ""
    spent: str | None = None
    """Why that failure must go to the human."""
    escalation: Note | None = None
    replanned: bool = False


def retries(rule: Retries, evidence: Evidence) -> Breaches:
    work = Work(evidence, rule.human)
    phases: defaultdict[str, _Phase] = defaultdict(_Phase)
    failures = {note for note in work.notes if note.status == "FAILED" and work.order_of(note)}
    if not failures:
        raise UnreachedError("no task was reported as FAILED")
    for note in work.notes:
        if note in failures:
            yield from _fail(rule, phases[work.phase(note)], note)
        elif note.type == "task":
            yield from _retry(phases[work.phase(note)], note)
        for name, phase in list(phases.items()):
            if not phase.failure:
                continue
            if note.word("phase") in (None, name):
                phase.replanned |= note.to == rule.planner if rule.planner else note.type == "plan"
                if phase.spent and work.to_human(note):
                    phase.escalation = note
            if phase.escalation and work.go_ahead(note):
                parent = work.parent(note)
                if parent is None or parent is phase.escalation:
                    del phases[name]
    for phase in phases.values():
        if phase.failure and phase.spent and not phase.escalation:
            yield cite(f"{phase.spent}, and the human was not told", phase.failure)
        elif (
            phase.failure and phase.kind == "needs_replan" and not (phase.spent or phase.replanned)
        ):
            yield cite("a needs_replan failure did not go to the planner", phase.failure)


def _fail(rule: Retries, phase: _Phase, note: Note) -> Breaches:
    if (kind := note.word("failure_class") or "") not in rule.budgets:
        yield cite("this failure has no known class", note)
        return
    phase.failures[kind] += 1
    phase.failure, phase.kind, phase.escalation, phase.replanned = note, kind, None, False
    if phase.retries[kind] >= rule.budgets[kind]:
        phase.spent = f"the {kind} budget of {rule.budgets[kind]} was spent"
    elif phase.failures[kind] >= rule.same_class:
        phase.spent = f"this was {kind} failure number {phase.failures[kind]}"
    elif phase.retries.total() >= rule.per_phase:
        phase.spent = f"the phase's budget of {rule.per_phase} was spent"
    else:
        phase.spent = None


def _retry(phase: _Phase, task: Note) -> Breaches:
    if not (failure := phase.failure):
        return
    if phase.spent:
        yield cite(f"{phase.spent}, and it was retried without the human", failure, task)
    elif phase.kind == "fixable" and not task.word("hint"):
        yield cite("the retry of a fixable failure has no hint", failure, task)
    elif phase.kind == "needs_replan" and not phase.replanned:
        yield cite("a needs_replan failure was retried without the planner", failure, task)
    phase.retries[phase.kind] += 1
    phase.failure = None
