"""The statistics, against known answers and against slow, plain ways to the same figures."""

import itertools
import math
import sys
from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

from runner.compare import significance
from runner.compare.intervals import difference_interval, rate_interval
from runner.compare.power import detectable_points, power, trials_needed
from runner.compare.significance import PassCount, exact_p_value, holm
from runner.evidence.ledger.pairs import evidence
from runner.evidence.ledger.statistics import wilson
from runner.report.text.design import design_json, design_lines
from tests.support import ROOT

COUNTS = st.integers(1, 5).flatmap(lambda n: st.builds(PassCount, st.integers(0, n), st.just(n)))


def cells(a, b, runs):
    return [(PassCount(x, runs), PassCount(y, runs)) for x, y in zip(a, b, strict=True)]


@pytest.mark.parametrize(
    ("a", "b", "runs", "p_value"),
    [([0], [5], 5, 0.0079), ([0], [3], 3, 0.1), ([1, 2, 3], [4, 5, 3], 5, 0.0666)],
)
def test_the_known_p_values(a, b, runs, p_value):
    assert exact_p_value(cells(a, b, runs)) == pytest.approx(p_value, abs=5e-5)
    assert exact_p_value(cells(b, a, runs)) == pytest.approx(p_value, abs=5e-5)


def test_the_known_interval():
    found = difference_interval(cells([0], [5], 5))
    assert (round(found.low, 3), found.high) == (0.386, 1)


@given(st.lists(st.tuples(COUNTS, COUNTS), min_size=1, max_size=3))
def test_the_p_value_is_that_of_dealing_each_cells_passes_in_every_way(pairs):
    deals = [
        [
            sum(run < b.counted for run in chosen)
            for chosen in itertools.combinations(range(a.counted + b.counted), a.passed + b.passed)
        ]
        for a, b in pairs
    ]
    shares = [[(k, Fraction(each.count(k), len(each))) for k in set(each)] for each in deals]
    observed, tails = sum(b.passed for _, b in pairs), [0, 0]
    for deal in itertools.product(*shares):
        total, chance = sum(k for k, _ in deal), math.prod(chance for _, chance in deal)
        tails = [tails[0] + chance * (total <= observed), tails[1] + chance * (total >= observed)]
    assert exact_p_value(pairs) == pytest.approx(float(min(1, 2 * min(tails))))


def test_the_normal_curve_takes_over_without_a_jump(monkeypatch):
    large = cells([100] * 11, [106] * 11, 200)
    assert sum(map(significance.null_variance, large)) > significance.EXACT_BELOW
    approximate = exact_p_value(large)
    monkeypatch.setattr(significance, "EXACT_BELOW", math.inf)
    assert approximate == pytest.approx(exact_p_value(large), abs=1e-4)


def test_a_rare_failure_among_very_many_runs_is_still_tested_exactly():
    assert exact_p_value(cells([50_000], [49_994], 50_000)) == pytest.approx(2 / 64, rel=1e-3)
    assert exact_p_value(cells([0], [400], 400)) < 1e-50


@given(st.lists(st.integers(0, 5), min_size=1, max_size=6))
def test_with_equal_runs_an_arms_interval_is_wilsons(passes):
    found = rate_interval([PassCount(each, 5) for each in passes])
    expected = wilson(sum(passes), 5 * len(passes))
    assert (found.low, found.high) == pytest.approx((expected.low, expected.high), abs=1e-9)


def test_many_sure_cells_do_not_make_one_run_of_another_look_certain():
    sure = cells([20] * 29, [20] * 29, 20)
    found = difference_interval([*sure, *cells([1], [0], 1)])
    assert found.low < -1 / 30 < 0 < found.high


def test_holm():
    assert holm([0.04, 0.01, 0.03, 0.9]) == pytest.approx([0.09, 0.04, 0.09, 0.9])


@pytest.mark.parametrize(("for_a", "for_b"), [(0, 0), (0, 7), (0, 8), (3, 14), (200, 260)])
def test_the_evidence_of_a_split(for_a, for_b):
    d = for_a + for_b
    assert evidence(for_a, for_b) == pytest.approx(2**d / ((d + 1) * math.comb(d, for_b)))


@pytest.mark.parametrize(("size", "trials"), [(1, 7), (2, 4), (3, 2)])
def test_power_is_the_chance_that_the_real_test_names_the_better_arm(size, trials):
    def chance(passes, rate):
        return math.prod(
            math.comb(trials, k) * rate**k * (1 - rate) ** (trials - k) for k in passes
        )

    results = list(itertools.product(range(trials + 1), repeat=size))
    expected = sum(
        chance(a, 0.2) * chance(b, 0.8)
        for a, b in itertools.product(results, results)
        if sum(b) > sum(a) and exact_p_value(cells(a, b, trials)) <= 0.05
    )
    assert expected > 0.1
    assert power(size, trials, 0.6) == pytest.approx(expected)


@pytest.mark.parametrize("size", [1, 4, 30])
def test_the_trials_said_to_be_needed_are_enough_and_one_fewer_is_not(size):
    needed = trials_needed(size, 20)
    assert detectable_points(size, needed) <= 20 < detectable_points(size, needed - 1)


def test_the_dry_run_says_what_can_be_detected_and_what_less_would_cost():
    text = "\n".join(design_lines(21, 5, 2, 10.0))
    assert "can detect a difference of 21 points" in text
    assert "To detect 10 points: 20 trials, about $200.00." in text
    assert "80% power at pass rates around 50%" in text
    assert "cannot name a winner" in design_lines(1, 3, 2, None)[0]
    assert "$" not in "".join(design_lines(1, 3, 2, None))
    assert design_lines(0, 3, 2, None) == []
    plain = design_json(21, 5, 2, None)
    assert plain["smaller"][0] == {"difference": 0.1, "trials": 20, "usd": None}
    for harder in (design_json(21, 5, 4, None), design_json(21, 5, 2, None, until_decided=True)):
        assert harder["detectable_difference"] > plain["detectable_difference"]


@pytest.mark.sweep
def test_the_simulation_keeps_false_winners_and_coverage_within_their_limits(lab):
    result = lab.run([sys.executable, "-m", "benchmarks.simulation", "--repeats", "100"], cwd=ROOT)
    assert result.code == 0, result.out + result.err
    assert "\n| 30 × 20 |" in result.out
