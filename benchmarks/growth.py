"""The same command on an input and on one ten times its size."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from benchmarks.corpora import add_small_cells
from benchmarks.measuring import (
    BenchmarkError,
    Figure,
    Settings,
    peak_megabytes,
    seconds,
    side_by_side,
)
from runner.evidence.ledger.history import FILE, read_ledger
from runner.evidence.ledger.row import COLUMNS, fields_of
from runner.evidence.receipt import read_receipt
from runner.util.clock import iso_time
from tests.support import ANSWER_ALL, CELLRUN, CLAUDE, Lab, team_kdl

_GROWTH = 10
_MOST_ROUNDS = 3
_LEDGER_CELLS = 20
_JOBS = Path(__file__).with_name("jobs")


def cells(settings: Settings) -> Iterator[Figure]:
    commands = {
        "check": ["check", "--no-cache"],
        "catalog": ["catalog", "--write"],
        "overnight --dry-run": ["overnight", "--dry-run", "--all"],
        "report": ["report"],
    }
    return _compare(settings, "cells", 100, _with_cells, commands)


def rows(settings: Settings) -> Iterator[Figure]:
    commands = {"catalog": ["catalog", "--write"], "status": ["status"], "report": ["report"]}
    return _compare(settings, "ledger rows", 10_000, _with_rows, commands)


def messages(settings: Settings) -> Iterator[Figure]:
    commands = {"eval": ["eval", "talk"], "report": ["report", "last"]}
    return _compare(settings, "messages", 1000, _with_messages, commands)


def seats(settings: Settings) -> Iterator[Figure]:
    commands = {"eval --rehearse": ["eval", "crowd", "--rehearse"], "report": ["report", "last"]}
    return _compare(settings, "seats", 5, _with_seats, commands)


def _compare(
    settings: Settings,
    things: str,
    size: int,
    build: Callable[[Lab, int], None],
    commands: Mapping[str, list[str]],
) -> Iterator[Figure]:
    size = settings.size(size)
    with settings.lab() as small, settings.lab() as large:
        build(small, size)
        build(large, size * _GROWTH)
        for name, args in commands.items():
            argv = [*CELLRUN, *args]
            light, heavy = (peak_megabytes(lab, argv) for lab in (small, large))
            quick, slow = side_by_side(
                min(settings.rounds, _MOST_ROUNDS),
                *(functools.partial(seconds, lab, argv) for lab in (small, large)),
            )
            yield Figure(
                f"{size:,} and {size * _GROWTH:,} {things}: `{name}`",
                f"time ×{slow / quick:.1f} ({quick:.2f} s to {slow:.2f} s), "
                f"memory ×{heavy / light:.1f} ({light:.0f} MB to {heavy:.0f} MB)",
                f"at most ×{_GROWTH}",
                max(slow / quick, heavy / light) <= _GROWTH,
            )


def _with_cells(lab: Lab, count: int) -> None:
    add_small_cells(lab, count)
    seconds(lab, [*CELLRUN, "catalog", "--write"])
    lab.commit()


def _with_rows(lab: Lab, count: int) -> None:
    """Copies of one real run's row, in a corpus that is thrown away."""
    names = add_small_cells(lab, _LEDGER_CELLS)
    receipt = read_receipt(lab.run_folder(lab.eval(names[0])) / "receipt.json")
    copies = (
        replace(
            receipt,
            run_id=f"copy-{number}",
            cell=names[number % len(names)],
            completed_at=iso_time(1_700_000_000 + 60 * number),
        )
        for number in range(count)
    )
    lines = [COLUMNS, *([row[name] for name in COLUMNS] for row in map(fields_of, copies))]
    ledger = lab.write(f"evidence/{FILE}", "".join("\t".join(line) + "\n" for line in lines))
    if len(read_ledger(ledger.parent).rows) != count:
        raise BenchmarkError("the generated ledger cannot be read")


def _with_messages(lab: Lab, count: int) -> None:
    talker = (
        f"python3 talking_seat.py {count} && st2 message send talker --as listener -m heard "
        "&& st2 message send requester -m done; sleep 600"
    )
    recorded = f'test "$(wc -l < "$CELLRUN_EVIDENCE/bus.jsonl")" -gt {count}'
    kdl = team_kdl(
        {"talker": talker, "listener": "exec sleep 600"},
        f'judge "all were recorded" {{ exec #"{recorded}"#; }}',
        timeout="600s",
    )
    lab.cell("talk", kdl, {"fixture/work/talking_seat.py": (_JOBS / "talking_seat.py").read_text()})


def _with_seats(lab: Lab, count: int) -> None:
    """The first seat asks each of the others, and each answers."""
    names = [f"seat{number}" for number in range(count)]
    lead = f"""
        for name in $(st2 message ls --from requester | awk 'NR > 1 {{ print $1 }}'); do
          st2 message archive "$name"
          for seat in {" ".join(names[1:])}; do st2 message send "$seat" -m go; done
        done
    """
    answers = f'test "$(ls "$CATALOG/seat0/inbox" | wc -l)" -eq {count - 1}'
    kdl = team_kdl(
        dict.fromkeys(names, CLAUDE),
        f'judge "all answered" {{ exec #"{answers}"#; }}',
        timeout="600s",
    )
    scripts = {f"rehearsal/{name}.sh": ANSWER_ALL for name in names[1:]}
    lab.cell("crowd", kdl, scripts | {"rehearsal/seat0.sh": lead})
