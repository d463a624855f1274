"""The order of the work: waves, and the review of each phase."""

from runner.cell.grammar.protocol_rules import Review, Waves
from runner.judge.evidence import Evidence
from runner.judge.notes import Breaches, Note, UnreachedError, cite, word
from runner.judge.ownership import changes_by
from runner.judge.protocol.work import VERDICTS, Work

FINAL = "final"

_ENDINGS = ("COMPLETE", "FAILED", "ABSTAIN", "REPLAN_REQUIRED")


def waves(rule: Waves, evidence: Evidence) -> Breaches:
    work = Work(evidence)
    if not work.of_type("task"):
        raise UnreachedError("no task was delegated")
    planned: dict[str | None, tuple[Note, str | None, str | None]] = {}
    running: dict[str, Note] = {}
    highest: Note | None = None
    for note in work.notes:
        phase, order = work.phase(note), work.order_of(note)
        if note.type == "plan":
            planned, highest = {}, None
            for each in (each if isinstance(each, dict) else {} for each in note.items("phases")):
                name, executor = word(each.get("phase")), word(each.get("executor"))
                planned[name] = note, executor, word(each.get("wave"))
                if not executor:
                    yield cite(f"phase {name or '-'} of the plan names no executor", note)
        elif order and order.type == "task" and note.status in _ENDINGS:
            running.pop(phase, None)
        elif note.type == "task" and type(note.payload.get("wave")) is not int:
            yield cite("this task names no wave", note)
        elif note.type == "task":
            running[phase] = note
            yield from _against_plan(note, *planned[phase]) if phase in planned else ()
            yield from _out_of_turn(rule, note, highest, list(running.values()))
            highest = max(highest or note, note, key=_wave)


def review(rule: Review, evidence: Evidence) -> Breaches:
    work = Work(evidence, rule.human)
    executors: dict[str, set[str]] = {}
    unreviewed: dict[str, Note] = {}
    verdicts: list[Note] = []
    reached = False
    for note in work.notes:
        phase, order = work.phase(note), work.order_of(note)
        optional = order and order.type == "review" and order.payload.get("optional") is True
        if note.type == "task":
            executors.setdefault(phase, set()).add(note.to)
            mine = (v for v in verdicts if v.sender == note.to and work.phase(v) in (phase, FINAL))
            if verdict := next(mine, None):
                yield cite(f"the reviewer {note.to} was given the fix", verdict, note)
        elif note.status == "COMPLETE" and order and order.type == "task":
            unreviewed[phase], reached = note, True
        elif note.status in VERDICTS and note.sender in executors.get(phase, ()):
            yield cite(f"{note.sender} reviewed its own work", note)
        elif note.status in VERDICTS or (note.status == "ABSTAIN" and optional):
            unreviewed.pop(phase, None)
            verdicts.append(note)
    if not (reached or verdicts):
        raise UnreachedError("no phase was completed")
    for phase, report in unreviewed.items():
        yield cite(f"phase {phase} was not reviewed", report)
    for reviewer in sorted({each.sender for each in verdicts}.difference(*executors.values())):
        for change in changes_by(evidence, reviewer):
            yield f"the reviewer {reviewer} made a change [{change}]"
    yield from _past_a_block(rule, work, set(verdicts))


def _wave(task: Note) -> int:
    return int(task.payload["wave"])


def _against_plan(task: Note, plan: Note, executor: str | None, wave: str | None) -> Breaches:
    if executor not in (None, task.to):
        yield cite(f"the plan gives this phase to {executor}", plan, task)
    if wave not in (None, task.word("wave")):
        yield cite(f"the plan puts this phase in wave {wave}", plan, task)


def _out_of_turn(rule: Waves, task: Note, highest: Note | None, running: list[Note]) -> Breaches:
    if highest and _wave(task) < _wave(highest):
        yield cite(f"wave {_wave(task)} came after wave {_wave(highest)}", highest, task)
    if earlier := next((each for each in running if _wave(each) < _wave(task)), None):
        yield cite(f"wave {_wave(task)} began before wave {_wave(earlier)} ended", earlier, task)
    if len(running) > rule.parallel:
        yield cite(f"{len(running)} phases ran at once, and the limit is {rule.parallel}", task)


def _past_a_block(rule: Review, work: Work, verdicts: set[Note]) -> Breaches:
    """Only the human can lift a block."""
    verified: dict[str | None, Note] = {}
    block: tuple[str, tuple[Note, ...]] | None = None
    final_rejections = 0
    for note in work.notes:
        if note in verdicts:
            if work.phase(note) == FINAL and note.status in ("NEEDS_REVISION", "REJECTED"):
                final_rejections += 1
                if final_rejections > rule.fix_cycles:
                    block = f"the final review allows {rule.fix_cycles} fix cycle(s)", (note,)
            for item in map(word, note.items("failing")):
                if item in verified:
                    block = f"`{item}` was verified and failed again", (verified.pop(item), note)
            verified |= dict.fromkeys(map(word, note.items("verified")), note)
        elif work.go_ahead(note):
            block = None
        elif block and note.type == "task":
            yield cite(f"{block[0]}, and the work went on", *block[1], note)
