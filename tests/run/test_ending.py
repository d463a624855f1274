import pytest

from runner.bus.message import Message
from runner.cell.parse import parse_cell
from runner.evidence.messages import Delivery
from runner.run.team.ending import Conversation, Moment, SeatState, ending
from runner.run.team.tasks import RespawnBudget
from tests.support import team_kdl

IDLE = SeatState(is_model=True, alive=True, in_a_turn=False, expecting=False)
BUSY = SeatState(is_model=True, alive=True, in_a_turn=True, expecting=False)
MAILED = SeatState(is_model=True, alive=True, in_a_turn=False, expecting=True)
DEAD = SeatState(is_model=True, alive=False, in_a_turn=False, expecting=False)
SCRIPT = SeatState(is_model=False, alive=True, in_a_turn=False, expecting=False)


@pytest.mark.parametrize(
    ("seats", "tasks", "done_for", "still_for", "quiet_time", "expected"),
    [
        ([IDLE, IDLE], False, None, 5, None, "idle"),
        ([IDLE, DEAD], False, None, 5, None, "idle"),
        ([IDLE, IDLE], False, None, 4.9, None, None),
        ([IDLE, BUSY], False, None, 999, 10, None),
        ([IDLE, MAILED], False, None, 999, 10, None),
        ([IDLE, SCRIPT], False, None, 999, None, None),
        ([IDLE], True, None, 999, None, None),
        ([IDLE, SCRIPT], False, None, 9, 10, None),
        ([IDLE, SCRIPT], False, None, 10, 10, "quiet"),
        ([DEAD], False, None, 2, None, "exited"),
        ([MAILED, IDLE], False, 0, 0, None, "done"),
        ([BUSY], False, 29, 0, None, None),
        ([BUSY], False, 30, 0, None, "done"),
    ],
)
def test_a_run_ends_only_when_nothing_more_can_happen(
    seats, tasks, done_for, still_for, quiet_time, expected
):
    moment = Moment(seats, tasks, done_for, still_for, quiet_for=still_for)
    assert ending(moment, settle=5, quiet_time=quiet_time) == expected


@pytest.mark.parametrize(
    ("messages", "done"),
    [
        ("dev>lead lead>requester", True),
        ("host.dev>lead host.lead>requester", True),
        ("lead>requester dev>lead", False),
        ("lead>requester dev>lead lead>requester", True),
        ("ref>lead lead>requester", False),
        ("lead>lead lead>requester", False),
        ("dev>lead dev>requester", False),
        ("dev>lead mislead>requester", False),
    ],
)
def test_the_team_is_done_when_the_lead_answers_after_a_workers_report(lab, messages, done):
    kdl = team_kdl({"lead": "a", "dev": "b"}, more='agent "ref" { command "c"; }')
    cell, conversation = parse_cell(lab.cell("c", kdl) / "c.kdl"), Conversation()
    for number, pair in enumerate(messages.split()):
        sender, to = pair.split(">")
        message = Message(f"170000000000{number}-aaaaaa.md", f"---\nfrom: {sender}\n---\n")
        conversation = conversation.after(Delivery(0, to, message), cell)
    assert conversation.done == done


def test_a_seat_is_respawned_at_most_three_times_a_minute():
    budget = RespawnBudget()
    assert [budget.delay(now) for now in (0, 5, 10, 15, 200)] == [2, 2, 2, 47, 2]
