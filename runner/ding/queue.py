"""One notice for each message, in order, until it has been heard."""

import contextlib
import re
from typing import NoReturn, Protocol

import anyio

from runner.bus import presence
from runner.bus.box import Box, read
from runner.bus.message import Message
from runner.bus.names import short_id
from runner.util.aio.cue import Cue
from runner.util.text import one_line

_RENEW_PRESENCE_EVERY = 300.0
_RECHECK_DND_EVERY = 1.0
BACKLOG = "[DING] unread st2 messages remain; check your inbox"

# `@file` attaches a file and `$name` loads a skill. Their full-width twins do neither.
_MENTION = re.compile(r"(?<![A-Za-z0-9])(?:@|\$(?=[A-Za-z_]))")
_TWINS = {"@": "\uff20", "$": "\uff04"}


class UnconfirmedError(Exception):
    """A notice was typed as often as it may be. Each more time could cost a turn."""


class DingTarget(Protocol):
    """A terminal that can be typed into."""

    def accepts_notice(self) -> bool:
        """Whether typing now is safe. Give the queue's `cue` when this may have changed."""

    async def type_notice(self, notice: str) -> bool:
        """Type a notice and submit it. False if it was lost, once it is time to try again."""


class DingQueue:
    """The inbox is the queue: nothing else is stored, so nothing else can be lost."""

    def __init__(self, box: Box, target: DingTarget) -> None:
        self.cue = Cue()
        """Give it when the inbox may have changed."""
        self.delivered = 0
        self._box = box
        self._target = target
        self._told: set[str] = set()
        self._delivering = False
        self.backlog = set(box.unread_names())

    def is_pending(self) -> bool:
        return self._delivering or bool(self._untold())

    def start_over(self) -> None:
        """The target has a new life, and has heard nothing."""
        self._told = set()
        self.backlog = set(self._box.unread_names())
        self.cue.give()

    async def run(self) -> NoReturn:
        while True:
            waiting = self._untold()
            if not waiting or not self._target.accepts_notice():
                await self.cue.wait()
            elif self._do_not_disturb():
                await self.cue.wait(_RECHECK_DND_EVERY)
            elif old := self.backlog.intersection(waiting):
                await self._deliver(BACKLOG, old)
            else:
                await self._deliver_each(waiting)

    async def keep_presence_fresh(self) -> NoReturn:
        while True:
            with contextlib.suppress(OSError):
                presence.renew(self._box)
            await anyio.sleep(_RENEW_PRESENCE_EVERY)

    async def _deliver_each(self, names: list[str]) -> None:
        told = self._told
        for name in names:
            restarted = told is not self._told
            if restarted or not self._target.accepts_notice() or self._do_not_disturb():
                return
            if not (message := read(self._box.inbox, name)):
                told.add(name)
            elif not await self._deliver(notice_for(message), {name}):
                return

    async def _deliver(self, notice: str, names: set[str]) -> bool:
        told = self._told  # If the target restarts meanwhile, this is no longer the set in use.
        self._delivering = True
        try:
            heard = await self._target.type_notice(notice)
        except UnconfirmedError:
            told |= names
            return False
        finally:
            self._delivering = False
        if heard:
            told |= names
            self.delivered += 1
        return heard

    def _untold(self) -> list[str]:
        return self._box.unread_names(besides=self._told)

    def _do_not_disturb(self) -> bool:
        return presence.read_status(self._box) == "dnd"


def notice_for(message: Message) -> str:
    """The fixed start and end keep a sender's text from making a command or opening a popup."""
    subject = _inert(message.subject, 160) or "(no subject)"
    sender = _inert(message.sender, 80) or "unknown"
    return (
        f"[DING] new st2 message: [id:{short_id(message.name)}] {subject} (from {sender}); "
        "check your inbox"
    )


def mark_of(notice: str) -> str:
    """A notice up to its id. That much is plain ASCII, which a CLI repeats as it was typed."""
    return found[0] if (found := re.match(r".*?\[id:\w+\]", notice)) else notice


def _inert(text: str | None, limit: int) -> str:
    return _MENTION.sub(lambda found: _TWINS[found[0]], one_line(text or "", limit))
