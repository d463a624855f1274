"""Getting a seat going again, when a provider's error or a question to nobody has stopped it."""

import contextlib
import re
import time
from collections.abc import Callable
from typing import NoReturn, Protocol

import anyio

from runner.harness.session import PROMPT_AFTER_DENIAL, PROMPT_AFTER_ERROR, Activity, Session
from runner.run.clock import RunClock
from runner.run.patience import Patience
from runner.terminal.keys import ESCAPE
from runner.terminal.link import HostError, HostLink
from runner.util.aio.cue import Cue

_TIME_FOR_A_HOOK = 2.0
"""Where a hook denies a prompt, the prompt may show until the hook has run."""
_QUESTIONS = ("permission prompt", "input needed")
_TIME_TO_STOP = 5.0
_TIME_TO_ABORT = 2.0
"""The guards end the run within this time. Until then, nothing more is typed."""
_TRIES_TO_TYPE = 3
_LOOK_EVERY = 0.1


class Recoverable(Protocol):
    terminal: str
    session: Session | None

    def on_recovered(self) -> None: ...

    async def type_into_cli(self, session: Session, line: str) -> bool | None: ...


class Recovery:
    def __init__(
        self,
        seat: Recoverable,
        link: HostLink,
        clock: RunClock,
        matters: Callable[[], bool],
        *,
        live: bool,
    ) -> None:
        self.cue = Cue()
        """Give it whenever the seat's session has been read."""
        self._seat, self._link, self._matters = seat, link, matters
        self._patience = Patience(clock, live=live)
        self._at_work = False

    def is_pending(self) -> bool:
        return self._at_work or bool(self._seat.session and self._seat.session.setbacks)

    async def run(self) -> NoReturn:
        while True:
            await self.cue.wait()
            if not (session := self._seat.session):
                continue
            self._at_work = bool(session.setbacks) or _is_asking(session)
            if self._at_work:
                with contextlib.suppress(HostError):
                    await (self._try_again if session.setbacks else self._deny)(session)
                self._at_work = False
                self._seat.on_recovered()

    async def _try_again(self, session: Session) -> None:
        if not self._matters():
            session.settle_setbacks("the team was done, so the seat was left alone")
        elif (wait := self._patience.next_wait(session.replies)) is None:
            session.settle_setbacks(None)
            await anyio.sleep(_TIME_TO_ABORT)
        else:
            await anyio.sleep(wait)
            session.settle_setbacks("the seat was prompted again")
            await self._prompt(session, PROMPT_AFTER_ERROR)

    async def _deny(self, session: Session) -> None:
        """Escape refuses and ends the turn. A dialog that it does not close makes a run INVALID."""
        asked_at = session.since
        await anyio.sleep(_TIME_FOR_A_HOOK)
        screen = await self._link.screen(self._seat.terminal)
        session.poll()
        still_asking = self._seat.session is session and session.since == asked_at
        if not still_asking or (
            session.faults_on_screen and session.faults_on_screen.search(screen)
        ):
            return
        question = " ".join(re.sub("[─-╿]", " ", screen).split())[-240:]  # Without its frames.
        session.note("permission-denied", f"it stopped to ask, and was denied: {question}")
        await self._link.type(self._seat.terminal, ESCAPE)
        await self._prompt(session, PROMPT_AFTER_DENIAL)

    async def _prompt(self, session: Session, line: str) -> None:
        """Once the turn is over. The seat's own checks end a run in which that never happens."""
        began = time.time()
        for _ in range(_TRIES_TO_TYPE):
            while self._seat.session is session and not session.is_at_prompt():
                if session.activity is Activity.BUSY and time.time() - began > _TIME_TO_STOP:
                    return  # It has gone on by itself.
                await anyio.sleep(_LOOK_EVERY)
                session.poll()
            if self._seat.session is not session or await self._seat.type_into_cli(session, line):
                return
        session.note("prompt-lost", f"it never confirmed this prompt: {line}")


def _is_asking(session: Session) -> bool:
    is_blocked = session.activity is Activity.BLOCKED
    return is_blocked and bool(session.prompts) and session.blocked_on in _QUESTIONS
