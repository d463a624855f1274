import re

import anyio
import pytest
from hypothesis import given
from hypothesis import strategies as st

from runner.bus import presence
from runner.bus.box import Box
from runner.bus.message import Message
from runner.ding.queue import BACKLOG, DingQueue, notice_for

pytestmark = pytest.mark.anyio


@pytest.fixture
def anyio_backend():
    return "asyncio"


class Terminal:
    def __init__(self, *answers):
        self.ready = True
        self.typed = []
        self.answers = list(answers)

    def accepts_notice(self):
        return self.ready

    async def type_notice(self, notice):
        self.typed.append("backlog" if notice == BACKLOG else notice.split()[5])
        await anyio.lowlevel.checkpoint()
        return self.answers.pop(0) if self.answers else True


async def settle(queue):
    async with anyio.create_task_group() as tasks:
        tasks.start_soon(queue.run)
        await anyio.wait_all_tasks_blocked()
        tasks.cancel_scope.cancel()


async def test_notices_come_once_each_in_order_and_a_lost_one_comes_again(tmp_path):
    box, terminal = Box.flat(tmp_path, "dev"), Terminal(True, True, False)
    for subject in ("old", "older"):
        box.deliver("lead", "", subject=subject)
    queue = DingQueue(box, terminal)
    names = [box.deliver("lead", "", subject=subject) for subject in ("a", "b", "handled", "c")]
    box.put_away(names[2])
    await settle(queue)
    await settle(queue)
    assert terminal.typed == ["backlog", "a", "b", "b", "c"]
    assert not queue.is_pending()
    queue.start_over()
    await settle(queue)
    assert terminal.typed[5:] == ["backlog"]


async def test_only_an_unready_seat_or_dnd_holds_the_queue(tmp_path):
    box, terminal = Box.flat(tmp_path, "dev"), Terminal()
    queue = DingQueue(box, terminal)
    box.deliver("lead", "", subject="a")
    for ready, status, typed in (
        (False, "available", []),
        (True, "dnd", []),
        (True, "busy", ["a"]),
    ):
        terminal.ready = ready
        presence.set_status(box, status)
        await settle(queue)
        assert (terminal.typed, queue.is_pending()) == (typed, not typed)


@given(st.text(st.sampled_from("!/@$\\ a\x1b[201~\r\t\x9b\u202e"), max_size=300))
def test_no_subject_can_become_a_command_a_mention_or_an_escape(subject):
    notice = notice_for(Message("1700000000000-abc123.md", f"---\nsubject: {subject}\n---\n"))
    assert notice.startswith("[DING] new st2 message: [id:abc123] ")
    assert notice.endswith(" (from unknown); check your inbox")
    assert notice.isprintable()
    assert len(notice) < 240
    assert not re.search(r"\s(@|\$[a-z])", notice)
