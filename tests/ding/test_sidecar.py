import contextlib
import os
from pathlib import Path

import pexpect
import pytest

from runner.ding.occupant import occupant_of
from runner.harness.table import HARNESSES
from tests.support import wait_for

ASKS = """
    #!/usr/bin/env python3
    # Asks a question at once, or else as soon as something is typed at its prompt.
    import os, sys, tty

    def read_until(end):
        with open("keys", "ab", buffering=0) as keys:
            while (key := os.read(0, 1)) != end:
                keys.write(key)

    tty.setraw(0)
    if sys.argv[1] == "late":
        os.write(1, b"> ")
        read_until(b"[")
    os.write(1, b"\\r\\nTrust this folder? [y/N] ")
    read_until(b"!")
    os.rename("keys", "at-the-dialog")
    os.write(1, b"\\r\\nready")
    read_until(b"\\r")
    os.rename("keys", "heard")
    os.read(0, 1)
    """


def test_a_new_ding_submits_the_notice_that_the_last_one_left_typed(bus):
    agent = """printf '> '; read -r line; echo "$line" >draft; mv draft heard; cat"""
    setup = """
        pty run -d --id dev -- sh -c "$AGENT" && pty peek --wait '>' -t 60 dev
        st2 message send dev --as boss -m hello
        pty send dev '[DING] typed before' && pty peek --wait before -t 60 dev
        """
    assert bus.sh(setup, env={"AGENT": agent}).code == 0
    bus.popen(["st2", "ding", "--identity", "dev"])
    wait_for((bus.root / "heard").exists)
    assert (bus.root / "heard").read_text() == "[DING] typed before\n"


@pytest.mark.parametrize("when", ["early", "late"])
def test_a_notice_waits_at_a_dialog_and_the_daemon_says_so(bus, when):
    def st2(*args):
        return bus.run(["st2", *args, "--host", "lab"])

    home = bus.catalog / "lab/dev"
    bus.write(home / "agent.kdl", f'agent {{ argv "{bus.write("asks", ASKS)}" "{when}"; ding; }}')
    # The pause before Return lasts until the program has drawn, however slow this machine is.
    waits = '[ "$1" = send ] && [ ! -e "$0.used" ] && touch "$0.used" && wait=--wait'
    real = bus.base / "tools/pty"
    real.rename(real := real.with_name("real-pty"))
    script = f'{real} "$@" || exit; {waits}; [ -z "$wait" ] || {real} peek --wait Trust "$2"'
    bus.write(real.with_name("pty"), f"#!/bin/sh\n{script}\n")
    st2("up", "--once")
    bus.run(["pty", "peek", "--wait", "Trust" if when == "early" else ">", "lab.dev"])
    st2("message", "send", "dev", "--as", "boss", "--subject", "hello", "-m", "Go.")

    held = "holding a DING for lab.dev: a dialog is open (Trust this folder? [y/N])"
    wait_for((home / ".ding-held").exists)
    assert held in (bus.catalog / "logs/lab.dev.ding.log").read_text()
    assert f"warning: {held}" in st2("up", "--once").err
    assert held in st2("doctor").out
    bus.run(["pty", "send", "lab.dev", "!"])
    wait_for((home / "heard").exists)
    assert b"\r" not in (home / "at-the-dialog").read_bytes()
    assert "hello (from boss)" in (home / "heard").read_text()
    assert "holding" not in st2("doctor").out


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("echo up; read -r line; exec codex", "codex"),
        ("echo up; read -r line; claude -p hello; true", None),
        ("exec -a claude sh -c 'echo up; read -r line'", "claude"),
    ],
)
def test_a_cli_is_recognised_before_and_after_its_shell_starts_it(bus, command, expected):
    bus.run(["pty", "run", "-d", "--id", "t", "--", "bash", "-c", command])
    bus.run(["pty", "peek", "--wait", "up", "t"])
    harness = occupant_of(int((bus.catalog / "pty/t.pid").read_text())).harness
    assert (harness and harness.name) == expected


def test_a_cli_is_recognised_in_a_terminal_that_is_newer_than_the_first_look():
    """psutil lists the machine's terminals only once, and a `ding` task outlives many."""
    occupant_of(os.getpid())
    known = {str(path) for path in Path("/dev/pts").iterdir()}
    with contextlib.ExitStack() as stack:
        while True:
            cli = pexpect.spawn("bash", ["-c", "exec -a claude sh -c 'tty; read -r line'"])
            stack.callback(cli.close, force=True)
            if cli.readline().decode().strip() not in known:
                break
        assert occupant_of(cli.pid).harness is HARNESSES["claude"]
