"""Leaving the terminal behind."""

from __future__ import annotations

import os
import sys

from runner.schedule.night.state import StateFolder


def detach(state: StateFolder) -> int | None:
    """Returns the night's pid to the caller that stays, and None to the night.

    A fork shares the state folder's lock, so no other night can slip in between.
    """
    log = os.open(state.log, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o666)
    waiting, gone = os.pipe()
    for stream in filter(None, (sys.stdout, sys.stderr)):
        stream.flush()
    if pid := os.fork():
        os.close(gone)
        # Until the night has a session of its own, a closing terminal would still hang it up.
        os.read(waiting, 1)
    else:
        os.setsid()
        state.name_holder(os.getpid())
        with open(os.devnull, "rb") as nothing:
            os.dup2(nothing.fileno(), 0)
        os.dup2(log, 1)
        os.dup2(log, 2)
        os.close(gone)
    os.close(waiting)
    os.close(log)
    return pid or None
