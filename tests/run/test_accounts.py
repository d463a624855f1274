import json

import pytest

from runner.cell.corpus import Corpus
from runner.cell.load import load_cell
from runner.cell.owner import Owner
from runner.evidence.verdict import EndedBy, Mode
from runner.harness.base import Launch
from runner.harness.table import HARNESSES
from runner.provider.prices import Prices
from runner.rehearsal.standin_session import JOURNAL, StandInSession
from runner.run import guards
from runner.run.launch.accounts import Accounts
from runner.run.lifecycle import execute
from runner.run.plan import make_plan
from runner.run.request import Order, RunRequest
from runner.util.aio.interrupts import Interrupts
from runner.util.redaction import Redactor
from tests.support import CLAUDE, team_kdl


def plan_for(lab, **options):
    cell = load_cell(lab.cell("c", team_kdl({"dev": CLAUDE})) / "c.kdl")
    request = RunRequest(cell="c", mode=Mode.STAND_IN, **options)
    return make_plan(Order.in_place(request, cell, Corpus(lab.root)))


def test_a_model_other_than_the_pinned_one_is_flagged(lab):
    accounts = Accounts(Prices({}), Redactor())
    accounts.open(
        Owner("dev"), Launch(HARNESSES["claude"], (), model="sonnet"), StandInSession(lab.base)
    )
    row = '{{"type": "usage", "at": 1, "model": "{}", "output": 1}}\n'
    (lab.base / JOURNAL).write_text(row.format("claude-sonnet-5") + row.format("claude-opus-5"))
    accounts.poll()
    assert [notice.text for notice in accounts.model_drift()] == [
        "dev is pinned to sonnet, and also ran claude-opus-5"
    ]


def test_a_machine_that_slept_makes_the_run_invalid(lab, monkeypatch):
    async def sleep_through(run):
        run.guards.check()
        assert run.faults.first is None
        monkeypatch.setattr(guards, "time_asleep", lambda: before + 300)
        run.guards.check()

    before = guards.time_asleep()
    with Interrupts() as interrupts:
        receipt = execute(sleep_through, plan_for(lab), interrupts)
    assert (receipt.verdict, receipt.reason) == ("INVALID", "machine-slept")


@pytest.mark.parametrize(("ended_by", "reason"), [("aborted", "budget"), ("idle", "judge-failed")])
def test_the_budget_cuts_only_a_run_that_could_spend_more(lab, ended_by, reason):
    async def overspend(run):
        run.accounts.open(Owner("dev"), Launch(HARNESSES["claude"], ()), StandInSession(lab.base))
        run.outcome.ended_by = EndedBy(ended_by)
        run.guards.check()

    row = {"type": "usage", "at": 1798000000, "model": "claude-sonnet-5", "output": 10**6}
    (lab.base / JOURNAL).write_text(json.dumps(row) + "\n")
    with Interrupts() as interrupts:
        assert execute(overspend, plan_for(lab, budget=1), interrupts).reason == reason
