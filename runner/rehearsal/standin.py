"""The stand-in: a program that plays an agent CLI by running a script for each turn.

Its one argument is its part, as JSON. It keeps a journal, as the real ones keep transcripts.
"""

from __future__ import annotations

import os
import signal
import sys
import termios

from runner.rehearsal.player import Player
from runner.util import quickjson

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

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
