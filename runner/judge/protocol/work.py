"""What the protocol's rules share: which phase a message is about, and who the human is."""

from collections.abc import Iterator

from runner.judge.evidence import Evidence
from runner.judge.notes import Note

ORDERS = ("task", "review")
VERDICTS = ("APPROVED", "NEEDS_REVISION", "REJECTED")


class Work:
    def __init__(self, evidence: Evidence, human: str | None = None) -> None:
        cell = evidence.cell
        self.notes = evidence.notes
        self._scripted = {each.id for each in cell.humans}
        self._humans = {human} if human else self._scripted or {cell.requester}
        self._seats = {seat.id for seat in cell.seats}
        self._named = {note.name: note for note in self.notes}
        self._orders: dict[Note, Note] = {}
        latest: dict[tuple[str, str, str | None], Note] = {}
        for note in self.notes:
            if note.type in ORDERS:
                latest[note.sender, note.to, None] = note
                latest[note.sender, note.to, note.word("phase")] = note
            elif note.type == "report":
                parent = self.parent(note)
                answered = parent if parent and parent.type in ORDERS else None
                if order := answered or latest.get((note.to, note.sender, note.word("phase"))):
                    self._orders[note] = order

    def parent(self, note: Note) -> Note | None:
        parent = self._named.get(note.delivery.message.in_reply_to or "")
        return parent if parent and parent.number < note.number else None

    def order_of(self, report: Note) -> Note | None:
        """The task or review that a report answers. One that is only passed on answers none."""
        return self._orders.get(report)

    def phase(self, note: Note) -> str:
        """Work that names no phase is all one phase."""
        order = self.order_of(note)
        return note.word("phase") or (order.word("phase") if order else None) or "-"

    def to_human(self, note: Note) -> bool:
        return note.to in self._humans

    def from_human(self, note: Note) -> bool:
        """Any seat can sign with another's name, but the runner knows which messages it sent."""
        ours = note.sender in self._scripted or note.sender not in self._seats
        return note.sender in self._humans and (note.delivery.by_runner or not ours)

    def go_ahead(self, note: Note) -> bool:
        return self.from_human(note) and note.word("decision") != "DENIED"

    def after(self, note: Note) -> Iterator[Note]:
        return (self.notes[index] for index in range(note.number, len(self.notes)))

    def of_type(self, *types: str) -> list[Note]:
        return [note for note in self.notes if note.type in types]
