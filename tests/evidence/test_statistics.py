import itertools
from dataclasses import astuple, replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from runner.evidence.ledger.row import row_of
from runner.evidence.ledger.statistics import (
    FlakyJudge,
    pass_at_k,
    pass_hat_k,
    pools,
    rates,
    wilson,
)
from runner.sandbox.confine import Isolation
from tests.evidence.receipts import DIGESTS, receipt


@pytest.mark.parametrize(
    ("passed", "counted", "expected"),
    [(81, 263, (0.2553, 0.3662)), (0, 20, (0, 0.1611)), (1, 29, (0.0061, 0.1718))],
)
def test_the_wilson_interval_has_its_known_values(passed, counted, expected):
    assert astuple(wilson(passed, counted)) == pytest.approx(expected, abs=5e-5)


@given(st.lists(st.booleans(), min_size=1, max_size=8), st.data())
def test_pass_at_k_and_pass_hat_k_agree_with_counting_every_sample(runs, data):
    k = data.draw(st.integers(1, len(runs)))
    samples = list(itertools.combinations(runs, k))
    for estimate, holds in ((pass_at_k, any), (pass_hat_k, all)):
        counted = sum(map(holds, samples)) / len(samples)
        assert estimate(sum(runs), len(runs), k) == pytest.approx(counted)


def test_invalid_runs_are_counted_beside_the_rate_and_make_no_judge_flaky():
    def of(*verdicts):
        return rates([row_of(receipt(verdict)) for verdict in verdicts])

    found = of("PASS", "INVALID", "FAIL", "PASS")
    assert (found.pass_rate, found.invalid) == (2 / 3, 1)
    assert found.flaky_judges == (FlakyJudge("the judge", 2, 1),)
    assert of("PASS", "INVALID").flaky_judges == of("FAIL", "FAIL", "INVALID").flaky_judges == ()
    assert of("INVALID").pass_rate is None


def test_runs_share_a_rate_only_with_their_like():
    alike = [receipt(), receipt(digests=replace(DIGESTS, probes="x"), source_commit="f" * 40)]
    others = [
        receipt(cell="other"),
        receipt(digests=replace(DIGESTS, world="x")),
        receipt(digests=replace(DIGESTS, judges="x")),
        receipt(task_variant="terse.md sha256:t"),
        receipt(isolation=Isolation.NONE),
    ]
    assert list(map(len, pools(map(row_of, alike + others)))) == [2, 1, 1, 1, 1, 1]
