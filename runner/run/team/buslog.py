"""Watching the bus, and recording each message as it is first seen."""

import contextlib
import json
import os
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NoReturn

from runner.bus import names
from runner.bus.box import Box, read
from runner.bus.message import Message
from runner.cell.grammar.human import Act
from runner.cell.model import RUNNER_FOLDERS, Cell
from runner.evidence.events import MessageSent
from runner.evidence.messages import Delivery
from runner.run.log import RunLog
from runner.util.aio.watch import Watch
from runner.util.files import is_inside

_MOST_LOOKS = 5
_BLOCK = 4096
_DECISIONS = {Act.APPROVE: "APPROVED", Act.DENY: "DENIED"}


class BusLog:
    def __init__(self, cell: Cell, catalog: Path, file: Path, log: RunLog) -> None:
        self.deliveries: list[Delivery] = []
        self.size = 0
        """Bytes of mail so far. A short message counts as the block that it takes on disk."""
        self.listeners: list[Callable[[Delivery], None]] = []
        self.humans: Humans | None = Humans(cell)
        """None once the team's time is over."""
        self.answered: set[Delivery] = set()
        """The messages that a scripted human replied to."""
        self._catalog, self._file, self._log = catalog, file, log
        self._declared = {it.id: cell.box(catalog, it.id) for it in cell.seats if it.declaration}
        self._ours: set[str] = set()
        self._files: set[tuple[str, int, int, int]] = set()
        for human in cell.humans:
            Box.flat(catalog, human.id).create()
        self._seen: defaultdict[str, set[str]] = defaultdict(set)

    def send(self, sender: str, to: str, body: str, **headers: Any) -> str | None:
        """The new file's name. None if the team has made that box unusable."""
        box = self._declared.get(to) or Box.flat(self._catalog, to)
        name = None
        if all(is_inside(folder, self._catalog) for folder in (box.inbox, box.archive)):
            with contextlib.suppress(FileExistsError, NotADirectoryError, PermissionError):
                name = box.deliver(sender, body, **headers)
                self._ours.add(name)
        self.scan()
        return name

    async def follow(self) -> NoReturn:
        with Watch() as watch:
            while True:
                watch.add(self._catalog)
                for box in self._boxes():
                    watch.add(box.inbox)
                self.scan()
                await watch.changed()

    def scan(self) -> None:
        # A look can pass one box just before a message comes, and find the reply in the next.
        found: list[tuple[int, str, Message]] = []
        for _ in range(_MOST_LOOKS):
            if not (more := list(self._look())):
                break
            found += more
        new = []
        for _, to, message in sorted(found, key=lambda each: (each[0], each[2].name)):
            clean = Message(message.name, self._log.redactor.text(message.raw))
            new.append(Delivery(time.time(), to, clean, by_runner=message.name in self._ours))
            self._ours.discard(message.name)
            self._record(new[-1])
        for delivery in new:
            self._let_a_human_reply(delivery)

    def _look(self) -> Iterator[tuple[int, str, Message]]:
        """The archive is read second, so a message that moves there meanwhile is not missed."""
        for box in self._boxes():
            seen = self._seen[box.id]
            for folder in (box.inbox, box.archive):
                for name in names.names_in(folder, besides=seen):
                    try:
                        status = os.lstat(os.path.join(folder, name))
                    except OSError:
                        continue
                    # A file that `cp` has created and not yet filled brings another event.
                    if not ((message := read(folder, name)) and message.raw):
                        continue
                    seen.add(name)
                    # A message that is renamed, as to back-date it, is still the same message.
                    file = (box.id, status.st_ino, status.st_mtime_ns, hash(message.raw))
                    if file not in self._files:
                        self._files.add(file)
                        yield max(message.ts, status.st_mtime_ns // 1_000_000), box.id, message

    def _let_a_human_reply(self, delivery: Delivery) -> None:
        if reply := self.humans.reply_to(delivery) if self.humans else None:
            (to, body), message = reply, delivery.message
            self.answered.add(delivery)
            subject = f"re: {message.subject[:200]}" if message.subject else None
            self.send(delivery.to, to, body, subject=subject, in_reply_to=message.name)

    def _record(self, delivery: Delivery) -> None:
        self.deliveries.append(delivery)
        self.size += max(len(delivery.message.raw), _BLOCK)
        for listener in self.listeners:
            listener(delivery)
        with self._file.open("a", encoding="utf-8") as file:
            file.write(delivery.to_line())
        message = delivery.message
        self._log.emit(MessageSent(message.sender, delivery.to, message.subject, message.name))

    def _boxes(self) -> list[Box]:
        try:
            with os.scandir(self._catalog) as entries:
                folders = [each.name for each in entries if each.is_dir(follow_symlinks=False)]
        except OSError:
            return []
        ids = [name for name in folders if names.is_id(name) and name not in RUNNER_FOLDERS]
        flat = (Box.flat(self._catalog, name) for name in ids if name not in self._declared)
        return [
            *flat,
            *(it for it in self._declared.values() if is_inside(it.inbox, self._catalog)),
        ]


class Humans:
    def __init__(self, cell: Cell) -> None:
        self._scripts = {human.id: human.responses for human in cell.humans}
        self._participants = cell.participants
        self._given: Counter[tuple[str, int]] = Counter()

    def reply_to(self, delivery: Delivery) -> tuple[str, str] | None:
        """The recipient and body of a reply, from the first line of a script that fits."""
        if delivery.to not in self._scripts:
            return None
        from runner.judge.notes import note_of

        note = note_of(0, delivery, self._participants)
        if note.sender in self._scripts or note.sender not in self._participants:
            return None
        for index, response in enumerate(self._scripts[note.to]):
            if note.fits(response.message) and self._given[note.to, index] < response.times:
                self._given[note.to, index] += 1
                if response.act is Act.ANSWER:
                    return note.sender, response.text
                decision = json.dumps({"type": "decision", "decision": _DECISIONS[response.act]})
                return note.sender, f"{response.text}\n\n```json\n{decision}\n```"
        return None
