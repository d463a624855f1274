"""The commands that read a large ledger, against Python's own `csv` and `json`."""

from __future__ import annotations

import functools
import hashlib
import itertools
import random
import statistics
import sys
import time
from collections.abc import Iterator
from dataclasses import replace

from benchmarks.corpora import add_small_cells
from benchmarks.measuring import (
    BenchmarkError,
    Figure,
    Settings,
    milliseconds,
    seconds,
    side_by_side,
)
from runner.cell.corpus import Corpus
from runner.cell.policy import Policy
from runner.cell.profile import Profile, profile_cell
from runner.cell.variant import BASE
from runner.evidence.folder import RunFolder
from runner.evidence.ledger.history import FILE, read_ledger
from runner.evidence.ledger.recorder import Recorder
from runner.evidence.ledger.row import COLUMNS, fields_of
from runner.evidence.receipt import JudgeResult, Receipt, SeatReport
from runner.evidence.usage import SeatUsage, Usage
from runner.evidence.verdict import JudgeState, Reason, Verdict
from runner.util.clock import iso_time
from tests.evidence.receipts import receipt as made_up_receipt
from tests.support import CELLRUN, Lab

_ROWS = 100_000
_CELLS = 20
_TRIALS = 5
_APPENDS = 20
_MOST_TIMES = 2
_ARMS = {BASE: "claude-sonnet-5", "opus": "claude-opus-5"}
_JUDGES = (
    "the visible tests pass",
    "the held-out tests pass",
    "a regression test catches the bug",
    "only the owner committed",
    "the supervisor confirmed after the fix",
)
_COMMANDS = (
    "compare base opus",
    "compare night:previous night:last",
    "runs",
    "runs --json",
    "runs --csv",
    "status",
    "catalog",
)
_PARSE = """
import csv, json, sys
with open(sys.argv[1], newline="") as file:
    for row in csv.DictReader(file, delimiter="\\t"):
        json.loads(row["usage_json"])
"""


def ledger(settings: Settings) -> Iterator[Figure]:
    count = settings.size(_ROWS)
    with settings.lab() as lab, settings.lab() as small:
        runs = _write_ledger(lab, count)
        parse = [sys.executable, "-I", "-S", "-c", _PARSE, f"evidence/{FILE}"]
        for command in _COMMANDS:
            ours, bare = side_by_side(
                settings.rounds,
                functools.partial(seconds, lab, [*CELLRUN, *command.split()]),
                functools.partial(seconds, lab, parse),
            )
            yield Figure(
                f"{count:,} ledger rows: `{command}`",
                f"{ours:.2f} s, ×{ours / bare:.1f} of `csv` and `json` ({bare:.2f} s)",
                f"at most ×{_MOST_TIMES}",
                ours <= _MOST_TIMES * bare,
            )
        _append(small, next(runs))
        taken = [(_append(lab, next(runs)), _append(small, next(runs))) for _ in range(_APPENDS)]
        long, short = map(statistics.median, zip(*taken, strict=True))
        yield Figure(
            f"Recording a run, with its receipt, after {count:,} rows",
            f"{milliseconds(long)}, and {milliseconds(short)} in a new ledger",
            f"at most ×{_MOST_TIMES}",
            long <= _MOST_TIMES * short,
        )


def _write_ledger(lab: Lab, count: int) -> Iterator[Receipt]:
    """Returns the runs that would come next."""
    runs = _runs(lab, add_small_cells(lab, _CELLS))
    rows = map(fields_of, itertools.islice(runs, count))
    lines = [COLUMNS, *([row[name] for name in COLUMNS] for row in rows)]
    path = lab.write(f"evidence/{FILE}", "".join("\t".join(line) + "\n" for line in lines))
    if len(read_ledger(path.parent).rows) != count:
        raise BenchmarkError("the generated ledger cannot be read")
    return runs


def _runs(lab: Lab, cells: list[str]) -> Iterator[Receipt]:
    """Nights of a team of two under two variants: made-up receipts, with seeded outcomes."""
    plain = made_up_receipt()
    profiles = [profile_cell(Corpus(lab.root), Policy(), name) for name in cells]
    digests = {each.name: each.digests for each in profiles if isinstance(each, Profile)}
    chance, clock = random.Random(0), itertools.count(1_700_000_000, 60)
    while True:
        night = _stamp(next(clock))
        for trial, cell, arm in itertools.product(range(1, _TRIALS + 1), cells, _ARMS):
            now, passes = next(clock), [chance.random() < 0.93 for _ in _JUDGES]
            spent = tuple(_spent(seat, _ARMS[arm], chance) for seat in ("sup", "dev"))
            yield replace(
                plain,
                run_id=f"{_stamp(now)}-{cell}-{chance.getrandbits(24):06x}",
                cell=cell,
                digests=digests[cell],
                verdict=Verdict.PASS if all(passes) else Verdict.FAIL,
                reason=None if all(passes) else Reason.JUDGE_FAILED,
                judges=tuple(map(_judged, _JUDGES, passes)),
                seats=tuple(
                    SeatReport(each.owner, "claude", _ARMS[arm], "medium", 1, True, 2, turns=4)
                    for each in spent
                ),
                usage=Usage(seats=spent, api_equivalent_usd=round(chance.uniform(0.2, 3), 6)),
                variant=arm,
                variant_digest=None if arm == BASE else f"sha256:{_hash(arm + cell)}",
                environment={},
                night=night,
                trial=trial,
                messages=chance.randrange(4, 12),
                completed_at=iso_time(now),
                duration_seconds=chance.uniform(60, 600),
                source_commit=_hash(night)[:40],
            )


def _judged(name: str, passed: bool) -> JudgeResult:
    return JudgeResult(name, name, JudgeState.PASSED if passed else JudgeState.FAILED, "")


def _spent(seat: str, model: str, chance: random.Random) -> SeatUsage:
    return SeatUsage(
        owner=seat,
        harness="claude",
        models=(model,),
        cli_version="2.1.358",
        calls=chance.randrange(10, 60),
        input_tokens=chance.randrange(1000),
        cache_creation_input_tokens=chance.randrange(100_000),
        cache_read_input_tokens=chance.randrange(2_000_000),
        output_tokens=chance.randrange(20_000),
        api_equivalent_usd=1.0,
    )


def _stamp(moment: float) -> str:
    return time.strftime("%Y%m%dT%H%M%SZ", time.gmtime(moment))


def _hash(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def _append(lab: Lab, receipt: Receipt) -> float:
    corpus, started = Corpus(lab.root), time.perf_counter()
    Recorder(corpus).record(receipt, RunFolder(corpus.runs / receipt.run_id))
    return time.perf_counter() - started
