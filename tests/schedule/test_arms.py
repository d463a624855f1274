"""Nights with several arms, and what a night remembers of each run's identity."""

import pytest

from tests.schedule.nights import (
    ONE_SHOT,
    PRICE,
    directly,
    night,
    provide_claude,
    rehearsed,
    rows,
    solo,
    state,
)

VARIANTS = """
variant "bad" { env { MOOD "bad"; }; }
variant "also" { cells "a"; }
variant "slip" { skip-judges "hodls"; }
"""
BOTH = ("--variant", "base", "--variant", "bad")


@pytest.fixture
def lab(lab):
    lab.write("cellrun.kdl", VARIANTS + PRICE)
    for name in "ab":
        solo(lab, name, step='echo "$MOOD" >mood', judge='! grep bad "$CATALOG/mood"')
    return lab


def order(lab):
    found = rows(state(lab) / "rehearsal/evidence")
    return [
        (row["cell"], "bad" if '"variant":"bad"' in row["usage_json"] else "base") for row in found
    ]


def test_arms_take_turns_to_go_first_and_the_night_ends_with_their_comparison(lab):
    done = rehearsed(lab, "--all", *BOTH, "--trials", "2", "--json")
    first, second = ["base", "bad"], ["bad", "base"]
    assert order(lab) == list(zip("aabbaabb", [*first, *second, *second, *first], strict=True))
    assert (done.code, done.json["comparison"]["difference"]["estimate"]) == (1, -1)
    assert done.json["variants"]["bad"]["a"]["failed"] == done.json["summary"]["a"]["passed"] == 2
    assert "a [bad] #1-2: FAIL" in (state(lab) / "summary.txt").read_text()
    assert "variant=bad" in (state(lab) / "night.log").read_text()

    lab.write("cellrun.kdl", VARIANTS.replace('"bad"; }', '"worse"; }'))
    again = directly(lab, "overnight", "--rehearse", "--cell", "a", *BOTH, "--json").json["cells"]
    assert [(each["variant"], each["skip"]) for each in again] == [("base", True), ("bad", False)]
    assert again[1]["why"] == "its variant changed"


@pytest.mark.sweep
def test_until_decided_stops_after_the_trial_that_settles_it_and_a_resume_spends_nothing(lab):
    for _ in range(2):
        done = rehearsed(lab, "--all", *BOTH, "--until-decided", "--json")
        assert len(order(lab)) == 16  # 8 pairs to none is the least that settles it.
        assert "sequential test" in done.json["stopped"]
        assert done.json["comparison"]["winner"] == "base"
        assert done.json["comparison"]["difference"]["p_value"] is None
    asked = ("overnight", "--rehearse", "--all", *BOTH)
    settled = directly(lab, *asked, "--until-decided").out
    assert "Total: 0 runs" in settled
    assert "would skip: the sequential test has settled" in settled
    assert "Total: 64 runs" in directly(lab, *asked, "--trials", "20").out


def test_a_cli_that_is_given_another_makers_model_is_warned_of_before_it_is_paid_for(lab):
    solo(lab, "paid", step="claude -p --model claude-sonnet-5 --effort low hello")
    odd = 'variant "odd" { cells "paid"; harness "codex"; model "claude-opus-5"; }'
    lab.write("cellrun.kdl", f'{odd}\nvariant "usual" {{ cells "paid"; harness "codex"; }}\n')
    warning, dry_run = "Codex is given claude-opus-5", ("overnight", "--cell", "paid", "--variant")
    assert warning in " ".join(directly(lab, *dry_run, "odd").out.split())
    assert "is given" not in " ".join(directly(lab, *dry_run, "usual").out.split())
    [finding] = directly(lab, "check", "--rule", "variant", "--json").json["findings"]
    assert (finding["severity"], warning in finding["message"]) == ("warning", True)
    notices = lab.eval("paid", "--rehearse", "--variant", "odd")["notices"]
    assert any(warning in notice["text"] for notice in notices)


def test_a_budget_starts_no_arm_of_a_cell_unless_all_of_them_fit(lab):
    solo(lab, "paid", step=ONE_SHOT)
    done = rehearsed(lab, "--cell", "paid", *BOTH, "--budget", "0.02", "--json")
    assert [run["state"] for run in done.json["runs"]] == ["over-budget"] * 2
    assert "its 2 arms are expected to cost $0.0257" in done.json["runs"][0]["detail"]


def test_the_dry_run_prices_each_arm_and_says_what_the_trials_can_show(lab):
    solo(lab, "paid", step=ONE_SHOT)
    lab.write("cellrun.kdl", PRICE + PRICE.replace("sonnet", "opus").replace("=1", "=3"))
    asked = (
        "overnight",
        "--all",
        "--variant",
        "base",
        "--model",
        "claude-opus-5",
        "--trials",
        "30",
    )
    found = directly(lab, *asked, "--json").json
    cheap, dear = (arm["estimate_usd"]["expected"] for arm in found["arms"])
    assert dear == pytest.approx(3 * cheap, rel=1e-3)
    assert [each["cell"] for each in found["left_out"]] == ["a", "b"]
    smaller = found["design"]["smaller"][0]
    assert smaller["usd"] == pytest.approx((cheap + dear) / 30 * smaller["trials"], rel=1e-3)
    assert "30 trials of 1 cell can detect a difference of" in directly(lab, *asked).out


@pytest.mark.parametrize(
    ("args", "said"),
    [
        (("--variant", "bda"), "did you mean `bad`?"),
        (("--variant", "bad", "--variant", "bad"), "duplicate --variant"),
        (("--variant", "bad", "--until-decided"), "settles two arms, and this has 1"),
        (("--variant", "base", "--until-decided"), "--variant base --variant NAME"),
        (("--variant", "base", "--variant", "also"), "`also` does not apply to b"),
        (("--variant", "slip"), 'has skip-judges "hodls", which matches nothing'),
        (("--effort", "low"), "it launches no model"),
        (("--model", "x", "--model", "y"), "--variant model=x --variant model=y"),
    ],
)
@pytest.mark.parametrize("command", [("eval", "b"), ("overnight", "--run", "--cell", "b")])
def test_arms_that_cannot_run_are_refused_before_any_does(lab, command, args, said):
    done = directly(lab, *command, "--rehearse", *args)
    assert (done.code, said in done.err, lab.events("started")) == (2, True, []), done.err


def test_another_value_from_the_operator_is_another_result_and_a_worse_night_says_so(lab):
    kdl = lab.root / "cells/a/a.kdl"
    kdl.write_text('env { MOOD "$MOOD"; KEY "$MY_SECRET"; }\n' + kdl.read_text())

    def run(*args, **values):
        lab.env |= values
        return rehearsed(lab, "--cell", "a", "--json", *args).json

    first = run(MOOD="good", MY_SECRET="one")
    lab.env["MY_SECRET"] = "two"
    assert "would skip" in directly(lab, "overnight", "--rehearse", "--cell", "a").out
    lab.env["MOOD"] = "bad"
    assert (
        "would run: $MOOD was good" in directly(lab, "overnight", "--rehearse", "--cell", "a").out
    )
    second = run("--fresh")
    assert second["night"] != first["night"]
    (worse,) = second["got_worse"]
    assert (worse["cell"], worse["previous_night"], worse["changed"]) == ("a", first["night"], True)


def test_a_live_variant_enters_the_ledger_and_is_not_the_cells_accepted_pass(lab):
    solo(lab, "paid", step=ONE_SHOT)
    provide_claude(lab)
    lab.write(".gitignore", ".eval-runs/\n")
    lab.commit()
    done = night(lab, "--cell", "paid", "--effort", "low", "--json")
    (row,) = rows(lab.root / "evidence")
    assert (done.code, row["result"], done.json["night"] in row["usage_json"]) == (0, "PASS", True)
    accepted = (
        (lab.root / "CATALOG.md").read_text().partition("accepted PASS")[2].partition("\n## ")[0]
    )
    assert "paid" not in accepted
    assert accepted
    cells = directly(
        lab, "overnight", "--cell", "paid", "--variant", "base", "--effort", "low", "--json"
    )
    assert [each["estimate_basis"] for each in cells.json["cells"]] == ["other-arms", "history"]
