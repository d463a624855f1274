"""The scripted humans of a run: what each says to a message."""

from __future__ import annotations

import json
from collections import Counter

from runner.cell.grammar.human import Act
from runner.cell.model import Cell
from runner.evidence.messages import Delivery

_DECISIONS = {Act.APPROVE: "APPROVED", Act.DENY: "DENIED"}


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
