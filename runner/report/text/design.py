"""What a planned experiment can show, for the dry run."""

from typing import Any

from runner.compare.power import (
    POWER,
    ROUND_POINTS,
    detectable_points,
    strictest_level,
    trials_needed,
)
from runner.report.text.columns import wrapped
from runner.util.text import dollars, plural


def design_json(
    cells: int, trials: int, arms: int, usd_per_trial: float | None, *, until_decided: bool = False
) -> dict[str, Any]:
    """`usd_per_trial` is for one trial of all cells in all arms."""
    level = strictest_level(arms, looked=until_decided)
    points, smaller = _sizes(cells, trials, level)
    return {
        "cells": cells,
        "trials": trials,
        "arms": arms,
        "power": POWER,
        "level": level,
        "assumed_pass_rate": 0.5,
        "detectable_difference": None if points is None else points / 100,
        "smaller": [
            {
                "difference": target / 100,
                "trials": needed,
                "usd": None if usd_per_trial is None else round(needed * usd_per_trial, 6),
            }
            for target, needed in smaller
        ],
    }


def design_lines(
    cells: int, trials: int, arms: int, usd_per_trial: float | None, *, until_decided: bool = False
) -> list[str]:
    if cells < 1 or trials < 1:
        return []
    level = strictest_level(arms, looked=until_decided)
    points, smaller = _sizes(cells, trials, level)
    size = f"{plural(trials, 'trial')} of {plural(cells, 'cell')}"
    if points is None:
        text = f"{size} cannot name a winner, even if one arm always passes and one never does."
    else:
        rates = f"{50 - points / 2:g}% against {50 + points / 2:g}%"
        text = f"{size} can detect a difference of {plural(points, 'point')}, such as {rates}."
    lines = wrapped(text)
    for target, needed in smaller:
        price = f", about {dollars(needed * usd_per_trial)}" if usd_per_trial else ""
        lines.append(f"  To detect {plural(target, 'point')}: {plural(needed, 'trial')}{price}.")
    several = f", with {arms} arms all compared" if arms > 2 else ""
    several += ", allowing for an early stop" if until_decided else ""
    how = f"That is for {POWER:.0%} power at pass rates around 50%, the hardest case{several}."
    return [*lines, *wrapped(how, "  ")]


def _sizes(cells: int, trials: int, level: float) -> tuple[int | None, list[tuple[int, int]]]:
    """The points that can be detected, and the trials that the next two round numbers need."""
    if cells < 1 or trials < 1:
        return None, []
    points = detectable_points(cells, trials, level)
    targets = [target for target in ROUND_POINTS if target <= 0.9 * (points or 100)][:2]
    return points, [(target, trials_needed(cells, target, level)) for target in targets]
