"""The stand-in: a program that plays `claude` or `codex` by running a script for each turn.

Its one argument is its part, as JSON. It keeps a journal, as the real ones keep transcripts.
"""

from __future__ import annotations

import os
import signal
import sys
import termios
import time

from runner.rehearsal.trace import traced
from runner.util import quickjson
from runner.util.text import printable

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

_PASTE_START, _PASTE_END = b"\x1b[200~", b"\x1b[201~"


def main(args: list[str]) -> int:
    player = Player(quickjson.loads(args[0].encode()))
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    if player.part["one_shot"]:
        from runner.rehearsal.one_shot import answer_once

        return answer_once(player)
    _take_keys_unbuffered()
    print(f"stand-in for {player.part['harness']}: each turn runs a script", flush=True)
    if player.part["prompt"] is not None:
        player.take_turn(player.part["prompt"])
    else:
        player.note("ready")
    for line in _typed_lines():
        player.take_turn(line)
    return 0


class Player:
    def __init__(self, part: dict[str, Any]) -> None:
        self.part = part
        self._turns = 0

    def note(self, kind: str, /, **fields: object) -> None:
        row = {"type": kind, "at": time.time(), **fields}
        with open(self.part["journal"], "a", encoding="utf-8") as journal:
            journal.write(quickjson.dumps(row) + "\n")

    def begin_turn(self, prompt: str) -> bool:
        """False if the scripted provider refuses it. A refusal that passes is only a retry."""
        self.note("prompt", text=prompt)
        self._turns += 1
        failure = self.part["failure"]
        if failure and failure["times"] is None and self._turns > failure["after"]:
            self.note("refused", kind=failure["kind"])
            return False
        if self.part["tokens"]:
            self.note("usage", model=self.part["model"], **self.part["tokens"])
        return True

    def take_turn(self, prompt: str) -> None:
        """Each note is followed by output, which is the supervisor's cue to read the journal."""
        accepted = self.begin_turn(prompt)
        print(f"> {printable(prompt)}", flush=True)
        code = _run(self.part["script"]) if accepted and self.part["script"] else None
        self.note("end", script=self.part["script"], exit=code)
        print(f"[the script exited {code}]" if code else "[idle]", flush=True)


def _run(script: str) -> int:
    pid = os.posix_spawnp(
        "bash",
        traced(script, os.environ.get("TMPDIR", "/tmp")),
        os.environ,
        file_actions=[(os.POSIX_SPAWN_OPEN, 0, os.devnull, os.O_RDONLY, 0)],
        setsigdef=(signal.SIGPIPE, signal.SIGXFSZ),
    )
    return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])


def _take_keys_unbuffered() -> None:
    if sys.stdin.isatty():
        modes = termios.tcgetattr(0)
        modes[0] &= ~termios.ICRNL
        modes[3] &= ~(termios.ECHO | termios.ICANON)
        modes[6][termios.VMIN], modes[6][termios.VTIME] = 1, 0
        termios.tcsetattr(0, termios.TCSANOW, modes)


def _typed_lines() -> Iterator[str]:
    typed = b""
    while True:
        try:
            keys = os.read(0, 1 << 16)
        except OSError:
            return
        if not keys:
            return
        *lines, typed = (typed + keys).split(b"\r")
        for line in filter(None, lines):
            yield line.replace(_PASTE_START, b"").replace(_PASTE_END, b"").decode(errors="replace")
