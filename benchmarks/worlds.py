"""A world of a real repository's size, one with its dependencies, and the redactor."""

from __future__ import annotations

import base64
import random
import time
from collections.abc import Iterator

from benchmarks.measuring import Figure, Settings, milliseconds, seconds, side_by_side
from runner.util.redaction import Redactor
from tests.support import ANSWER_ALL, CELLRUN, CLAUDE, ROOT, team_kdl

_FILE_SIZE = 5000
_CELL = """
eval {
  copy "./fixture"
  run "work" { command "echo done >out"; }
  max-timeout "600s"
  judges { judge "j" { exec "test -e $CATALOG/out"; }; }
}
"""
# A virtual environment in the shape that pip leaves: packages, their records, and scripts.
_INSTALL = """
import os, pathlib, sys, venv
venv.create(".venv", symlinks=True)
site = next(pathlib.Path(".venv").glob("lib/*/site-packages"))
for package in range(int(sys.argv[1]) // 200):
    for name in (f"p{package}", f"p{package}-1.0.dist-info"):
        (site / name).mkdir()
    for number in range(200):
        (site / f"p{package}/m{number}.py").write_text(os.urandom(5000).hex())
    pathlib.Path(f".venv/bin/p{package}").write_text(f"#!{os.getcwd()}/.venv/bin/python")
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


def warm_setup(settings: Settings) -> Iterator[Figure]:
    count = settings.size(20_000)
    judge = 'judge "j" { exec "true"; }'
    setup = f'setup "deps" {{ workspace "./work"; command "python3 install.py {count}"; }}'
    with settings.lab() as lab:
        files = {"fixture/work/install.py": _INSTALL, "rehearsal/dev.sh": ANSWER_ALL}
        for name, more in (("with", setup), ("without", "")):
            lab.cell(name, team_kdl({"dev": CLAUDE}, judge, more=more), files)

        def until_the_kickoff(cell: str) -> float:
            started = time.time()
            seconds(lab, [*CELLRUN, "eval", cell, "--rehearse"])
            return float(max(event["at"] for event in lab.events("kickoff"))) - started

        until_the_kickoff("with")
        warm, plain = side_by_side(
            settings.rounds, lambda: until_the_kickoff("with"), lambda: until_the_kickoff("without")
        )
    yield Figure(
        f"Starting a team with a cached environment of {count:,} files and {count // 100} MB",
        f"{warm / plain:.2f} times none ({milliseconds(warm)} against {milliseconds(plain)})",
        "at most 2 times",
        warm <= 2 * plain,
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
