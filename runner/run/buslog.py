"""Watching the flat bus, and recording each message as it is first seen."""

from __future__ import annotations

import contextlib
import os
import time
from collections import defaultdict
from collections.abc import Callable
from typing import NoReturn

from runner.bus import names
from runner.bus.box import Box, read
from runner.bus.message import Message
from runner.evidence.messages import Delivery
from runner.run.rig import Rig
from runner.system.files import is_inside
from runner.system.watch import Watch

_NOT_BOXES = ("pty", "logs", "state")


class BusLog:
    def __init__(self, rig: Rig) -> None:
        self.deliveries: list[Delivery] = []
        self.listeners: list[Callable[[Delivery], None]] = []
        self._rig = rig
        self._seen: defaultdict[str, set[str]] = defaultdict(set)

    def send(self, sender: str, to: str, body: str, subject: str | None = None) -> str | None:
        """The new file's name. None if the team has made that box unusable."""
        box = Box.flat(self._rig.catalog, to)
        name = None
        if all(is_inside(folder, self._rig.catalog) for folder in (box.inbox, box.archive)):
            with contextlib.suppress(FileExistsError, NotADirectoryError, PermissionError):
                name = box.deliver(sender, body, subject=subject)
        self.scan()
        return name

    async def follow(self) -> NoReturn:
        with Watch() as watch:
            while True:
                watch.add(self._rig.catalog)
                for box in self._boxes():
                    watch.add(box.inbox)
                self.scan()
                await watch.changed()

    def scan(self) -> None:
        """The archive is read second, so a message that moves there meanwhile is not missed."""
        found = []
        for box in self._boxes():
            seen = self._seen[box.id]
            for folder in (box.inbox, box.archive):
                for name in names.names_in(folder, besides=seen):
                    message = read(folder, name)
                    # A file that `cp` has created and not yet filled brings another event.
                    if message and message.raw:
                        seen.add(name)
                        found.append((name, box.id, message))
        for name, to, message in sorted(found, key=lambda each: each[:2]):
            clean = Message(name, self._rig.redactor.text(message.raw))
            self._record(Delivery(time.time(), to, clean))

    def _record(self, delivery: Delivery) -> None:
        self.deliveries.append(delivery)
        for listener in self.listeners:
            listener(delivery)
        with self._rig.folder.messages.open("a", encoding="utf-8") as file:
            file.write(delivery.to_line())
        message = delivery.message
        self._rig.log.emit(
            "message",
            sender=message.sender,
            to=delivery.to,
            subject=message.subject,
            name=message.name,
        )

    def _boxes(self) -> list[Box]:
        try:
            with os.scandir(self._rig.catalog) as entries:
                folders = [each.name for each in entries if each.is_dir(follow_symlinks=False)]
        except OSError:
            return []
        ids = [name for name in folders if names.is_id(name) and name not in _NOT_BOXES]
        return [Box.flat(self._rig.catalog, name) for name in ids]
