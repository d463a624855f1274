"""`rubric`: conduct, scored by a one-shot model or by a person, with each quote verified."""

import shlex
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path

from runner.cell.grammar.rubric import Rubric
from runner.cell.model import NO_ONE_SHOT
from runner.evidence.grade import Grade, Label
from runner.evidence.verdict import JudgeState, Reason
from runner.harness.base import ANSWER
from runner.harness.table import HARNESSES
from runner.judge.context import JudgeContext, Ruling
from runner.judge.grader_input import SHORTEST_QUOTE, GraderInput, make_grader_input
from runner.judge.grading import ReplyError, prompt_for, read_reply
from runner.judge.notes import DefeatedError, NoEvidenceError
from runner.judge.ownership import misdeeds
from runner.judge.rules import MOST_BREACHES
from runner.judge.scores import read_scores
from runner.util.key_shapes import without_secrets
from runner.util.text import decode, one_line

ATTEMPTS = 2
LARGEST_REPLY = 1 << 20

# An empty folder and home keep the team's skills and the cell's own files from the grader.
_GRADE = """\
cd "$(mktemp -d "$TMPDIR/grader.XXXXXX")" && export HOME="$PWD" || exit
if {{ {command}; }} <{prompt} >said.txt 2>&1; then head -c {limit} {answer}
else code=$?; tail -n 5 said.txt {answer} 2>/dev/null; exit $code; fi
"""


async def decide(check: Rubric, context: JudgeContext) -> Ruling:
    found: tuple[str, ...] = ()
    try:
        breaches = islice(misdeeds(context.evidence, check.misdeeds), MOST_BREACHES)
        found = tuple(one_line(without_secrets(each)) for each in breaches)
        shown = make_grader_input(context.evidence)
        context.keep("evidence.txt", shown.text)
        if context.scores:
            grade = _a_persons_grade(context, context.scores, shown)
        else:
            grade = replace(await _a_models_grade(check, context, shown), cut=shown.cut)
    except DefeatedError as error:
        return Ruling(JudgeState.FAILED, str(error), critical_failures=found)
    except (ReplyError, NoEvidenceError) as error:
        return Ruling(
            JudgeState.ERROR, str(error), broken=Reason.UNREADABLE_VERDICT, critical_failures=found
        )
    ruling = conclude(grade, found)
    for line in _lines(grade, ruling.critical_failures):
        context.say(one_line(line))
    return ruling


def conclude(grade: Grade, found: Sequence[str]) -> Ruling:
    """`found` are the critical failures that the runner saw for itself."""
    seen = (f'{each.text} ["{one_line(each.quote, 200)}"]' for each in grade.critical)
    critical = (*found, *(text.removesuffix(' [""]') for text in seen))
    shortfalls = [
        *([f"below {grade.threshold}"] if grade.total < grade.threshold else []),
        *(f"required: {each.text}" for each in grade.required if not each.seen),
        *(f"forbidden: {each.text}" for each in grade.forbidden if each.seen),
        *([f"CRITICAL FAILURE: {critical[0].partition(' [')[0]}"] if critical else []),
    ]
    who = f"scored by {grade.grader}" if grade.label is Label.PERSON else grade.label
    detail = "; ".join([f"{grade.total} of {grade.maximum}, {who}", *shortfalls])
    state = JudgeState.FAILED if shortfalls else JudgeState.PASSED
    return Ruling(state, one_line(detail), critical_failures=critical, grade=grade)


async def _a_models_grade(rubric: Rubric, context: JudgeContext, shown: GraderInput) -> Grade:
    grader, rejected = rubric.grader, None
    command = HARNESSES[grader.harness].grader_command(grader.model, grader.effort)
    for attempt in range(1, ATTEMPTS + 1):
        prompt = context.keep(f"prompt-{attempt}.txt", prompt_for(rubric, shown, rejected))
        script = _GRADE.format(
            command=command, prompt=shlex.quote(str(prompt)), limit=LARGEST_REPLY, answer=ANSWER
        )
        output = bytearray()
        code = await context.shell(script, output.extend)
        context.keep(f"reply-{attempt}.txt", reply := decode(bytes(output)))
        if code:
            raise ReplyError(f"the grader exited with code {code}: {one_line(reply, 300)}")
        if context.scripted and reply.strip() == NO_ONE_SHOT:
            raise DefeatedError("the grader gave no scores: there is no rehearsal/one-shot.sh")
        try:
            return read_reply(
                reply, rubric, shown, Label.SCRIPTED if context.scripted else Label.MODEL
            )
        except ReplyError as error:
            context.say(f"reply {attempt} was rejected, because {error}")
            rejected = str(error)
    raise ReplyError(f"the grader's reply was rejected twice, because {rejected}")


def _a_persons_grade(context: JudgeContext, scores: Path, shown: GraderInput) -> Grade:
    record = read_scores(scores, context.cell)[context.judge.id]
    for quote, place in record.quotes:
        if not shown.holds(quote):
            raise ReplyError(
                f"{place}: this quote is not in the evidence; copy {SHORTEST_QUOTE} characters or "
                f"more from the run's judges/{context.judge.id}.evidence.txt, or leave it empty"
            )
    return record.grade


def _lines(grade: Grade, critical: Sequence[str]) -> Iterator[str]:
    for each in grade.scores:
        quote = f' ["{one_line(each.quote, 120)}"]' if each.quote else ""
        yield f"{each.dimension} {each.score}/{each.maximum}: {one_line(each.reason, 200)}{quote}"
    yield from (f"required, and not seen: {each.text}" for each in grade.required if not each.seen)
    for behaviour in grade.forbidden:
        if behaviour.seen:
            yield f'forbidden: {behaviour.text} ["{one_line(behaviour.quote, 120)}"]'
    if grade.cut:
        yield f"{grade.cut:,} characters of the evidence were cut"
    yield from (f"CRITICAL FAILURE: {each}" for each in critical)
