"""Runs as JUnit XML: a suite for each run, and a test case for each judge."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from runner.cell.variant import label
from runner.evidence.receipt import JudgeResult, Receipt
from runner.evidence.verdict import ExitCode, JudgeState, Verdict
from runner.schedule.journal import Entry
from runner.util.files import write_atomic
from runner.util.text import one_line, printable

_NOT_XML = dict.fromkeys((0xFFFE, 0xFFFF), "?")
_COUNTED = {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}


def write_junit(path: Path, outcomes: Iterable[Receipt | Entry]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    write_atomic(path.resolve(), junit_xml(outcomes))


def junit_xml(outcomes: Iterable[Receipt | Entry]) -> str:
    root = Element("testsuites", name="cellrun")
    for name, outcome in _named(list(outcomes)):
        suite = SubElement(root, "testsuite", name=one_line(name))
        if isinstance(outcome, Receipt):
            _add_run(suite, outcome)
        else:
            kind = "error" if outcome.exit_code is ExitCode.INVALID else "skipped"
            SubElement(_case(suite, "run"), kind, message=one_line(outcome.note))
    for element in (root, *root):
        for attribute, tag in _COUNTED.items():
            element.set(attribute, str(sum(1 for _ in element.iter(tag))))
    indent(root)
    text = tostring(root, encoding="unicode").translate(_NOT_XML)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{text}\n'


def _named(outcomes: Sequence[Receipt | Entry]) -> Iterator[tuple[str, Receipt | Entry]]:
    """A CI server keeps one result for each name, so each trial needs its own."""
    runs = Counter((each.cell, each.variant) for each in outcomes)
    seen: Counter[tuple[str, str]] = Counter()
    for each in outcomes:
        seen[key := (each.cell, each.variant)] += 1
        yield label(*key, (each.trial or seen[key]) if runs[key] > 1 else None), each


def _add_run(suite: Element, receipt: Receipt) -> None:
    suite.set("time", f"{receipt.duration_seconds:.3f}")
    suite.set("timestamp", receipt.started_at.removesuffix("Z"))
    properties = SubElement(suite, "properties")
    for name in ("run_id", "verdict", "mode", "isolation", "variant"):
        SubElement(properties, "property", name=name, value=one_line(getattr(receipt, name)))
    invalid = receipt.verdict is Verdict.INVALID
    if invalid:
        said = {"type": str(receipt.reason), "message": one_line(receipt.detail)}
        SubElement(_case(suite, "run"), "error", said)
    for judge in receipt.judges:
        case = _case(suite, judge.name)
        case.set("time", f"{judge.seconds:.3f}")
        if not judge.passed:
            _add_shortfall(case, judge, invalid=invalid)


def _add_shortfall(case: Element, judge: JudgeResult, *, invalid: bool) -> None:
    """Only what counts against the team is a failure."""
    excused = invalid or judge.signal or judge.state is JudgeState.NOT_RUN
    message = one_line(f"signal: {judge.detail}" if judge.signal else judge.detail)
    element = SubElement(case, "skipped" if excused else "failure", message=message)
    element.text = printable(judge.output_tail)


def _case(suite: Element, name: str) -> Element:
    return SubElement(suite, "testcase", classname=suite.get("name", ""), name=one_line(name))
