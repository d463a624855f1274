"""Probing one cell: the clean control, each probe, the preflight checks and the report."""

import datetime
import shlex
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

from runner.cell.corpus import Corpus
from runner.cell.digests import digests
from runner.cell.model import Cell
from runner.cell.probe_files import read_declaration
from runner.cell.probes import CONTROL, Probe, Waiver
from runner.cell.scan import scan_cell
from runner.evidence.probe_result import (
    Cause,
    Mutants,
    Pair,
    ProbeReason,
    ProbeReport,
    ProbeResult,
    ProbeState,
)
from runner.evidence.verdict import Verdict
from runner.probe import ladder, states
from runner.probe.auto import judge_mutants
from runner.probe.likeness import exact, likeness
from runner.probe.orders import (
    CellRuns,
    Played,
    Progress,
    Settings,
    StoppedError,
    probe_request,
    replies,
)
from runner.probe.variation import vary
from runner.run.plan import make_plan
from runner.run.request import Order
from runner.util.errors import UserError, suggestion
from runner.util.files import remove_tree
from runner.world.build import build_world

_LEAST_TIME = 120.0
_TIMES_THE_CONTROL = 10
_SCRIPT_BROKE = (None, 126, 127)


class Probing:
    """Making one starts nothing, and raises a `UserError` for a cell that cannot be probed."""

    _runs: CellRuns

    def __init__(
        self, cell: Cell, corpus: Corpus, settings: Settings, today: datetime.date
    ) -> None:
        declared = read_declaration(cell)
        in_force = tuple(waiver for waiver in declared.waivers if waiver.expiry >= today)
        self.cell = cell
        self.declaration = replace(declared, waivers=in_force)
        self.probes = _chosen(declared.probes, settings.only, cell)
        self.scan = scan_cell(cell)
        self.stopped: StoppedError | None = None
        self._settings = settings
        self._gates = declared.gates
        self._digests = digests(cell)
        self._results: list[ProbeResult] = []
        self._preflight: list[ProbeReason] = []
        self._control: Played | None = None
        self._failing_control: frozenset[str] = frozenset()
        self._spent: float | None = 0.0
        # For its refusals. It is a free one, so that a price can be had without a login.
        order = Order.in_place(probe_request(cell, settings), cell, corpus)
        self._rehearsal = make_plan(order).rehearsal

    def pays_for(self, probe: Probe) -> set[str]:
        """The model judges that this probe runs: those whose answer can decide it."""
        live = self._settings.live_judges
        return {g.id for g in self._gates if live and g.needs_model and probe.concerns(g)}

    def run(self, runs: CellRuns, progress: Progress) -> ProbeReport:
        self._runs, mutants = runs, None
        built = self._build()
        try:
            self._probe_all(self.probes[:1], progress)
            if self._check_control():
                self._probe_all(self.probes[1:], progress)
            if self._control and runs.settings.auto and not self._failing_control:
                control = self._control.folder
                start = control.start if self.cell.seats else runs.folder / "fixture"
                mutants = judge_mutants(runs, self.cell, control, start, self._gates, progress)
        except StoppedError as error:
            self.stopped = error
            self._preflight.append(ladder.reason(Cause.STOPPED, str(error)))
        except UserError as error:
            if not self._results:
                raise
            # What has run may have been paid for, so it is still reported.
            text = "the probing could not go on"
            self._preflight.append(ladder.reason(Cause.STOPPED, text, output=str(error)))
        if differing := sorted({name for name, _ in built.items() ^ self._build().items()}):
            self._fail_preflight(f"two builds of the world differ, in {', '.join(differing[:5])}")
        self._spent = runs.spent
        return self.report(mutants)

    def _probe_all(self, probes: Sequence[Probe], progress: Progress) -> None:
        """In their order, however many run at once. What has run is kept if one of them raises."""

        def attempt(probe: Probe) -> ProbeResult | None:
            if failures:
                return None
            try:
                progress(probe.name, (result := self._probe(probe)).state)
            except (StoppedError, UserError) as error:
                failures.append(error)
                return None
            return result

        failures: list[Exception] = []
        with ThreadPoolExecutor(self._settings.jobs.count) as threads:
            self._results += filter(None, threads.map(attempt, probes))
        if failures:
            raise failures[0]

    def _build(self) -> dict[str, str]:
        folder = self._runs.folder / "fixture"
        remove_tree(folder)
        folder.mkdir()
        build_world(self.cell, folder)
        return exact(folder)

    def _probe(self, probe: Probe) -> ProbeResult:
        paid = self.pays_for(probe)
        wanted = self._settings.trials if paid else 1
        trials: list[tuple[Pair, ...]] = []
        invalid = 0
        while True:
            played, trial = self._trial(probe)
            trials.append(states.pairs_of(probe, self._gates, trial))
            invalid += states.is_invalid(trials[-1])
            # Only a model's or a provider's failure can pass.
            may_pass = bool(paid) and played.folder.world.is_dir()
            if len(trials) - invalid >= wanted or invalid > states.MOST_INVALID_ATTEMPTS * may_pass:
                break
        pairs = tuple(
            pair if pair.judge in paid else replace(pair, votes=None)
            for pair in map(states.over_trials, zip(*trials, strict=True))
        )
        return ProbeResult(
            name=probe.name,
            kind=probe.kind,
            state=states.probe_state(probe, pairs),
            severity=probe.severity,
            judges=pairs,
            disciplines=probe.disciplines,
            catalog=played.receipt.catalog,
            run=str(played.folder.path) if played.folder.path.parent == self._runs.kept else None,
        )

    def _trial(self, probe: Probe) -> tuple[Played, states.Trial]:
        runs, paid, is_control = self._runs, self.pays_for(probe), probe.name == CONTROL
        variation = replace(
            vary(self.cell, self.scan, probe, runs.snapshot),
            judges=tuple(g.id for g in self._gates if g.id in paid or not g.needs_model),
            keep_start=is_control and runs.settings.auto and bool(self.cell.seats),
        )
        timeout = self.cell.timeout
        if self._control:
            # A wrong team may never finish, and a cell's own limit is meant for models.
            enough = max(_LEAST_TIME, _TIMES_THE_CONTROL * self._control.receipt.duration_seconds)
            timeout = min(timeout, enough)
        played = runs.play(variation, timeout, live=bool(paid))
        receipt = played.receipt
        trial = states.Trial(
            replies(probe, self._gates, played), failing_control=self._failing_control
        )
        if receipt.verdict is Verdict.INVALID:
            fault = f"the run was INVALID ({receipt.reason})"
            trial = replace(trial, fault=fault, fault_output=receipt.detail)
        elif is_control:
            self._control = played
        else:
            trial = self._examined(probe, played, trial)
        if not is_control:
            runs.discard(played)
        return played, trial

    def _examined(self, probe: Probe, played: Played, trial: states.Trial) -> states.Trial:
        """Add what the witness, the waivers' conditions and a look at the world have to say."""
        waivers = [waiver for waiver in self.declaration.waivers if waiver.probe == probe.name]
        scripts = {w: self._condition(w) for w in waivers if w.condition}
        witness = [probe.witness] if probe.witness else []
        codes = self._runs.examine(played.folder, [*scripts.values(), *witness])
        holds = {waiver: code == 0 for waiver, code in zip(scripts, codes, strict=False)}
        waived = {
            gate.id: any(holds.get(waiver, True) for waiver in covering)
            for gate in self._gates
            if (covering := [waiver for waiver in waivers if waiver.covers(probe, gate)])
        }
        trial = replace(trial, witnessed=codes[-1] == 0 if witness else None, waived=waived)
        if trial.witnessed is False:
            how = "could not be run" if codes[-1] in _SCRIPT_BROKE else "does not find the defect"
            self._fail_preflight(f"the witness {how}", probe.name)
        if probe.has_mutation and not trial.witnessed and self._same_as_control(played, trial):
            return replace(trial, fault="the mutation changed nothing")
        return trial

    def _condition(self, waiver: Waiver) -> Path:
        script = self._runs.folder / f"condition-{self.declaration.waivers.index(waiver)}.sh"
        folder = shlex.quote(str(self.cell.folder))
        script.write_text(f"export SPEC_DIR={folder}\n{waiver.condition}\n", encoding="utf-8")
        return script

    def _same_as_control(self, played: Played, trial: states.Trial) -> bool:
        """A judge that answers otherwise has seen a change, perhaps one that no file shows."""
        assert self._control is not None
        for judge, reply in trial.replies.items():
            if (reply.answer is states.Answer.PASSED) == (judge in self._failing_control):
                return False
        return likeness(played.folder, self.cell) == likeness(self._control.folder, self.cell)

    def _check_control(self) -> bool:
        """Whether the other probes are worth running."""
        result = self._results[0]
        fine = (ProbeState.PASSED_CLEAN_CONTROL, ProbeState.NOT_EXERCISED)
        self._failing_control = frozenset(p.judge for p in result.judges if p.state not in fine)
        modelled = any(self.scan.seat_launch(seat.id) for seat in self.cell.seats)
        unscripted = modelled and not (self._rehearsal and self._rehearsal.has_scripts)
        if self._failing_control:
            why = ": the cell has no rehearsal/ scripts" if unscripted else ""
            self._fail_preflight(f"the clean control does not pass{why}", CONTROL)
        if self._control is None or (self._failing_control and unscripted):
            return False
        witnesses = {probe.name: probe.witness for probe in self.probes if probe.witness}
        codes = self._runs.examine(self._control.folder, list(witnesses.values()))
        for name, code in zip(witnesses, codes, strict=True):
            if code == 0:
                self._fail_preflight("the witness finds the defect in the clean control too", name)
        return True

    def _fail_preflight(self, text: str, probe: str | None = None) -> None:
        if (reason := ladder.reason(Cause.PREFLIGHT, text, probe)) not in self._preflight:
            self._preflight.append(reason)

    def report(self, mutants: Mutants | None = None) -> ProbeReport:
        declaration, results, settings = self.declaration, self._results, self._settings
        order: dict[str | None, int] = {it.name: at for at, it in enumerate(self.probes)}
        all_ran = len(results) == len(declaration.probes)
        reasons = [
            *sorted(self._preflight, key=lambda reason: order.get(reason.probe, len(order))),
            *(each for result in results for each in ladder.probe_reasons(declaration, result)),
            *(ladder.coverage_reasons(declaration, results) if all_ran else ()),
            *(() if settings.live_judges else ladder.scripted_reasons(self._gates)),
            *(ladder.mutant_reasons(self._gates, mutants) if mutants else ()),
        ]
        stopped = any(reason.cause is Cause.STOPPED for reason in reasons)
        untried = ladder.never_failed(self._gates, results) if all_ran else []
        expiry = min((waiver.expiry for waiver in declaration.waivers), default=None)
        return ProbeReport(
            cell=self.cell.name,
            variant=self.cell.variant,
            verdict=ladder.highest(reason.verdict for reason in reasons),
            reasons=ladder.ranked(reasons),
            strength=ladder.strength(results),
            judges=self._gates,
            probes=tuple(results),
            never_failed=tuple(gate.id for gate in untried),
            mutants=mutants,
            complete=len(self.probes) == len(declaration.probes) and not stopped,
            live_judges=bool(self.pays_for(self.probes[0])),
            spent_usd=self._spent,
            waived_until=expiry.isoformat() if expiry else None,
            digests=self._digests,
        )


def _chosen(probes: Sequence[Probe], only: Sequence[str], cell: Cell) -> list[Probe]:
    names = [probe.name for probe in probes]
    for name in only:
        if name not in names:
            raise UserError(f"{cell.label} has no probe `{name}`", suggestion(name, names))
    return [probe for probe in probes if not only or probe.name in (CONTROL, *only)]
