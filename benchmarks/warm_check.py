"""`cellrun check` on a corpus that has not changed."""

from __future__ import annotations

import json
import os
import shutil
import time
from collections.abc import Iterator

from benchmarks.measuring import (
    BenchmarkError,
    Figure,
    Settings,
    milliseconds,
    seconds,
    side_by_side,
)
from tests.support import CELLRUN, ROOT

_CELL = "ghost-bug"


def warm(settings: Settings) -> Iterator[Figure]:
    count, check = settings.size(60), [*CELLRUN, "check", "--strict"]
    with settings.lab() as lab:
        for name in (f"{_CELL}-{number:02}" for number in range(count)):
            folder = shutil.copytree(ROOT / "cells" / _CELL, lab.root / "cells" / name)
            (folder / f"{_CELL}.kdl").rename(folder / f"{name}.kdl")
        lab.commit()
        files = [str(path) for path in (lab.root / "cells").rglob("*") if path.is_file()]

        def stat_each() -> float:
            started = time.perf_counter()
            for file in files:
                os.stat(file)
            return time.perf_counter() - started

        cold = seconds(lab, check)
        if not json.loads(lab.run([*check, "--json"]).out)["cached"]:
            raise BenchmarkError("the second check was not warm")
        checked, helped, stats = side_by_side(
            3 * settings.rounds,
            lambda: seconds(lab, check),
            lambda: seconds(lab, [*CELLRUN, "--help"]),
            stat_each,
        )
    yield Figure(
        f"Warm `check` of {count} team cells, {len(files):,} files",
        f"{milliseconds(checked)} (cold: {cold:.1f} s)",
        f"at most twice `--help` ({milliseconds(helped)}) plus a stat of each file "
        f"({milliseconds(stats)})",
        checked <= 2 * helped + stats,
    )
