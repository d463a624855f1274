"""What `--live-judges` will cost, before anything is spent."""

from __future__ import annotations

import time
from dataclasses import dataclass

from runner.cell.grammar.rubric import MOST_INPUT_TOKENS, MOST_OUTPUT_TOKENS
from runner.probe.probing import Probing
from runner.provider.base import ModelCall
from runner.provider.prices import Prices


@dataclass(frozen=True)
class Charge:
    cell: str
    judge: str
    model: str | None
    verdicts: int
    usd: float | None
    """None for a model that is not pinned, or has no price."""


def charges(probing: Probing, trials: int, prices: Prices) -> list[Charge]:
    found = []
    for judge in probing.cell.judges:
        verdicts = trials * sum(judge.id in probing.pays_for(probe) for probe in probing.probes)
        for each in probing.scan.launches:
            if verdicts and each.script.owner == judge.launcher:
                model = each.launch.model
                call = ModelCall(
                    model or "", time.time(), input=MOST_INPUT_TOKENS, output=MOST_OUTPUT_TOKENS
                )
                one = prices.of(call) if model else None
                usd = None if one is None else round(one * verdicts, 6)
                found.append(Charge(probing.cell.name, judge.name, model, verdicts, usd))
    return found
