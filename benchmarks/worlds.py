"""A world of a real repository's size, and the redactor."""

from __future__ import annotations

import base64
import random
import time
from collections.abc import Iterator

from benchmarks.measuring import Figure, Settings, seconds, side_by_side
from runner.util.redaction import Redactor
from tests.support import CELLRUN, ROOT

_FILE_SIZE = 5000
_CELL = """
eval {
  copy "./fixture"
  run "work" { command "echo done >out"; }
  max-timeout "600s"
  judges { judge "j" { exec "test -e $CATALOG/out"; }; }
}
"""


def large_world(settings: Settings) -> Iterator[Figure]:
    count = settings.size(20_000)
    text = _source_text(count * _FILE_SIZE)
    with settings.lab() as lab:
        fixture = lab.cell("large", _CELL) / "fixture"
        for number in range(count):
            (folder := fixture / f"part-{number // 50}").mkdir(exist_ok=True)
            (folder / f"{number}.txt").write_bytes(text[number * _FILE_SIZE :][:_FILE_SIZE])
        lab.write("cellrun.kdl", 'pass-env "*_TOKEN"')
        lab.env |= {f"N{number}_TOKEN": token for number, token in enumerate(_tokens())}
        plain = ["sh", "-c", f'cp -a "{fixture}" "$TMPDIR/copy" && rm -rf "$TMPDIR/copy"']
        run, copy = side_by_side(
            settings.rounds,
            lambda: seconds(lab, [*CELLRUN, "eval", "large"]),
            lambda: seconds(lab, plain),
        )
    yield Figure(
        f"A run on {count:,} files and {len(text) // 10**6} MB, with three secrets",
        f"{run / copy:.1f} times `cp -a` and `rm -rf` ({run:.1f} s against {copy:.1f} s)",
        "at most 5 times",
        run <= 5 * copy,
    )


def redactor(settings: Settings) -> Iterator[Figure]:
    text, three = bytes(_source_text(settings.size(100_000_000))), Redactor(_tokens())

    def redact() -> float:
        started = time.perf_counter()
        three.data(text)
        return time.perf_counter() - started

    speed = len(text) / 1e6 / side_by_side(settings.rounds, redact)[0]
    work = "Redacting source text, with three tokens of 2,000 characters"
    yield Figure(work, f"{speed:.0f} MB/s", "at least 100 MB/s", speed >= 100)


def _tokens() -> list[str]:
    return [base64.urlsafe_b64encode(random.Random(n).randbytes(1500)).decode() for n in range(3)]


def _source_text(size: int) -> memoryview:
    own = b"".join(path.read_bytes() for path in sorted((ROOT / "runner").rglob("*.py")))
    return memoryview(own * (size // len(own) + 1))[:size]
