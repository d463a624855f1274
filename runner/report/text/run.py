"""A receipt as the report that `eval` prints. The judge and score lines are st2's."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from runner.cell.grammar.judges import Judge
from runner.cell.variant import BASE
from runner.evidence.folder import RunFolder
from runner.evidence.ledger.row import Row
from runner.evidence.ledger.statistics import Rates, rates
from runner.evidence.receipt import JudgeResult, Receipt, RehearsalReport
from runner.evidence.usage import Tokens
from runner.evidence.verdict import EndedBy, JudgeState, Mode, Verdict
from runner.report.text.columns import as_text
from runner.schedule.arms import is_below
from runner.util.text import decode, dollars, one_line, plural, printable, quoted

_TIMED_OUT = (
    "(note: the team did not send a confirmation within max-timeout — judged the final state)"
)
_PLAYERS = {Mode.STAND_IN: "stand-ins", Mode.REAL_CLI: "the real CLIs and a scripted server"}


def tally(receipt: Receipt) -> tuple[int, int, int]:
    """Of the gating judges: how many passed, how many failed, and how many there are."""
    gating = receipt.gating
    passed = sum(judge.passed for judge in gating)
    failed = sum(not judge.passed and judge.state is not JudgeState.NOT_RUN for judge in gating)
    return passed, failed, len(gating)


def judge_word(judge: JudgeResult) -> str:
    not_run = judge.state is JudgeState.NOT_RUN
    return "SKIP" if not_run else "SIGNAL" if judge.signal else "PASS" if judge.passed else "FAIL"


def rig_states(report: RehearsalReport) -> str:
    parts = {"steps": report.steps, "boot": report.boot, "DING": report.ding}
    states = [f"{name} {'ok' if ok else 'FAILED'}" for name, ok in parts.items() if ok is not None]
    return ", ".join([*states, "every judge ran" if report.judges else "NOT every judge ran"])


def judge_lines(judge: JudgeResult) -> Iterator[str]:
    yield f"  [{judge_word(judge)}] {one_line(judge.name)}  ({one_line(judge.detail)})"
    yield from (f"      CRITICAL: {one_line(text)}" for text in judge.critical_failures)
    if grade := judge.grade:
        scores = ", ".join(f"{each.dimension} {each.score}/{each.maximum}" for each in grade.scores)
        yield f"      {grade.label}: {one_line(scores)}"
    if not judge.passed:
        yield from quoted(judge.output_tail)


@as_text
def run_report(receipt: Receipt, folder: Path | None = None) -> Iterator[str]:
    if receipt.catalog:
        yield f"catalog preserved (--keep): {receipt.catalog}"
    if receipt.ended_by is EndedBy.TIMEOUT and receipt.seats:
        yield _TIMED_OUT
    yield ""
    yield "== judges =="
    for judge in receipt.judges:
        yield from judge_lines(judge)
    yield ""
    if receipt.verdict is Verdict.INVALID:
        yield f"INVALID ({receipt.reason}): {one_line(receipt.detail)}"
        if receipt.last_screen:
            yield f"the last screen of {receipt.seat}:"
            yield from quoted(receipt.last_screen.strip("\n"))
    yield from (f"note: {one_line(notice.text)}" for notice in receipt.notices)
    yield from (f"note: a person typed into {seat.id}" for seat in receipt.seats if seat.typed_into)
    if receipt.survivors:
        yield f"cleanup failed; still running: {one_line(', '.join(receipt.survivors))}"
    if receipt.rehearsal:
        yield from _rehearsal(receipt, receipt.rehearsal)
    if receipt.usage.calls:
        yield from _usage(receipt)
    for each in receipt.plan_use:
        period = f"{each.window_minutes / 60:g}-hour"
        resets = f", resets at {each.resets_at}" if each.resets_at else ""
        yield f"plan: {each.provider}'s {period} window is {each.used_percent:g}% used{resets}"
    if receipt.variant != BASE:
        skipped = f", which skips {'; '.join(receipt.skipped_judges)}" * bool(
            receipt.skipped_judges
        )
        yield one_line(f"variant: {receipt.variant}{skipped}")
    if folder:
        yield f"run: {folder}"
    yield "SCORE: {} PASS / {} FAIL / {} gating judges".format(*tally(receipt))
    yield f"VERDICT: {receipt.verdict}"


def _rehearsal(receipt: Receipt, report: RehearsalReport) -> Iterator[str]:
    yield f"rehearsal with {_PLAYERS[receipt.mode]}: free, and no evidence about any model"
    if not report.has_scripts and any(seat.harness for seat in receipt.seats):
        yield "this cell has no rehearsal/ scripts, so its model seats did no work"
    yield f"rig: {rig_states(report)}"


def _usage(receipt: Receipt) -> Iterator[str]:
    scripted = "" if receipt.mode is Mode.LIVE else " (scripted, not spent)"
    yield f"usage{scripted}: {_tokens(receipt.usage)}"
    for seat in receipt.usage.seats:
        yield f"  {one_line(seat.owner)} ({one_line(', '.join(seat.models))}): {_tokens(seat)}"


def _tokens(used: Tokens) -> str:
    given = used.input_tokens + used.cache_creation_input_tokens + used.cache_read_input_tokens
    return (
        f"{plural(used.calls, 'call')}, {given:,} tokens in "
        f"({used.cache_read_input_tokens:,} cached), "
        f"{used.output_tokens:,} out, "
        f"{'unmetered' if used.unmetered_calls else dollars(used.api_equivalent_usd)}"
        f"{' (in part an estimate)' if used.estimated_usd else ''}"
    )


def rate_lines(rates: Rates) -> Iterator[str]:
    invalid = f"; {rates.invalid} INVALID, not counted" if rates.invalid else ""
    yield f"pass rate {rates}{invalid}"
    sizes = [k for k in rates.pass_at_k if k in (1, 2, 3, 5, 10, rates.counted)]
    if sizes:
        yield "  ".join(f"pass@{k} {rates.pass_at_k[k]:.0%}" for k in sizes)
        yield "  ".join(f"pass^{k} {rates.pass_hat_k[k]:.0%}" for k in sizes)
    for judge in rates.flaky_judges:
        yield f"flaky judge: {one_line(judge.name)} (passed {judge.passed} of {rates.counted})"


def threshold_lines(arms: Mapping[str, Sequence[Row]], least: float | None) -> Iterator[str]:
    """How each arm stands against `--min-pass-rate`."""
    for name, rows in arms.items() if least is not None else ():
        found, whose = rates(rows), f" of {one_line(name)}" if len(arms) > 1 else ""
        if least is not None and found.pass_rate is not None:
            verb = "is below" if is_below(found.pass_rate, least) else "meets"
            rate = f"{found.passed}/{found.counted} = {100 * found.pass_rate:.4g}%"
            yield f"The pass rate{whose}, {rate}, {verb} --min-pass-rate {100 * least:g}%."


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
