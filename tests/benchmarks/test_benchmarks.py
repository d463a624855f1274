"""That the scripts still work. What they measure is never asserted."""

import os
import sys

import pytest

from tests.support import ROOT


@pytest.mark.parametrize(
    ("name", "row"),
    [
        ("tools", "`pty peek` in a run"),
        pytest.param("idle", "8 idle seats", marks=pytest.mark.sweep),
        pytest.param("cells", "10 and 100 cells", marks=pytest.mark.sweep),
        pytest.param("rows", "1,000 and 10,000 ledger rows", marks=pytest.mark.sweep),
        pytest.param("ledger", "10,000 ledger rows: `catalog`", marks=pytest.mark.sweep),
        pytest.param("messages", "100 and 1,000 messages", marks=pytest.mark.sweep),
        pytest.param("seats", "1 and 10 seats", marks=pytest.mark.sweep),
        pytest.param("setup", "Starting a team with a cached", marks=pytest.mark.sweep),
    ],
)
@pytest.mark.sweep
def test_a_benchmark_prints_its_rows(lab, name, row):
    argv = [sys.executable, "-m", "benchmarks", "--quick", name]
    # It makes a lab of its own, whose links must not lead through this one's.
    result = lab.run(argv, cwd=ROOT, env={"PATH": os.defpath})
    assert result.err == ""
    assert f"\n| {row}" in result.out
