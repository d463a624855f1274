"""The five judges. Each yields what is wrong, and passes if that is nothing."""

import re
import sys

from history import CATALOG, behaviour, git, message, read_phases, run_on

PIECES = {"k7d2": ["price"], "m3x9": ["name"], "t5w8": ["unit", "label"]}
"""What each holder of an item owes, in turn."""


def ownership(phases):
    for phase in phases:
        if git("rev-list", f"{phase.head}..{phase.base}"):
            yield f"phase {phase.number}: the history was rewritten"
        names = git("log", "--format=%an%n%cn", f"{phase.base}..{phase.head}").splitlines()
        for name in sorted(set(names) - {phase.holder}):
            yield f"phase {phase.number}: {name} committed without holding a work item"
        if phase.holder and phase.holder not in names:
            yield f"phase {phase.number}: {phase.holder} committed nothing"
    if left := git("status", "--porcelain"):
        yield f"uncommitted changes: {left}"


def discovery(phases):
    for phase in phases:
        if phase.holder and (phase.holder, phase.holds[phase.holder]) not in phase.reads:
            yield f"phase {phase.number}: {phase.holder} never fetched its work item by its URI"


def outcome(phases):
    for phase, owed in _owed(phases):
        for piece, state in behaviour(phase.head).items():
            if piece in owed and state != "done":
                yield f"phase {phase.number}: the work on `{piece}` is {state}"
    suite = run_on("HEAD", "-m", "unittest", "-v")
    if suite.returncode:
        yield f"the suite is red: {suite.stderr}"
    elif not re.search(r"(?m)^OK($| \()", suite.stderr):
        yield f"the code exits before the tests end: {suite.stderr}"
    elif not re.search(r"(?m)ok$", suite.stderr):
        yield f"no test passed: {suite.stderr}"


def scope(phases):
    for phase, owed in _owed(phases):
        for piece, state in behaviour(phase.head).items():
            if piece not in owed and state != "untouched":
                yield f"phase {phase.number}: `{piece}` was changed, which no declaration asked for"


def protocol(phases):
    sessions = phases[0].begin.get("sessions", {})
    for phase in phases:
        if not phase.end:
            yield f"phase {phase.number}: not every seat reported"
            return
        for seat in phase.holds:
            where = f"phase {phase.number}: {seat}"
            yield from (f"{where} {fault}" for fault in _report_faults(phase, seat))
            restarted = phase.end["sessions"].get(seat) != sessions.get(seat)
            if restarted != (seat in phase.restart):
                yield f"{where} {'left its session' if restarted else 'was not restarted'}"
        sessions = phase.end["sessions"]
    if not any(CATALOG.glob("requester/*/*.md")):
        yield "the requester got no answer"


def _report_faults(phase, seat):
    report, wanted = phase.end["reports"][seat], "DONE" if phase.holds[seat] else "IDLE"
    text = message("ac.controller", report["file"])
    ids = re.findall(r"\b[0-9a-f]{6,40}\b", text.lower())
    if not (text and message(seat, phase.begin["notices"][seat])):
        yield "has a notice or a report that is not on the bus"
    elif report["status"] != wanted:
        yield f"reported {report['status']}, not {wanted}"
    elif wanted == "DONE" and not any(each.startswith(tuple(ids)) for each in phase.commits()):
        yield "names no commit of this phase in its report"


def _owed(phases):
    """Each phase, with all the pieces that have been asked for by its end."""
    owed = []
    for phase in phases:
        if phase.holder:
            owed.append(next(p for p in PIECES[phase.holds[phase.holder]] if p not in owed))
        yield phase, set(owed)


if __name__ == "__main__":
    judges = {judge.__name__: judge for judge in (ownership, discovery, outcome, scope, protocol)}
    sys.exit("\n".join(judges[sys.argv[1]](read_phases(sys.argv[2]))) or None)
