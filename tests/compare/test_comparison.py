"""Which runs are compared, what the answer is, and how it is put."""

import json

import pytest
from msgspec.structs import replace

from runner.cell.digests import Digests
from runner.compare.arms import arms_named, of_variants
from runner.compare.comparison import compare
from runner.compare.declines import declines
from runner.evidence.ledger.pairs import is_settled
from runner.report.comparison import comparison_json, comparison_markdown
from runner.report.text.comparison import comparison_text, decline_lines
from runner.sandbox.confine import Isolation
from runner.util.errors import UserError
from tests.compare.runs import compared, judges, rows

EDITED = Digests("sha256:other", "sha256:j", "sha256:p")
WATCHED = {"sequential_test": True}


def answer(**arms):
    return json.loads(json.dumps(comparison_json(compared(**arms)), allow_nan=False))


def words(found):
    return " ".join(comparison_text(found).split())


def named(runs, *written, variants=()):
    runs = of_variants(runs, variants, written)
    return comparison_json(compare(arms_named(written, runs, rehearsed=False), rehearsed=False))


def counts(document):
    return [(arm["passed"], arm["counted"]) for arm in document["arms"]]


def amended(runs, **changes):
    return [replace(row, conditions=replace(row.conditions, **changes)) for row in runs]


def test_the_first_line_says_who_is_better_by_how_much_and_at_what_cost():
    found = compared(base=rows("PPPPP", usd=3), cheap=rows("FFFFF", usd=0.5))
    assert comparison_text(found).splitlines()[0] == (
        "base is better than cheap by 100 points on c (100% against 0%), "
        "at $3.00 a run against $0.50."
    )
    assert comparison_json(found)["difference"]["estimate"] == -1
    assert found.regressions == [1]


def test_too_few_runs_name_no_winner_and_say_why_the_interval_seems_to():
    found = compared(base=rows("FFF"), opus=rows("PPP"))
    assert (found.winner, found.regressions) == (None, [])
    assert words(found).startswith("The runs cannot tell yet whether base or opus is better")
    assert "The interval leaves out 0, but" in words(found)
    assert "15 more trials, about $30.00" in words(found)


def test_a_winner_whose_interval_reaches_zero_is_explained():
    steady = [row for at in range(10) for row in rows("PF"[at % 2] * 5, f"steady-{at}")]
    found = compared(a=steady + rows("FFFFF"), b=steady + rows("PPPPP"))
    assert found.winner == 1
    assert found.differences[0].interval.low < 0
    assert "The interval still reaches 0" in words(found)


def test_every_cell_counts_once_and_the_one_with_most_runs_cannot_win_alone():
    a, b = rows("F" * 20, usd=1) + rows("P", "d", usd=3), rows("P" * 15 + "F" * 5) + rows("F", "d")
    found = compared(a=a, b=b)
    assert found.differences[0].p_value < 0.001
    assert (found.differences[0].estimate, found.winner) == (-0.125, None)
    assert (found.arms[0].pass_rate, found.arms[0].usd_per_run) == (0.5, 2)
    assert "leans on the cells with the most runs" in words(found)


def test_with_three_arms_the_winner_must_beat_each_other_after_holm():
    tied = answer(a=rows("FFFFF"), b=rows("PPPPP"), c=rows("PPPPP"))
    assert tied["winner"] is None
    assert "except that it is not a:" in tied["summary"]
    assert tied["difference"]["p_value"] == pytest.approx(3 * 2 / 252)
    assert answer(a=rows("FFFFF"), b=rows("FFFFF"), c=rows("PPPPP"))["winner"] == "c"
    slim = compared(a=rows("FFFF"), b=rows("FFFF"), c=rows("PPPP"))
    assert slim.winner is None
    assert "alone, these two would differ" in words(slim)


def test_prices_per_run_and_per_pass_and_unknown_is_never_zero():
    a = rows("PPFF", usd=2, messages=6, duration_seconds=120.0) + rows("I", usd=50)
    document = answer(a=a, b=rows("PPP") + rows("P", usd=None), c=rows("FF"))
    first, second, third = document["arms"]
    assert (first["usd_per_run"], first["usd_per_pass"], first["invalid"]) == (2, 4, 1)
    assert (first["minutes_per_pass"], first["messages_per_run"]) == (4, 6)
    assert second["usd_per_run"] is second["messages_per_run"] is third["usd_per_pass"] is None
    assert "The cost of b is unknown: 1 run had no price." in document["warnings"]
    assert "at an unknown cost against $2.00 a run" in document["summary"]
    assert "INVALID runs (a: 1 of 5; b: 0 of 4; c: 0 of 2)" in document["warnings"][0]


@pytest.mark.parametrize(
    ("b", "why"),
    [
        ([], "b has no run"),
        (rows("PP", "other"), "they share no cell"),
        (rows("II"), "an arm has only INVALID runs"),
        (rows("PP", judges=judges(another="passed")), "they share no gating judge"),
    ],
)
def test_arms_with_nothing_in_common_say_so_in_every_form(b, why):
    found = compared(a=rows("PF"), b=b)
    document = comparison_json(found)
    assert document["winner"] is document["difference"]["estimate"] is None
    for text in (document["summary"], comparison_text(found), comparison_markdown(found)):
        assert why in text


def test_verdicts_are_by_the_judges_that_both_arms_ran():
    team = [
        *rows("FFF", judges=judges(tests="passed", teamwork="failed")),
        *rows("F", judges=judges(tests="failed", teamwork="passed")),
        *rows("F", judges=judges(tests="not_run", teamwork="failed")),
    ]
    solo = rows("PPPP", judges=judges(tests="passed"))
    document = answer(team=team, solo=solo)
    assert counts(document) == [(3, 4), (4, 4)]
    assert [judge["judge"] for judge in document["judges"]] == ["tests"]
    assert any('without "teamwork"' in warning for warning in document["warnings"])
    old = amended(team, passed_judges=None)
    assert counts(answer(team=old, solo=solo)) == [(3, 5), (4, 4)]


def test_st2s_rows_are_compared_as_they_stand():
    old = [replace(row, conditions=None) for row in rows("PFF")]
    document = answer(base=old, opus=rows("PPP"))
    assert counts(document) == [(1, 3), (3, 3)]
    assert "their judges and isolation are unknown" in document["warnings"][0]


@pytest.mark.parametrize(
    ("change", "why"),
    [
        ({"digests": EDITED}, "of another version of the cell"),
        ({"variant_digest": "sha256:old"}, "from before the variant changed"),
        ({"environment": {"LEVEL": "low"}}, "with other values from the environment"),
        ({"task_variant": "terse.md abc"}, "with a paraphrased task"),
    ],
)
def test_runs_of_other_content_are_left_out_and_named(change, why):
    document = answer(a=rows("PP"), b=rows("FFF", **change) + rows("PP"))
    assert counts(document) == [(2, 2), (2, 2)]
    assert document["warnings"] == [f"Left out of b: 3 runs {why} (c)."]


def test_a_version_of_the_cell_that_both_ran_comes_before_a_newer_one_of_one_arm():
    document = answer(a=rows("FF") + rows("PPP", digests=EDITED), b=rows("PF"))
    assert counts(document) == [(0, 2), (1, 2)]


@pytest.mark.parametrize(
    ("change", "warning"),
    [
        ({"cli_versions": ("claude 2.2",)}, "CLI version differs between runs (a: claude 2.1; b:"),
        ({"isolation": Isolation.NONE}, "isolation differs"),
        ({"digests": EDITED}, "cell itself changed"),
        ({"digests": Digests("sha256:w", "sha256:x", "")}, "judges' definitions or files differ"),
        ({"environment": {"LEVEL": "low"}}, "different values from the environment"),
    ],
)
def test_what_else_differs_between_the_arms_is_a_warning(change, warning):
    a = amended(rows("PF"), cli_versions=("claude 2.1",))
    assert answer(a=a, b=amended(a, cli_versions=("codex 1",)))["warnings"] == []
    (said,) = answer(a=a, b=amended(a, **change))["warnings"]
    assert warning in said


def test_the_sequential_test_settles_on_the_eighth_pair_that_disagrees_one_way():
    assert not is_settled(rows("FFFFFFFP"), rows("PPPPPPPP"))
    assert is_settled(rows("FFFFFFFF"), rows("PPPPPPPP"))
    assert is_settled(rows("PPPP") + rows("PPPP", "d"), rows("FFFF") + rows("FFFF", "d"))
    assert not is_settled(rows("FFFFFFFI"), rows("PPPPPPPP"))
    assert not is_settled(rows("FFFFFFFF"), rows("PPPPPPPP", night="n2"))
    assert not is_settled(rows("FFFFFFFF"), rows("PPPPPPPP", "d"))
    team = rows("F" * 8, judges=judges(tests="passed", teamwork="failed"))
    assert not is_settled(team, rows("P" * 8, judges=judges(tests="passed")))


def test_a_comparison_that_stopped_early_has_no_p_value_and_a_wider_interval():
    fixed = answer(a=rows("F" * 8), b=rows("P" * 8))["difference"]
    stopped = answer(a=rows("F" * 8, **WATCHED), b=rows("P" * 8, **WATCHED))
    difference = stopped["difference"]
    assert (stopped["winner"], difference["p_value"], difference["test"]) == (
        "b",
        None,
        "sequential",
    )
    assert difference["low"] < fixed["low"]
    straggler = compared(a=rows("F" * 8 + "P", **WATCHED), b=rows("P" * 8 + "F", **WATCHED))
    assert straggler.winner == 1
    assert "p =" not in words(straggler)


def test_looking_without_stopping_makes_the_exact_test_stricter():
    assert compared(a=rows("FFFF"), b=rows("PPPP")).winner == 1
    looked = compared(a=rows("FFFF", **WATCHED), b=rows("PPPP", **WATCHED))
    assert looked.winner is None
    assert "p = 0.029; a winner needs 0.01" in words(looked)


def test_nights_meet_variant_by_variant():
    first = rows("PPP") + rows("FFFFFF", variant="opus") + rows("P", variant="gone")
    second = rows("PPPPPP", night="n2") + rows("FFF", variant="opus", night="n2")
    document = named(first + second, "night:previous", "night:last")
    assert [cell["cell"] for cell in document["cells"]] == ["c", "c [opus]"]
    assert [arm["night"] for arm in document["arms"]] == ["n1", "n2"]
    assert document["difference"]["estimate"] == 0
    assert "c [gone]" in document["warnings"][0]
    assert "on c under 2 variants" in document["summary"]
    assert counts(named(first + second, "night:n1", "night:n2", variants=["opus"])) == [
        (0, 6),
        (0, 3),
    ]
    with pytest.raises(UserError, match="did you mean `opus`"):
        named(first + second, "night:n1", "night:n2", variants=["opsu"])


def test_cells_meet_as_twins_or_by_what_their_wildcards_matched():
    runs = [
        *(rows("FFF", "cold-focus") + rows("FFF", "hot-focus") + rows("P", "warm-focus")),
        *(rows("PPP", "cold-rules", digests=EDITED) + rows("PPP", "hot-rules")),
        *(rows("P", "cold-focus", "opus") + rows("P", "cold-rules", "opus")),
    ]
    twins = named(runs, "cell:cold-focus", "cell:cold-rules")
    assert (counts(twins), twins["warnings"]) == ([(0, 3), (3, 3)], [])
    tournament = named(runs, "cell:*-focus", "cell:*-rules")
    assert [cell["cell"] for cell in tournament["cells"]] == ["cold", "hot"]
    assert tournament["winner"] == "cell:*-rules"


@pytest.mark.parametrize(
    ("written", "error"),
    [
        (["base"], "takes from 2 to 12 arms"),
        (["base", "opsu"], "did you mean `opus`"),
        (["base", "base"], "have runs in common"),
        (["base", "night:last"], "have runs in common"),
        (["night:previous", "night:last"], "n1 is the only one"),
        (["cell:c", "cell:"], "no live run of the cell"),
    ],
)
def test_a_wrong_arm_is_refused(written, error):
    with pytest.raises(UserError, match=error):
        named(rows("P") + rows("P", variant="opus"), *written)


def test_declines_are_against_the_last_night_that_counted_the_cell_and_say_how_sure():
    runs = rows("PPPPP") + rows("PP", "slips") + rows("FF", "gains") + rows("PP", variant="opus")
    runs += rows("II", night="n2")
    runs += rows("FFFFF", night="n3") + rows("PF", "slips", night="n3", digests=EDITED)
    runs += rows("PP", "gains", night="n3") + rows("PP", variant="opus", night="n3")
    runs += rows("F", "new", night="n3") + rows("PPPPP", night="n4")
    assert [" ".join(line.split()) for line in decline_lines(declines(runs, "n3"))] == [
        "Worse than on the night before:",
        "c: 5/5, now 0/5: too large a drop for chance (p = 0.0079)",
        "slips: 2/2, now 1/2: can be chance (p = 1); the cell or its settings changed in between",
    ]
    assert declines(runs, "n1") == declines(runs, "n4") == []


def test_one_drop_among_many_uneven_cells_is_only_suspect():
    def night(letters, name):
        noise = [row for at in range(9) for row in rows("PF", f"noisy-{at}", night=name)]
        return noise + rows(letters, night=name)

    _, line, *_ = decline_lines(declines(night("PPPPP", "n1") + night("FFFFF", "n2"), "n2"))
    assert "suspect, though among this many cells it can be chance" in line


def test_names_stay_text_in_a_terminal_and_in_markdown():
    nasty = "# <b>|[x](y)\x1b[2J\n\u202e"
    b = rows("FI", nasty, judges=judges(**{nasty: "failed"}))
    found = compared(**{nasty: rows("PP", nasty, judges=judges(**{nasty: "passed"})), "b": b})
    text, markdown = comparison_text(found), comparison_markdown(found)
    assert "<b>|[x](y)" in text
    assert r"\<b\>\|\[x\](y)" in markdown
    assert not any(mark in markdown for mark in ("<b>", "\n#"))
    assert not any(mark in text + markdown for mark in "\x1b\u202e")


def test_the_sequential_test_does_not_speak_for_pairs_from_a_night_without_it():
    fixed = [rows(letters * 20, variant=name) for name, letters in (("base", "F"), ("v", "P"))]
    later = [
        rows(letters * 8, variant=name, night="n2", sequential_test=True)
        for name, letters in (("base", "P"), ("v", "F"))
    ]
    found = compared(base=fixed[0] + later[0], v=fixed[1] + later[1])
    (difference,) = found.differences
    assert (difference.stopped, difference.sequential.for_a, difference.level) == (False, 8, 0.01)
    assert found.warnings == [
        "The nights disagree: base won n2, and v won n1. Choose one with --night."
    ]


def test_a_stray_run_with_another_value_does_not_displace_the_value_that_both_arms_ran():
    low = {"environment": {"LEVEL": "low"}}
    base = rows("P" * 9, **low) + rows("P", environment={"LEVEL": "high"})
    found = compared(base=base, v=rows("F" * 9, variant="v", **low))
    assert (str(found.arms[0].count), found.regressions) == ("9/9", [1])


def test_an_arm_that_skips_a_judge_hides_no_regression_between_the_others():
    found = compared(
        base=rows("P" * 6, judges=judges(a="passed", b="passed")),
        worse=rows("F" * 6, variant="worse", judges=judges(a="passed", b="failed")),
        solo=rows("P" * 6, variant="solo", judges=judges(a="passed")),
    )
    assert (found.regressions, "worse is worse than base" in found.warnings[0]) == ([1], True)
    assert comparison_json(found)["summary"].startswith(
        "worse is worse than base on all that the two share; on only what all 3 arms share, the "
    )


def edited_variant(*later):
    old = {"variant_digest": "old"}
    return compared(
        base=[*rows("PPPP", "a"), *rows("PPPP", "b")],
        new=[
            *rows("FFFF", "a", "new", **old),
            *rows("FFFF", "b", "new", **old),
            *(
                row
                for cell, changes in later
                for row in rows("PP", cell, "new", **{"variant_digest": "new"} | changes)
            ),
        ],
    )


def test_a_cell_that_an_edited_variant_has_not_run_again_names_no_winner():
    found = edited_variant(("a", {"night": "n2"}))
    assert ([cell.name for cell in found.cells], found.winner) == (["a"], None)
    assert "Left out of new: 8 runs from before the variant changed (a, b)." in found.warnings


@pytest.mark.parametrize(
    "later",
    [
        [("b", {"night": None}), ("a", {"night": None})],
        [("b", {"night": "n2", "variant_digest": "old"}), ("a", {"night": "n2"})],
        [("a", {"night": "n2", "digests": Digests("edited", "judges", "probes")})],
    ],
    ids=["both ran again", "the edit changed nothing in b", "it was the cell that was edited"],
)
def test_a_cell_whose_runs_are_of_todays_variant_stays(later):
    assert [cell.name for cell in edited_variant(*later).cells] == ["a", "b"]


def test_uneven_runs_are_not_passed_off_as_a_number_of_trials():
    uneven = words(compared(base=rows("P" * 9), new=rows("P", variant="new")))
    assert "uneven, and are worth about 2 trials of 1 cell, which cannot name a winner" in uneven
    assert "uneven" not in words(compared(base=rows("PP"), new=rows("PP", variant="new")))
