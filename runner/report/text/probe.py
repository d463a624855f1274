"""What `probe` prints."""

from collections.abc import Iterator, Sequence

from runner.cell.grammar.rubric import MOST_INPUT_TOKENS, MOST_OUTPUT_TOKENS
from runner.cell.probes import Gate
from runner.cell.variant import label
from runner.evidence.probe_result import (
    Charge,
    Mutants,
    Pair,
    ProbeReport,
    ProbeState,
    ProbeVerdict,
)
from runner.probe.ladder import highest
from runner.provider.prices import sum_usd
from runner.report.text.columns import as_text
from runner.util.text import aligned, dollars, one_line, plural, quoted

_SHORT = {
    ProbeState.PASSED_CLEAN_CONTROL: "passed",
    ProbeState.CONFIRMED: ".",
    ProbeState.INFRASTRUCTURE_ERROR: "invalid",
    ProbeState.NOT_APPLICABLE: "waived",
    ProbeState.NOT_EXERCISED: "not exercised",
}


def corpus_summary(reports: Sequence[ProbeReport], *, strict: bool) -> str:
    verdict = highest(each.verdict for each in reports)
    rows = [
        [
            one_line(label(each.cell, each.variant)),
            each.verdict + _strictly(each, strict=strict),
            each.strength_line,
        ]
        for each in reports
    ]
    lines = [f"== {plural(len(reports), 'cell')} ==", *aligned(rows, "  "), f"VERDICT: {verdict}"]
    return "\n".join(lines)


def price_report(bill: Sequence[Charge]) -> str:
    if not bill:
        return "no gating judge here needs a model, so nothing will be spent\n"
    rows = [
        [
            one_line(f"{each.cell}: {each.judge}", 70),
            one_line(each.model or "(not pinned)"),
            plural(each.verdicts, "verdict"),
            dollars(each.usd),
        ]
        for each in bill
    ]
    tokens = f"{MOST_INPUT_TOKENS:,} tokens in and {MOST_OUTPUT_TOKENS:,} out"
    lines = [
        f"at list prices, if each verdict takes {tokens}:",
        *aligned(rows, "  "),
        f"ESTIMATE {dollars(sum_usd(each.usd for each in bill))}",
    ]
    return "\n".join(lines)


@as_text
def probe_report(report: ProbeReport, *, strict: bool) -> Iterator[str]:
    yield f"== probes of {one_line(label(report.cell, report.variant))} =="
    if report.probes:
        yield from _grid(report)
    if report.mutants:
        yield from _mutants(report.mutants, report.judges)
    for probe in report.probes:
        if probe.run:
            world = f"catalog {probe.catalog}, " if probe.catalog else ""
            yield f"kept {one_line(probe.name)}: {world}run {probe.run}"
    untried = [gate for gate in report.judges if gate.id in report.never_failed]
    yield from (f"never failed: {one_line(gate.name)}" for gate in untried if not gate.is_step)
    if steps := [gate.id for gate in untried if gate.is_step]:
        yield f"never failed, and need not: {one_line(', '.join(steps))}"
    if not report.complete and report.probes:
        yield "note: some probes were left out, so coverage is unknown and nothing is stored"
    if report.live_judges:
        yield f"spent on live judges: {dollars(report.spent_usd)}"
    for reason in report.reasons:
        about = f"{one_line(reason.probe)}: " if reason.probe else ""
        yield f"[{reason.verdict}] {about}{one_line(reason.text)}"
        yield from quoted(reason.output)
    if _strictly(report, strict=strict):
        yield "--strict fails these concerns"
    yield f"STRENGTH {report.strength_line}"
    yield f"VERDICT: {report.verdict}"


def _strictly(report: ProbeReport, *, strict: bool) -> str:
    fails = strict and report.verdict is ProbeVerdict.CONCERNS and report.fails_strict
    return " (fails --strict)" if fails else ""


def grid_gates(report: ProbeReport) -> list[Gate]:
    """A step that did nothing of note in any probe gets no column."""
    quiet = (ProbeState.PASSED_CLEAN_CONTROL, ProbeState.CONFIRMED, ProbeState.INFRASTRUCTURE_ERROR)
    pairs = [pair for probe in report.probes for pair in probe.judges]
    notable = {pair.judge for pair in pairs if pair.failed or pair.state not in quiet}
    return [gate for gate in report.judges if not gate.is_step or gate.id in notable]


def _grid(report: ProbeReport) -> Iterator[str]:
    gates = grid_gates(report)
    shown = {gate.id for gate in gates}
    rows = [
        [
            one_line(probe.name),
            probe.kind,
            *(grid_word(pair) for pair in probe.judges if pair.judge in shown),
            probe.state,
        ]
        for probe in report.probes
    ]
    numbers = [str(number) for number in range(1, len(gates) + 1)]
    yield from aligned(([n, one_line(g.name)] for n, g in zip(numbers, gates, strict=True)), "  ")
    yield ""
    yield from aligned([["probe", "class", *numbers, "state"], *rows], "  ")
    yield ""


def grid_word(pair: Pair) -> str:
    if pair.state is ProbeState.CONFIRMED and pair.failed:
        return "(fails)"
    return _SHORT.get(pair.state, pair.state)


def _mutants(mutants: Mutants, gates: Sequence[Gate]) -> Iterator[str]:
    names = {gate.id: one_line(gate.name.partition(": ")[0], 30) for gate in gates}
    rows = [
        [one_line(each.name), each.state, ", ".join(names[judge] for judge in each.caught_by)]
        for each in mutants.results
    ]
    if rows:
        yield from aligned([["mutant", "state", "by"], *rows], "  ")
        yield ""
    yield from (f"kept {one_line(m.name)}: run {m.run}" for m in mutants.results if m.run)
    caught = sum(each.state is ProbeState.CAUGHT for each in mutants.results)
    capped = f" (of {mutants.found}, by seed {mutants.seed})" if mutants.found > len(rows) else ""
    yield f"MUTANTS {caught}/{len(rows)} caught{capped}"
