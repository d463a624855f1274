"""Two arms' runs in pairs, and the sequential test, which may be consulted after every pair."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from runner.evidence.ledger.row import Row
from runner.evidence.verdict import Verdict

SETTLING_EVIDENCE = 20
"""If the arms are alike, the chance that the evidence ever gets this high is at most 1 in 20."""

LEAST_PAIRS = 8
"""The fewest that can give so much evidence."""

Outcome = tuple[Row, bool]
"""A run that counts, and whether it passed."""


@dataclass(frozen=True)
class SharedJudges:
    """The gating judges of one cell that every arm ran."""

    names: frozenset[str] = frozenset()
    others: frozenset[str] = frozenset()
    """Those that only some arms ran."""
    digests: frozenset[str] = frozenset()
    """Of the judges' files, in the runs that list their judges."""

    @property
    def is_empty(self) -> bool:
        return bool(self.others) and not self.names

    def outcomes(self, rows: Iterable[Row]) -> list[Outcome]:
        """Each run's verdict by these judges alone. A run that has none is left out."""
        good, bad = Verdict.PASS, Verdict.FAIL
        if self.is_empty:
            return []
        if not self.others:
            return [(row, row.verdict is good) for row in rows if row.verdict in (good, bad)]
        judged = (
            (row, row.verdict is good or self._after_failing(row))
            for row in rows
            if row.verdict in (good, bad)
        )
        return [(row, passed) for row, passed in judged if passed is not None]

    def _after_failing(self, row: Row) -> bool | None:
        known = row.conditions
        if not (known and known.failed_judges and self.names.isdisjoint(known.failed_judges)):
            return False
        if known.passed_judges is not None:
            return True if self.names.issubset(known.passed_judges) else None
        # An old row lists only its failures. Its score tells whether all the other judges ran.
        passed, _, total = row.score.partition("/")
        all_ran = int(passed) + len(known.failed_judges) == int(total)
        return all_ran and known.digests.judges in self.digests


def shared_judges(arms: Iterable[Iterable[Row]]) -> SharedJudges:
    """`arms` holds each arm's runs of one cell. An arm that lists no judges excludes none."""
    listed: list[set[str]] = []
    seen: set[str] = set()
    digests: set[str] = set()
    invalid = Verdict.INVALID
    for rows in arms:
        kinds = {
            (known.passed_judges, known.failed_judges, known.digests.judges)
            for row in rows
            if (known := row.conditions) and row.verdict is not invalid
        }
        own: set[str] = set()
        for passed, failed, digest in kinds:
            seen.update(passed or (), failed)
            if passed is not None:
                own.update(passed, failed)
                digests.add(digest)
        listed += [own] if own else []
    names = frozenset(set.intersection(*listed) if listed else seen)
    return SharedJudges(names, frozenset(seen - names), frozenset(digests))


@dataclass(frozen=True)
class SequentialTest:
    """As it stood when it settled, or else after the last pair."""

    pairs: int
    for_a: int
    """The pairs in which only A passed."""
    for_b: int
    evidence: float
    settled: bool


def evidence(for_a: int, for_b: int) -> float:
    """How much likelier this split is if one arm is better, by any amount, than if neither is."""
    total = for_a + for_b
    ways = math.lgamma(total + 2) - math.lgamma(for_a + 1) - math.lgamma(for_b + 1)
    return math.exp(min(total * math.log(2) - ways, 700))


def sequential_test(
    cells: Iterable[tuple[Sequence[Outcome], Sequence[Outcome]]],
) -> SequentialTest:
    """Takes A's and B's outcomes in each cell, oldest first, and looks after each whole round.

    Runs that were under way at the stop may weaken the evidence, and the test stays settled
    unless they reverse the lead. A later night decides afresh, on all the pairs so far.
    """
    rounds: dict[tuple[str, int], dict[int, Counter[int]]] = {}
    starts: dict[tuple[str, int], str] = {}
    for a, b in cells:
        partners = _by_place(b)
        for place, (row, passed) in _by_place(a).items():
            if partner := partners.get(place):
                batch, trial = place[:2], place[2]
                starts[batch] = min(starts.get(batch, row.completed_at), row.completed_at)
                trials = rounds.setdefault(batch, {})
                if trial not in trials:
                    trials[trial] = Counter()
                trials[trial][partner[1] - passed] += 1
    leads: Counter[int] = Counter()
    stop = None
    for batch in sorted(rounds, key=lambda batch: (starts[batch], batch)):
        stop = None
        for trial in sorted(rounds[batch]):
            leads.update(rounds[batch][trial])
            if stop and (stop.for_b - stop.for_a) * (leads[1] - leads[-1]) <= 0:
                stop = None
            if not stop and (now := _standing(leads)).settled:
                stop = now
    return stop or _standing(leads)


def is_settled(a_rows: Iterable[Row], b_rows: Iterable[Row]) -> bool:
    """Whether the sequential test has found one of two arms better, so that spending can stop."""
    first, second = _by_cell(a_rows), _by_cell(b_rows)
    cells = []
    for cell in first.keys() & second.keys():
        judges = shared_judges([first[cell], second[cell]])
        cells.append((judges.outcomes(first[cell]), judges.outcomes(second[cell])))
    return sequential_test(cells).settled


def _standing(leads: Mapping[int, int]) -> SequentialTest:
    found = evidence(leads[-1], leads[1])
    pairs = sum(leads.values())
    return SequentialTest(pairs, leads[-1], leads[1], found, found >= SETTLING_EVIDENCE)


def _by_cell(rows: Iterable[Row]) -> dict[str, list[Row]]:
    grouped: dict[str, list[Row]] = {}
    for row in rows:
        grouped.setdefault(row.cell, []).append(row)
    return grouped


def _by_place(outcomes: Iterable[Outcome]) -> dict[tuple[str, int, int], Outcome]:
    """By night, repeat and trial. Outside a night, each command numbers its trials from 1 again."""
    places = {}
    repeats: dict[tuple[str, int], int] = {}
    for outcome in outcomes:
        if known := outcome[0].conditions:
            night, trial = key = known.night or "", known.trial or 0
            repeats[key] = repeat = repeats.get(key, 0) + 1
            places[night, repeat, trial] = outcome
    return places
