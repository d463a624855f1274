"""A person's scores: the blank record that cellrun prints, and reading it back filled in."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from runner.cell.grammar.judges import Judge
from runner.cell.grammar.rubric import Rubric
from runner.cell.model import Cell
from runner.evidence.grade import Behaviour, Grade, Label, Score
from runner.spec.kdl import read_kdl
from runner.spec.node import Node
from runner.spec.place import Place
from runner.util.errors import UserError, refuse_newer
from runner.util.text import one_line

SCHEMA = 1

_REMARKS = ("strengths", "corrections", "update")


@dataclass(frozen=True)
class ScoreSheet:
    grade: Grade
    quotes: tuple[tuple[str, Place], ...]
    """To be found in the evidence, which is not at hand when the file is first read."""


def blank_record(cell: Cell) -> str:
    lines = [
        f"// Scores for a run of {one_line(cell.name)}. Replace each #null, and give your name.",
        "// The evidence is in the run's folder, as judges/<judge>.evidence.txt. A quote from it",
        "// is optional, and is checked.",
        f"schema {SCHEMA}",
        'scored-by ""',
    ]
    for judge, rubric in _rubrics(cell):
        body = (f"  {line}".rstrip() for line in _blank_lines(rubric))
        lines += ["", f'judge "{judge.id}" {{', *body, "}"]
    return "\n".join(lines) + "\n"


def read_scores(path: Path, cell: Cell) -> dict[str, ScoreSheet]:
    """By judge id. Raises a `UserError` unless every rubric of the cell is scored in full."""
    rubrics = {judge.id: rubric for judge, rubric in _rubrics(cell)}
    top = read_kdl(path).allow("schema", "scored-by", "judge")
    schema = top.required("schema", str(SCHEMA))
    refuse_newer(schema.integer(1, 1 << 30), SCHEMA, "this record", schema.error)
    if not (person := top.required("scored-by").text().strip()):
        raise top.required("scored-by").error("`scored-by` is empty", "write your name")
    nodes = _each_once(top, "judge", tuple(rubrics))
    return {name: _record(nodes[name], rubric, person) for name, rubric in rubrics.items()}


def _rubrics(cell: Cell) -> list[tuple[Judge, Rubric]]:
    if found := list(cell.rubric_judges()):
        return found
    raise UserError(f"{cell.name} has no rubric judge, so there is nothing to score")


def _blank_lines(rubric: Rubric) -> Iterator[str]:
    yield f"// A pass needs {rubric.threshold} of {rubric.maximum}, and no critical failure."
    for dimension in rubric.dimensions:
        yield ""
        yield from (f"// {n}: {one_line(anchor)}" for n, anchor in enumerate(dimension.anchors))
        yield f'score {_quoted(dimension.name)} #null quote="" reason=""'
    if rubric.required or rubric.forbidden:
        yield from ("", "// #true if the team did it, and #false if not.")
    yield from (f'required {_quoted(text)} #null quote=""' for text in rubric.required)
    yield from (f'forbidden {_quoted(text)} #null quote=""' for text in rubric.forbidden)
    yield from ("", "// Change to #true each critical failure that you saw.")
    yield from (f'critical {_quoted(text)} #false quote=""' for text in rubric.critical)
    yield from ("", *(f'{name} ""' for name in _REMARKS))


def _quoted(text: str) -> str:
    return json.dumps(one_line(text), ensure_ascii=False)


def _record(node: Node, rubric: Rubric, person: str) -> ScoreSheet:
    node.shape(1).allow("score", "required", "forbidden", "critical", *_REMARKS)
    lines = _each_once(node, "score", tuple(each.name for each in rubric.dimensions))
    scores = tuple(_score(lines[each.name], each.name, each.maximum) for each in rubric.dimensions)
    grade = Grade(
        label=Label.PERSON,
        grader=person,
        threshold=rubric.threshold,
        scores=scores,
        required=_behaviours(node, "required", rubric.required),
        forbidden=_behaviours(node, "forbidden", rubric.forbidden),
        critical=tuple(b for b in _behaviours(node, "critical", rubric.critical) if b.seen),
        strengths=node.text_of("strengths") or "",
        corrections=node.text_of("corrections") or "",
        update=node.text_of("update") or "",
        covers=rubric.covers,
    )
    quotes = ((each.option("quote") or "", each.place) for each in node.children)
    return ScoreSheet(grade, tuple((quote, place) for quote, place in quotes if quote.strip()))


def _score(node: Node, name: str, maximum: int) -> Score:
    score = node.whole_number(node.allow().shape(2, "quote", "reason").args[1], 0, maximum)
    return Score(name, score, maximum, node.option("quote") or "", node.option("reason") or "")


def _behaviours(parent: Node, kind: str, texts: tuple[str, ...]) -> tuple[Behaviour, ...]:
    found = []
    for text, node in _each_once(parent, kind, texts).items():
        if not isinstance(seen := node.allow().shape(2, "quote").args[1], bool):
            raise node.error(f"`{kind}` takes #true or #false", "say whether the team did this")
        found.append(Behaviour(text, seen, node.option("quote") or ""))
    return tuple(found)


def _each_once(parent: Node, kind: str, names: tuple[str, ...]) -> dict[str, Node]:
    shown = {one_line(name): name for name in names}
    found: dict[str, Node] = {}
    for node in parent.all(kind):
        name = shown[node.one_of(node.args[0] if node.args else "", tuple(shown), kind)]
        if found.setdefault(name, node) is not node:
            raise node.error(f"this repeats line {found[name].place.line}", "remove one of them")
    for name in names:
        if name not in found:
            raise parent.error(f"{kind} {_quoted(name)} is missing", "start from a blank record")
    return found
