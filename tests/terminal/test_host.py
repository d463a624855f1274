"""The pty host, through the `pty` command."""

import os
import signal

import pytest

from runner.terminal.keys import key
from tests.support import finish, wait_for


@pytest.fixture
def pty(bus):
    # Far past the limit on a socket's path.
    bus.env["PTY_ROOT"] = str(bus.base / ("long é " * 20) / "pty")

    def call(*args, code=0):
        done = bus.run(["pty", *args])
        assert done.code == code, done.err
        return done.err if code else done.out

    call.rows = lambda: {row["name"]: row for row in bus.run(["pty", "list", "--json"]).json}
    return call


def test_peek_shows_what_an_emulator_renders_with_deep_scrollback(pty):
    draw = r"seq 5000; printf 'wrong\r\033[K\033[31mred\033[0m \033[>4;2m\033[<uend'; exec cat"
    assert pty("run", "-d", "--id", "a", "--", "sh", "-c", draw) == 'Session "a" created.\n'
    screen = pty("peek", "--plain", "--wait", "end", "a").splitlines()
    assert (len(screen), screen[-2:]) == (24, ["5000", "red end"])
    assert pty("peek", "--plain", "--full", "a").splitlines()[:2] == ["1", "2"]
    styled = pty("peek", "a")
    assert ("\x1b[38;5;1mred" in styled, "\x1b]" in styled) == (True, False)
    assert pty("kill", "a") == 'Session "a" killed.\n'
    assert pty("peek", "a").splitlines() == [*map(str, range(4802, 5001)), "red end"]


def test_a_program_that_asks_where_the_cursor_is_gets_an_answer(pty):
    ask = r"""stty -echo; printf 'ab\033[6n'; read -rd R at; echo " at ${at#*[}"; exec cat"""
    pty("run", "-d", "--id", "a", "--", "bash", "-c", ask)
    assert pty("peek", "--plain", "--wait", "at", "a") == "ab at 1;3\n"


def test_kill_9_of_the_listed_pid_ends_that_terminal_alone(bus, pty):
    starts = [bus.popen(["pty", "run", "-d", "--id", name, "--", "sleep", "600"]) for name in "abc"]
    assert [finish(each).code for each in starts] == [0, 0, 0]
    assert pty("run", "-d", "--id", "a", "true", code=1) == 'Session id "a" is already in use.\n'
    before = pty.rows()
    assert f"  corpus-sleep-600 (a) (pid: {before['a']['pid']}) — " in pty("list")
    os.kill(before["a"]["pid"], signal.SIGKILL)
    wait_for(lambda: pty.rows()["a"]["status"] == "vanished")
    assert pty.rows()["b"] == before["b"]
    assert "still running" in pty("rm", "b", code=1)

    for name in "bc":
        pty("kill", name)
    wait_for(lambda: not bus.processes(), "the host to leave with its last terminal")
    assert (pty.rows()["b"]["status"], pty.rows()["b"]["exitCode"]) == ("exited", 129)
    assert pty("send", "b", "x", code=1) == 'Session "b" is not running.\n'
    assert pty("peek", "z", code=1) == 'Session "z" not found.\n'


def test_a_record_outlives_its_command_only_with_keep(pty):
    assert pty("list") == "No active sessions.\n"
    pty("run", "-d", "--id", "gone", "--", "true")
    pty("run", "-d", "--id", "kept", "--tag", "keep=true", "--", "sh", "-c", "exit 37")
    wait_for(lambda: {name: row["exitCode"] for name, row in pty.rows().items()} == {"kept": 37})
    assert "command not found: nonesuch" in pty("run", "-d", "nonesuch", code=1)


def test_terminals_whose_host_was_killed_have_vanished(bus, pty):
    pty("run", "-d", "--id", "a", "--", "sleep", "600")
    (host,) = [each for each in bus.processes() if "runner.terminal.daemon" in each.cmdline()]
    host.kill()
    wait_for(lambda: not bus.processes())
    pty("run", "-d", "--id", "b", "--", "sleep", "600")
    assert [row["status"] for row in pty.rows().values()] == ["vanished", "running"]


def test_keys_are_encoded_as_xterm_does():
    chords = ["return", "ctrl+c", "alt+x", "shift+tab", "up", "ctrl+left", "pageup", "shift+a"]
    assert [*map(key, chords)] == ["\r", "\3", "\33x", "\33[Z", "\33[A", "\33[1;5D", "\33[5~", "A"]
