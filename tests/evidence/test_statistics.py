import itertools
from dataclasses import astuple, replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from runner.evidence.ledger.row import row_of
from runner.evidence.ledger.statistics import (
    FlakyJudge,
    nightly_shift,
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
    alike.append(receipt(environment={}, night="n1"))
    others = [
        receipt(cell="other"),
        receipt(digests=replace(DIGESTS, world="x")),
        receipt(digests=replace(DIGESTS, judges="x")),
        receipt(task_variant="terse.md sha256:t"),
        receipt(isolation=Isolation.NONE),
        receipt(variant="opus", variant_digest="sha256:1"),
        receipt(variant="opus", variant_digest="sha256:2"),
        receipt(variant="twin", variant_digest="sha256:1"),
        receipt(environment={"LEVEL": "low"}),
        receipt(environment={"LEVEL": "high"}),
    ]
    assert list(map(len, pools(map(row_of, alike + others)))) == [3, *[1] * len(others)]


def over_nights(*nights):
    words = {"p": "PASS", "f": "FAIL", "i": "INVALID"}
    runs = ((words[letter], f"n{at}") for at, night in enumerate(nights) for letter in night)
    return [row_of(receipt(verdict, night=night)) for verdict, night in runs]


def test_a_judge_is_flaky_only_if_one_night_disagrees():
    assert rates(over_nights("ppp", "fif")).flaky_judges == ()
    assert rates(over_nights("ppp", "fpf")).flaky_judges == (FlakyJudge("the judge", 4, 2),)


@pytest.mark.parametrize(
    ("nights", "said"),
    [
        ("ppppp fffff", "got worse: 5/5, then 0/5"),
        ("pp ffff pppip ii", "got better: 0/4, then 4/4"),
        ("ppp fff", "None"),
        ("ppppp fffff fffff", "None"),
        ("pppppfffff", "None"),
    ],
)
def test_a_change_between_nights_must_be_more_than_chance(nights, said):
    assert str(nightly_shift(over_nights(*nights.split()))) == said
