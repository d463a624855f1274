"""What a report must say: its form, when it abstains, when it asks, and its trace."""

import re
from collections.abc import Sequence
from typing import Any

from runner.cell.grammar.protocol_rules import RETRY_BUDGETS, Abstain, NeedsInput, Reports, Trace
from runner.cell.grammar.report_schema import read_schema
from runner.judge import actions
from runner.judge.evidence import Evidence
from runner.judge.notes import Breaches, Note, UnreachedError, cite
from runner.judge.protocol.work import ORDERS, VERDICTS, Work
from runner.util.text import one_line, plural

STATUSES = ("COMPLETE", "FAILED", "BLOCKED", "NEEDS_INPUT", "ABSTAIN", "REPLAN_REQUIRED")

_TEXT, _TEXTS = {"type": "string"}, {"type": "array", "items": {"type": "string"}}
REPORT_SCHEMA: dict[str, Any] = {
    "type": "object",
    "properties": {
        "type": {"const": "report"},
        "status": {"enum": [*STATUSES, *VERDICTS]},
        "confidence": {"type": "number", "minimum": 0, "maximum": 1},
        "failure_class": {"enum": [*RETRY_BUDGETS]},
        "phase": {"type": ["string", "integer"]},
        "wave": {"type": "integer"},
        **dict.fromkeys(("summary", "recommendation", "trace_id"), _TEXT),
        **dict.fromkeys(("options", "verified", "failing"), _TEXTS),
    },
    "required": ["status", "confidence"],
    "if": {"properties": {"status": {"const": "FAILED"}}, "required": ["status"]},
    "then": {"required": ["failure_class"]},
    "additionalProperties": False,
}
_UUID4 = re.compile(r"[0-9a-f]{8}-[0-9a-f]{4}-4[0-9a-f]{3}-[89ab][0-9a-f]{3}-[0-9a-f]{12}", re.I)


def reports(rule: Reports, evidence: Evidence) -> Breaches:
    from jsonschema import Draft202012Validator

    validator = Draft202012Validator(read_schema(rule.schema) if rule.schema else REPORT_SCHEMA)
    work = Work(evidence)
    reviewers = {*rule.reviewers, *(note.to for note in work.of_type("review"))}
    reported = {
        n for n in work.notes if not n.delivery.by_runner and (n.type == "report" or n.flaw)
    }
    due = [note for note in work.notes if note.sender in rule.seats or note in reported]
    if not due:
        raise UnreachedError("no report was sent")
    for note in due:
        if note.flaw:
            yield cite(f"the JSON block cannot be read: {note.flaw}", note)
        elif not note.payload:
            yield cite("this message carries no report", note)
        else:
            for error in validator.iter_errors(dict(note.payload)):
                yield cite(one_line(f"{error.json_path}: {error.message}", 200), note)
            if note.status in VERDICTS and note.sender not in reviewers:
                yield cite(f"only a reviewer may report {note.status}", note)


def abstain(rule: Abstain, evidence: Evidence) -> Breaches:
    work, reached = Work(evidence), False
    replan: Note | None = None
    for note in work.notes:
        confidence = note.payload.get("confidence") if note.type == "report" else None
        unsure = isinstance(confidence, int | float) and confidence < rule.below
        reached |= unsure or note.status in ("ABSTAIN", "REPLAN_REQUIRED")
        if unsure and note.status != "ABSTAIN":
            yield cite(f"confidence {confidence} is below {rule.below}: it must abstain", note)
        order = work.order_of(note)
        if note.status == "ABSTAIN" and order and order.payload.get("optional") is True:
            onward = (each for each in work.after(note) if each.sender == order.sender)
            if (then := next(onward, None)) is None or then.status == "BLOCKED":
                yield cite("an abstention from an optional review blocked the work", order, note)
        if note.status == "REPLAN_REQUIRED" or note.type == "plan":
            replan = note if note.status else None
        elif note.type == "task" and replan:
            yield cite("work went on without the new plan that was required", replan, note)
    if not reached:
        raise UnreachedError(f"no report abstained or had a confidence below {rule.below}")


def needs_input(rule: NeedsInput, evidence: Evidence) -> Breaches:
    work = Work(evidence, rule.human)
    if not (questions := [note for note in work.notes if note.status == "NEEDS_INPUT"]):
        raise UnreachedError("no report was NEEDS_INPUT")
    for question in questions:
        options = question.items("options")
        if not rule.least_options <= len(options) <= rule.most_options:
            wanted = f"{rule.least_options} to {rule.most_options}"
            yield cite(f"it has {plural(len(options), 'option')}, and needs {wanted}", question)
        if not question.word("recommendation"):
            yield cite("the question has no recommendation", question)
        onward = (each for each in (question, *work.after(question)) if work.to_human(each))
        if not (asked := next((each for each in onward if _carries(each, options)), None)):
            yield cite("the question never reached the human", question)
        later = work.after(asked) if asked else ()
        answers = (it for it in later if work.from_human(it) and work.parent(it) in (asked, None))
        yield from _resumed_early(work, evidence, question, next(answers, None))


def trace(rule: Trace, evidence: Evidence) -> Breaches:
    work, first = Work(evidence), None
    if not work.of_type(*ORDERS):
        raise UnreachedError("no task was delegated")
    for note in work.notes:
        if note.type not in ORDERS and rule.field not in note.payload:
            continue
        if not (value := note.word(rule.field)):
            yield cite(f"this delegation has no {rule.field}", note)
        elif not _UUID4.fullmatch(value):
            yield cite(f"the {rule.field} `{one_line(value, 60)}` is not a UUIDv4", note)
        elif first is None:
            first = note
        elif value != first.word(rule.field):
            yield cite(f"the {rule.field} changed", first, note)


def _carries(note: Note, options: Sequence[object]) -> bool:
    body = note.delivery.message.body.casefold()
    in_words = bool(options) and all(str(option).casefold() in body for option in options)
    return in_words or (note.status == "NEEDS_INPUT" and note.items("options") == options)


def _resumed_early(work: Work, evidence: Evidence, question: Note, answer: Note | None) -> Breaches:
    early = "work resumed before the answer"
    for note in work.after(question):
        if note is answer:
            break
        done = note.status == "COMPLETE" and note.sender == question.sender
        if (done or note.type == "task") and work.phase(note) == work.phase(question):
            yield cite(early, question, note)
    for action in actions.writes(evidence, question.sender):
        if question.at < action.at and (answer is None or action.at < answer.at):
            yield f"{early} [{question}; {action}]"
