"""Several runs at once. A test of overlap makes runs wait for each other, and never for a time."""

import json
import os
import signal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from runner.provider.prices import Prices
from runner.schedule.budget import Budget
from runner.schedule.capacity import Capacity, Jobs, Needs, Obstacle, time_for
from tests.live import KEYS, rows_in, script_provider, with_provider
from tests.schedule.nights import ONE_SHOT, PRICE, directly, outcomes, rehearsed, solo, state
from tests.support import CELLRUN, finish, wait_for

CLAUDE, CODEX = Needs(frozenset({"anthropic"})), Needs(frozenset({"openai"}))


def meeting(lab, count):
    """A step that ends only when that many runs have come to it."""
    (folder := lab.base / "met").mkdir(exist_ok=True)
    return f"mktemp -p {folder}; until [ $(ls {folder} | wc -l) -ge {count} ]; do sleep 0.02; done"


def most_at_once(lab, cells):
    """Of these cells' runs, by their own event logs."""
    changes = []
    for log in lab.root.glob(".eval-runs/**/events.jsonl"):
        first, *_, last = map(json.loads, log.read_text().splitlines())
        changes += [(first["at"], 1), (last["at"], -1)] if first["cell"] in cells else []
    return max(sum(change for when, change in changes if when <= at) for at, _ in changes)


@pytest.mark.sweep
def test_a_night_keeps_to_its_jobs_and_its_providers_caps_and_runs_an_exclusive_cell_alone(lab):
    for name in "abc":
        solo(lab, name, step=meeting(lab, 3))
    solo(lab, "d")
    for name in "ef":
        solo(lab, name, step=ONE_SHOT)
    lab.write("cellrun.kdl", 'exclusive "d"')
    done = rehearsed(lab, "--all", "--jobs", "3", "--provider-jobs", "anthropic=1", "--json")
    assert outcomes(done) == [(name, "PASS") for name in "abcdef"]
    assert [most_at_once(lab, it) for it in ("abcdef", "ad", "bd", "cd", "def")] == [3, 1, 1, 1, 1]
    assert "b | == run step work → exit 0 ==" in done.err
    judged = (
        it for it in (state(lab) / "night.log").read_text().splitlines() if "judge holds" in it
    )
    assert all(f"Z-{line.split('cell=')[1][0]}-" in line for line in judged)


def test_trials_run_together_and_are_reported_in_order_under_names_of_their_own(lab):
    solo(lab, "a", step=meeting(lab, 3))
    done = lab.cellrun("eval", "a", "--trials", "3", "-j", "3", "--junit", "out.xml")
    assert (done.code, done.out.count("VERDICT: PASS")) == (0, 4)
    xml = (lab.root / "out.xml").read_text()
    assert all(xml.count(f'<testsuite name="a #{trial}"') == 1 for trial in (1, 2, 3))


def test_ctrl_c_ends_every_job_with_a_receipt_and_a_resume_owes_them_all(lab):
    for name in "abc":
        solo(lab, name, step="sleep 600")
    night = lab.start("overnight", "--run", "--rehearse", "--all", "--jobs", "2", "--json")
    wait_for(lambda: len(lab.named("sleep 600")) == 2, "both steps")
    os.kill(night.pid, signal.SIGINT)
    done = finish(night)
    assert (done.code, outcomes(done)) == (
        130,
        [("a", "INVALID"), ("b", "INVALID"), ("c", "not-reached")],
    )
    assert not lab.processes()
    assert directly(lab, "overnight", "--rehearse", "--all", "--json").json["totals"]["runs"] == 3


def test_one_jobs_spending_stops_another_as_soon_as_the_budget_is_gone(lab):
    """Each is far below the budget alone, and the first makes no request after the second's."""
    tokens = "tokens input=600000 output=0"
    solo(lab, "a", step=f"{ONE_SHOT}; {meeting(lab, 1)}; sleep 600", rehearsal=tokens)
    solo(lab, "b", step=f"{meeting(lab, 2)}; {ONE_SHOT}; sleep 600", rehearsal=tokens)
    lab.write("cellrun.kdl", PRICE)
    done = rehearsed(lab, "--all", "--jobs", "2", "--budget", "1", "--json")
    assert [run["reason"] for run in done.json["runs"]] == ["budget", "budget"]
    assert (done.code, done.json["spent_usd"]) == (75, 1.2)


@pytest.mark.sweep
def test_a_run_waits_for_money_that_another_has_reserved_and_does_not_use(lab):
    for name in "ab":
        solo(lab, name, step=ONE_SHOT)
    lab.write("cellrun.kdl", PRICE)
    done = rehearsed(lab, "--all", "--jobs", "2", "--budget", "0.02", "--json")
    assert (outcomes(done), most_at_once(lab, "ab")) == ([("a", "PASS"), ("b", "PASS")], 1)


@pytest.mark.sweep
def test_a_run_that_passes_its_share_leaves_the_rest_of_the_budget_to_the_night(lab):
    """The first two reserve $0.0128 each. The second waits for the third, and spends nothing."""
    solo(lab, "a", step=f"{ONE_SHOT}; sleep 600", rehearsal="tokens input=20000 output=0")
    solo(lab, "b", step=f"{meeting(lab, 2)}; true || {ONE_SHOT}")
    solo(lab, "c", step=meeting(lab, 2))
    lab.write("cellrun.kdl", PRICE)
    tell = ("--notify", 'echo "$CELLRUN_HEADLINE" >"$HOME/told"')
    done = rehearsed(lab, "--all", "--jobs", "2", "--budget", "0.03", "--json", *tell)
    assert (done.code, outcomes(done)) == (75, [("a", "INVALID"), ("b", "PASS"), ("c", "PASS")])
    assert (lab.home / "told").read_text().endswith("; a: the budget stopped it\n")


def test_an_evals_files_count_the_trials_that_it_did_not_run(lab):
    solo(lab, "a", step=ONE_SHOT, rehearsal="tokens input=600000 output=0")
    lab.write("cellrun.kdl", PRICE)
    files = ("--junit", "out.xml", "--markdown", "out.md")
    done = lab.cellrun("eval", "a", "--rehearse", "--trials", "3", "--budget", "1", *files)
    assert (done.code, "| a | 1 | 0 | 0 | 2 |" in (lab.root / "out.md").read_text()) == (75, True)
    assert (lab.root / "out.xml").read_text().count('<skipped message="another trial') == 2


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 40), st.booleans()), max_size=40))
def test_runs_that_keep_to_their_allowances_never_pass_the_cap_nor_lose_their_reservation(moves):
    budget, shares, told = Budget(100.0, Prices({})), {}, {}
    for job, usd, ends in moves:
        if job not in shares and budget.fits(usd):
            shares[job] = budget.reserve(usd)
            told[job] = budget.follow(shares[job], lambda now, job=job: told.update({job: now}))
        elif job in shares and ends:
            budget.close(shares[job], shares.pop(job).spent)
        elif job in shares:
            budget.note(shares[job], min(shares[job].spent + usd, told[job]))
        assert budget.spent + sum(share.spent for share in shares.values()) <= 100
        assert all(told[job] >= share.held for job, share in shares.items())


def test_a_provider_that_pushes_back_gets_half_the_jobs_and_earns_them_back():
    said = []
    capacity = Capacity(Jobs(8, on_this_machine=False), said.append)
    slots = [capacity.take(CLAUDE) for _ in range(4)]
    for slot in slots:
        capacity.push_back(slot)
    assert said == ["anthropic is pushing back, so it gets at most 2 at once for now"]
    for slot in slots[:2]:
        capacity.free(slot)
    assert (capacity.obstacle(CLAUDE), capacity.obstacle(CODEX)) == (Obstacle.PROVIDER, None)
    capacity.free(slots[2])
    capacity.free(capacity.take(CLAUDE))
    capacity.take(CLAUDE)
    assert capacity.obstacle(CLAUDE) is None


def test_short_memory_holds_back_every_run_but_the_first():
    said = []
    capacity = Capacity(Jobs(8), said.append, lambda: CLAUDE.memory)
    assert capacity.obstacle(Needs(memory=1 << 40)) is None
    capacity.take(CLAUDE)
    assert capacity.obstacle(CODEX) is Obstacle.EVERYONE
    assert "memory is short" in said[0]


def test_the_time_of_a_queue_allows_for_jobs_caps_and_exclusive_cells():
    assert time_for([(10, Needs())] * 5, Jobs(2)) == [10, 10, 20, 20, 30]
    assert time_for([(10, CLAUDE)] * 2, Jobs(4, {"anthropic": 1})) == [10, 20]
    assert time_for([(10, Needs()), (1, Needs(exclusive=True)), (5, Needs())], Jobs(4)) == [
        10,
        11,
        16,
    ]


def test_the_dry_run_knows_of_jobs_and_says_how_many_runs_fit_the_budget(lab):
    solo(lab, "a", step=ONE_SHOT)
    lab.write("cellrun.kdl", PRICE)
    asked = ("overnight", "--all", "--trials", "8", "--budget", "0.04")
    one, four = (directly(lab, *asked, "--json", "--jobs", it).json["totals"] for it in "14")
    assert one["estimate_minutes"]["expected"] == 4 * four["estimate_minutes"]["expected"]
    assert "The budget is expected to cover 3 of 8 runs." in directly(lab, *asked).out


@pytest.mark.sweep
def test_probing_and_checking_find_the_same_with_jobs_as_without(lab):
    for name in ("_team", "redelivery", "shared-worktree"):
        lab.copy_cell(name)
    probed = (lab.cellrun("probe", "--all", "--json", "-j", count).json["cells"] for count in "13")
    one, three = ([(p["name"], p["state"]) for c in cells for p in c["probes"]] for cells in probed)
    assert (one, len(one) > 8) == (three, True)
    script = lab.root / "cells/shared-worktree/fixture/setup/materialize.sh"
    script.write_text(f"date +%s >stamp\n{script.read_text()}")
    one, three = (lab.cellrun("check", "--no-cache", "--json", "-j", count).json for count in "13")
    assert (one, [each["rule"] for each in one["findings"]]) == (three, ["world-repeatable"])


@pytest.mark.sweep
def test_eight_live_jobs_pass_their_budget_only_by_the_requests_under_way(lab, real_clis):
    """Real CLIs against the mock. Each cell would ask for ever, at $0.10 a reply."""
    asking = f"while :; do {ONE_SHOT} </dev/null; done"
    for number in range(8):
        solo(lab, f"c{number}", step=asking)
    lab.write("cellrun.kdl", PRICE)
    lab.commit()
    script_provider(
        lab, "claude", one_shot=True, script=None, tokens={"input": 100_000, "output": 0}
    )
    night = [*CELLRUN, "overnight", "--run", "--all", "--jobs", "8", "--budget", "2", "--json"]
    done = with_provider(lab, night, {"ANTHROPIC_API_KEY": KEYS["ANTHROPIC_API_KEY"]})
    assert (done.code, [run["reason"] for run in done.json["runs"]]) == (75, ["budget"] * 8)
    assert most_at_once(lab, [f"c{number}" for number in range(8)]) == 8
    replies = rows_in(lab.base / "served")
    assert 19 <= len(replies) <= 20 + 8
    assert 1.9 <= done.json["spent_usd"] <= 0.1 * len(replies) + 1e-6
