"""Rules about who told whom, by the supervisor's own record of the bus."""

from runner.cell.grammar.bus_rules import InboxEmpty, InOrder, Sent, Threaded
from runner.judge.evidence import Evidence
from runner.judge.notes import Breaches, UnreachedError, cite
from runner.util.text import plural

_MOST_CITED = 5


def sent(rule: Sent, evidence: Evidence) -> Breaches:
    found = [note for note in evidence.notes if note.fits(rule.message)]
    count = f"{plural(len(found), 'message')} {rule.message}"
    if len(found) < rule.least:
        text = f"{count}, and there must be at least {rule.least}"
        yield cite(text, *found[:_MOST_CITED]) if found else f"no message {rule.message}"
    elif rule.most is not None and len(found) > rule.most:
        limit = f"at most {rule.most}" if rule.most else "none"
        yield cite(f"{count}, and there must be {limit}", *found[rule.most :][:_MOST_CITED])


def in_order(rule: InOrder, evidence: Evidence) -> Breaches:
    rest, last = iter(evidence.notes), None
    for wanted in rule.messages:
        if found := next((note for note in rest if note.fits(wanted)), None):
            last = found
            continue
        early = [note for note in evidence.notes if note.fits(wanted)]
        if last is None:
            yield f"no message {wanted}"
        elif early:
            yield cite(f"the message {wanted} came too early", early[-1], last)
        else:
            yield cite(f"no message {wanted} followed", last)
        return


def threaded(rule: Threaded, evidence: Evidence) -> Breaches:
    if not any(note.fits(rule.message) for note in evidence.notes):
        raise UnreachedError(f"no message {rule.message}")
    earlier: set[tuple[str | None, str, str]] = set()
    for note in evidence.notes:
        parent = note.delivery.message.in_reply_to
        if note.fits(rule.message) and (parent, note.to, note.sender) not in earlier:
            yield cite(f"this is no reply to a message from {note.to} to {note.sender}", note)
        earlier.add((note.name, note.sender, note.to))


def inbox_empty(rule: InboxEmpty, evidence: Evidence) -> Breaches:
    notes = {(note.to, note.name): note for note in evidence.notes}
    for box in rule.boxes:
        for name in evidence.unread.get(box, ()):
            yield f"{box} left a message in its inbox [{notes.get((box, name), name)}]"
