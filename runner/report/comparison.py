"""A comparison as JSON and as Markdown."""

from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

from runner.compare.comparison import ArmSummary, Comparison
from runner.compare.difference import ArmDifference
from runner.compare.intervals import difference_interval, mean_difference
from runner.compare.matching import CellSide, MatchedCell
from runner.report import findings
from runner.util.markup import markdown_table, markdown_text

SCHEMA = 1


def comparison_json(found: Comparison) -> dict[str, Any]:
    """Plain data. docs/reference/comparing.md describes each key."""
    names = [arm.name for arm in found.arms]
    pairs = [_difference(names, each) for each in found.differences]
    unknown = dict.fromkeys(("estimate", "low", "high", "p_value"))
    return {
        "schema": SCHEMA,
        "summary": findings.headline(found),
        "rehearsed": found.rehearsed,
        "winner": None if found.winner is None else names[found.winner],
        "difference": pairs[0] if pairs else unknown,
        "differences": pairs,
        "arms": [_arm(arm) for arm in found.arms],
        "cells": [_cell(names, cell) for cell in found.cells],
        "judges": [
            {
                "cell": judge.cell,
                "judge": judge.name,
                "arms": [
                    {"name": name, **count._asdict()}
                    for name, count in zip(names, judge.counts, strict=True)
                ],
            }
            for judge in found.judges
        ],
        "warnings": [*[findings.NO_EVIDENCE] * found.rehearsed, *found.warnings],
    }


def _difference(names: list[str], each: ArmDifference) -> dict[str, Any]:
    return {
        "a": names[each.a],
        "b": names[each.b],
        "estimate": each.estimate,
        "low": each.interval.low,
        "high": each.interval.high,
        "p_value": each.p_value,
        "confidence": 0.99 if each.stopped else 0.95,
        "test": "sequential" if each.stopped else "exact",
        "level": None if each.stopped else each.level,
        "sequential": asdict(each.sequential) if each.sequential else None,
        "better": None if each.better is None else names[each.better],
    }


def _arm(arm: ArmSummary) -> dict[str, Any]:
    return {
        "name": arm.name,
        "kind": str(arm.kind),
        "night": arm.night,
        **arm.count._asdict(),
        "invalid": arm.invalid,
        "unpriced": arm.unpriced,
        "pass_rate": arm.pass_rate,
        "low": arm.interval.low if arm.interval else None,
        "high": arm.interval.high if arm.interval else None,
        "usd_per_run": arm.usd_per_run,
        "usd_per_pass": arm.usd_per_pass,
        "minutes_per_run": arm.minutes_per_run,
        "minutes_per_pass": arm.minutes_per_pass,
        "messages_per_run": arm.messages_per_run,
        "turns_per_run": arm.turns_per_run,
    }


def _cell(names: list[str], cell: MatchedCell) -> dict[str, Any]:
    def side(name: str, it: CellSide) -> dict[str, Any]:
        passing, failing = it.latest(passed=True), it.latest(passed=False)
        return {
            "name": name,
            **it.count._asdict(),
            "invalid": it.invalid,
            "passing_run": passing.run_id if passing else None,
            "failing_run": failing.run_id if failing else None,
        }

    counts = [(cell.sides[0].count, cell.sides[1].count)]
    return {
        "cell": cell.name,
        "arms": [side(name, it) for name, it in zip(names, cell.sides, strict=True)],
        "difference": {"estimate": mean_difference(counts), **asdict(difference_interval(counts))},
        "judges_left_out": sorted(cell.judges.others),
    }


def comparison_markdown(found: Comparison) -> str:
    return "\n\n".join(_blocks(found)) + "\n"


def _blocks(found: Comparison) -> Iterator[str]:
    yield f"**{markdown_text(findings.headline(found))}**"
    if found.rehearsed:
        yield findings.NO_EVIDENCE
    # A paragraph may start with an arm's name, where `#` or `1.` would be markup. Not after a word.
    if paragraphs := " ".join(findings.certainty(found)):
        yield f"How sure: {markdown_text(paragraphs)}"
    for grid in findings.grids(found, [arm.name for arm in found.arms]):
        header, *rows = ([markdown_text(field) for field in row] for row in grid)
        yield markdown_table(header, rows)
    if found.warnings:
        yield "\n".join(f"- **Warning:** {markdown_text(each)}" for each in found.warnings)
