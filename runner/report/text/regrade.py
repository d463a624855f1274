"""A regrade's report: what changed, then the run's own report."""

from __future__ import annotations

from collections.abc import Iterator

from runner.cell.grammar.judges import Judge
from runner.evidence.folder import RunFolder
from runner.evidence.receipt import JudgeResult, Receipt
from runner.evidence.verdict import JudgeState
from runner.report.text.run import run_report
from runner.util.text import decode, one_line, printable


def regrade_report(
    earlier: Receipt, now: Receipt, folder: RunFolder, shown: Judge | None, *, world_edited: bool
) -> str:
    """`shown` is a judge whose whole output is wanted."""
    lines = [*(_output(folder, shown) if shown else ()), f"== regrade of {earlier.run_id} =="]
    lines += list(changes(earlier, now)) or ["  nothing changed"]
    for judge in now.judges:
        if judge.state is JudgeState.CARRIED:
            lines.append(f"  carried, not run again: {one_line(judge.name)}")
    if world_edited:
        lines.append("  note: the cell's world has changed since, and this grades the old one")
    return "\n".join([*lines, run_report(now, folder.path)])


def changes(earlier: Receipt, now: Receipt) -> Iterator[str]:
    before = {judge.id: judge for judge in earlier.judges}
    for judge in now.judges:
        old = before.pop(judge.id, None)
        if old is None or _word(old) != _word(judge):
            yield f"  {_word(old) if old else 'new'} → {_word(judge)}: {one_line(judge.name)}"
    yield from (f"  {_word(old)} → removed: {one_line(old.name)}" for old in before.values())
    if earlier.verdict is not now.verdict:
        yield f"  the verdict: {earlier.verdict} → {now.verdict}"


def _word(judge: JudgeResult) -> str:
    state = (judge.carried_state or judge.state).replace("_", " ")
    return f"{state} (signal)" if judge.signal else state


def _output(folder: RunFolder, judge: Judge) -> Iterator[str]:
    log = folder.judge_output / f"{judge.id}.log"
    text = decode(log.read_bytes()) if log.exists() else ""
    yield f"== output of {one_line(judge.name)} =="
    yield from (f"  | {line}".rstrip() for line in printable(text or "(none)").splitlines())
