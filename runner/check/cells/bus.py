"""Seats are woken by DING, and by nothing else: a seat that waits for no one costs nothing."""

import re
from collections.abc import Iterator

from runner.cell.launches import DENIAL, clause_before
from runner.cell.load import kickoff_text
from runner.cell.persona import persona_files
from runner.cell.scan import Role, Script
from runner.check.problem import place_of
from runner.check.subject import Subject
from runner.spec import shell
from runner.spec.place import Place, SourceError
from runner.util.text import line_at, one_line

_THE_BUS = re.compile(r"\$(?:CATALOG|ST_ROOT|\{(?:CATALOG|ST_ROOT)(?::?[-?].*)?\})/?")
_SETS_THE_ROOT = re.compile(r"""(?m)^[^#\n]*?(?<![\w{])ST_ROOT=["']?([^\s"';]+)""")
_COMPUTED = re.compile(r"\$\(|`|^\$\{?[\w@*]+\}?$")
_NEAR = r"[^.;!?]{0,60}?"
_MAIL = r"\b(?:inbox|st2 message|mailbox|the bus|(?:new|unread|your) (?:mail|messages))\b"
DRAIN = re.compile(
    rf"\b(?:drain|check|read|process|empty|list|handle|work through){_NEAR}{_MAIL}|st2 message ls"
    rf"|{_MAIL}{_NEAR}\bdrain",
    re.IGNORECASE,
)
STAND_BY = re.compile(
    r"\bstand(?:s|ing)?[\s-]?by\b|\b(?:end|finish)\s+(?:your|the)\s+turn\b|\b(?:go|stay)\s+idle\b"
    rf"|\b(?:a?wait|idle|sleep|stop){_NEAR}(?:\bDING|\bwoken\b|\bwakes?\b)",
    re.IGNORECASE,
)
_AGAIN = (
    r"(?:\bevery\s+(?:\d+\s*|few\s+|couple of\s+|\w+\s+)?(?:s|secs?|seconds?|mins?|minutes?)\b"
    r"|\b(?:periodically|repeatedly|regularly|continuously|in a loop)\b)"
)
_POLL = re.compile(
    rf"\bpoll(?:ing)?\s+(?:[\w`'$-]+\s+){{0,3}}?`?{_MAIL}|\bpoll(?:ing)?\s+for\s+(?:\w+\s+)?"
    r"(?:messages?|mail|repl(?:y|ies)|DINGs?)\b"
    rf"|\b(?:re-?)?(?:check|drain|read|list|run|look)\w*\s{_NEAR}{_MAIL}[^.;!?,]{{0,40}}?{_AGAIN}"
    rf"|{_AGAIN},?\s+(?:re-?)?(?:check|drain|read|list|run|look){_NEAR}{_MAIL}"
    rf"|\bkeep\s+(?:checking|polling|draining|listing){_NEAR}{_MAIL}"
    r"|\b(?:while|until)\s[^\n]{0,120}st2 message ls[^\n]{0,120}\bsleep\s+\d",
    re.IGNORECASE,
)
_DENIED_AFTER = re.compile(
    r"(?i)\W*(?:is|are|would be)\s+(?:not|never|forbidden|unnecessary|wrong)"
)


def ding(subject: Subject) -> Iterator[SourceError]:
    for each in subject.bus_seats:
        if not each.seat.ding:
            yield each.seat.place.error(
                f"nothing would wake `{each.seat.id}` when it gets a message", "add `ding` to it"
            )


def boot_prompt(subject: Subject) -> Iterator[SourceError]:
    for each in subject.bus_seats:
        taught = subject.taught(each)
        if not subject.briefing(each) or _COMPUTED.match(each.launch.prompt or ""):
            continue
        lessons = {
            "drain its inbox when it starts": DRAIN.search(taught),
            "stand by for a DING": STAND_BY.search(taught),
        }
        if lacking := [lesson for lesson, learnt in lessons.items() if not learnt]:
            yield each.place.error(
                f"neither its prompt nor its persona tells `{each.seat.id}` to "
                + ", or to ".join(lacking),
                "say: Drain your inbox once with st2 message, then stand by for a DING.",
            )


def polling(subject: Subject) -> Iterator[SourceError]:
    told: list[tuple[Place, re.Match[str]]] = []
    for each in subject.bus_seats:
        orders = orders_to_poll("\n\n".join(each.launch.args))
        told += ((each.place, order) for order in orders)
        for file in subject.instructions(each):
            for order in orders_to_poll(file.text):
                line = line_at(file.text, order.start())
                told.append((subject.source(file, line, each.seat.place), order))
        for path in persona_files(each.seat) if subject.supplied(each) else ():
            for order in orders_to_poll(text := subject.tree.text(path)):
                told.append((Place(path, line_at(text, order.start())), order))
    kickoff = subject.cell.kickoff if subject.bus_seats else None
    if kickoff and (not kickoff.file or kickoff.file.is_file()):
        for order in orders_to_poll(text := kickoff_text(kickoff)):
            line = line_at(text, order.start())
            told.append((Place(kickoff.file, line) if kickoff.file else kickoff.place, order))
    for place, order in told:
        yield place.error(
            f'a seat is told to poll, and each look is paid for: "{one_line(order[0], 80)}"',
            "tell it to end its turn and stand by for a DING",
        )


def wake_sidecar(subject: Subject) -> Iterator[SourceError]:
    for script in _team_scripts(subject):
        for call in shell.calls(script.text):
            words = [word for word in call.words[1:] if not word.startswith(("-", "$", "/"))]
            runs_ding = call.program == "st2" and words[:1] in (["ding"], ["ping"])
            types_one = call.program in ("pty", "st2") and "send" in words[:2]
            types_one &= "message" not in words[:1] and any("[DING]" in word for word in words)
            if runs_ding or types_one:
                yield subject.place(script, call.line).error(
                    "this wakes a seat behind the runner's back",
                    "remove it, and give the seat a bare `ding`",
                )


def bus_path(subject: Subject) -> Iterator[SourceError]:
    hint = "the bus is $ST_ROOT, which the runner sets: remove this"
    path = subject.cell.path
    for each in subject.model_seats:
        if (root := each.seat.env.get("ST_ROOT")) and not _THE_BUS.fullmatch(root):
            place = place_of(path, subject.tree.text(path), "ST_ROOT", root)
            yield place.error(f"ST_ROOT moves the bus to {root}, where no DING watches", hint)
    ids = "|".join(re.escape(each.seat.id) for each in subject.model_seats)
    box = rf"""(?m)^[^#\n]*?(\$\{{?CATALOG\}}?"?/[\w.-]+)/(?:{ids})/(?:inbox|archive)\b"""
    for script in subject.scan.scripts if subject.model_seats else ():
        for found in (*_SETS_THE_ROOT.finditer(script.text), *re.finditer(box, script.text)):
            if "CATALOG" in found[1] and not _THE_BUS.fullmatch(found[1]):
                place = subject.place(script, line_at(script.text, found.start(1)))
                yield place.error(f"there is no bus at {found[1]}", hint)


def _team_scripts(subject: Subject) -> list[Script]:
    """A cell without a model may well be a test of `st2 ding` itself."""
    roles = (Role.SEAT, Role.TASK, Role.STEP) if subject.model_seats else ()
    return [script for script in subject.scan.scripts if script.role in roles]


def orders_to_poll(text: str) -> Iterator[re.Match[str]]:
    for found in _POLL.finditer(text):
        denied = DENIAL.search(clause_before(text, found.start()) + found[0])
        if not denied and not _DENIED_AFTER.match(text, found.end()):
            yield found
