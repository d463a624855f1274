import os
import subprocess
import sys
import tempfile

import pytest
from hypothesis import given
from hypothesis import strategies as st

from runner.bus import presence
from runner.bus.box import Box
from runner.bus.message import Message
from runner.util.errors import UserError
from tests.support import ROOT

text = st.text(st.characters(codec="utf-8"))
tricky = st.lists(st.one_of(text, st.sampled_from(["\n", "---", "from: boss", "\r"]))).map("".join)


@given(tricky, tricky)
def test_a_body_comes_back_verbatim_and_no_subject_can_forge_a_header(subject, body):
    with tempfile.TemporaryDirectory() as root:
        box = Box.flat(root, "dev")
        message = box.find(box.deliver("lead", body, subject=subject, tags=[subject]))
    assert message.body == (body if body.endswith("\n") else f"{body}\n")
    assert (message.sender, message.in_reply_to) == ("lead", None)


@pytest.mark.parametrize(
    ("raw", "expected"),
    [
        ("no header\n", (None, None, "no header\n")),
        ("---\nfrom: a\nunclosed", (None, None, "---\nfrom: a\nunclosed")),
        ("---\nfrom: a\nx\nfrom:  b \nsubject: re: x\n---\nhi", ("b", "re: x", "hi")),
        ("\ufeff---\r\nfrom: a\r\n---\r\nhi\r\n", ("a", None, "hi\r\n")),
    ],
)
def test_reading_is_lenient(raw, expected):
    message = Message("1700000000000-aaaaaa.md", raw)
    assert (message.sender, message.subject, message.body) == expected


def test_8_senders_of_200_messages_each_lose_duplicate_and_reorder_none(tmp_path):
    send = (
        "import sys; from runner.tools.st2 import main\n"
        "for n in range(200): main(['message', 'send', 'dev', '--as', sys.argv[1], '-m', str(n)])"
    )
    env = {"CATALOG": str(tmp_path), "PYTHONPATH": str(ROOT)}
    senders = [
        subprocess.Popen([sys.executable, "-c", send, f"s{n}"], env=env, stdout=subprocess.DEVNULL)
        for n in range(8)
    ]
    box = Box.flat(tmp_path, "dev")
    while any(sender.poll() is None for sender in senders):
        for message in box.unread():
            box.put_away(message.name)
    everything = sorted(box.archived() + box.unread(), key=lambda message: message.name)
    for sender in range(8):
        bodies = [int(message.body) for message in everything if message.sender == f"s{sender}"]
        assert bodies == list(range(200))


def test_archiving_goes_by_name_and_never_overwrites(tmp_path):
    box = Box.flat(tmp_path, "dev")
    name = box.deliver("lead", "first")
    box.put_away(name)
    for copy in (name, "1700000000000-zzzzzz.md", "notes.md"):
        (tmp_path / "dev/inbox" / copy).write_text("again")
    os.mkfifo(tmp_path / "dev/inbox/1700000000001-zzzzzz.md")
    assert [message.name for message in box.unread()] == ["1700000000000-zzzzzz.md"]
    assert not (tmp_path / "dev/inbox" / name).exists()
    box.put_away(name)
    assert box.find(name).body == "first\n"


@pytest.mark.parametrize("agent", ["", "..", "a/b", ".hidden", "-x", "a\nfrom: b", "x" * 129])
def test_an_id_cannot_be_a_path_or_a_header(tmp_path, agent):
    with pytest.raises(UserError, match="not a valid id"):
        Box.flat(tmp_path, agent)
    with pytest.raises(UserError, match="not a valid id"):
        Box.flat(tmp_path, "dev").deliver(agent, "x")


@pytest.mark.parametrize(
    ("content", "aged", "renewed"),
    [
        (None, "offline", "available"),
        ("busy\n", "unknown", "busy"),
        ("dnd\n", "unknown", "unknown"),
    ],
)
def test_presence_goes_stale_and_only_dnd_is_left_to(tmp_path, content, aged, renewed):
    box = Box.flat(tmp_path, "dev")
    if content:
        presence.set_status(box, content.strip())
        os.utime(box.status, (0, os.stat(box.status).st_mtime - 15 * 60))
    assert presence.read_status(box) == aged
    presence.renew(box)
    assert presence.read_status(box) == renewed
