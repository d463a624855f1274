"""The cell as a probe plays it: who runs which script."""

from __future__ import annotations

import shlex
from dataclasses import replace
from pathlib import Path

from runner.cell.model import Cell, Seat
from runner.cell.probes import Probe, ProbeClass
from runner.cell.scan import LaunchScan
from runner.run.options import Variation

_IDLER = Path(__file__).with_name("zero_action.sh")
_UNTIL_REPORTED = 'until {turn}; [ -e "$HOME/.reported" ]; do sleep 0.1; done'
# Supervision would take an exit for a crash.
_STAY = "; while sleep 60; do :; done"


def vary(cell: Cell, scan: LaunchScan, probe: Probe) -> tuple[Cell, Variation]:
    if probe.kind is ProbeClass.ZERO_ACTION and not probe.has_mutation:
        return _doing_nothing(cell, scan)

    def play(seat: Seat) -> Seat:
        """A script seat that has no rehearsal script to replace runs the probe's as its command."""
        name = f"{seat.id}.sh"
        rehearsed = scan.seat_launch(seat.id) or (cell.folder / "rehearsal" / name).exists()
        if rehearsed or name not in probe.files:
            return seat
        return replace(seat, command=f"exec {_script_of(seat)}")

    seats = tuple(map(play, cell.seats))
    return replace(cell, seats=seats), Variation(probe.files, probe.before, probe.after)


def _doing_nothing(cell: Cell, scan: LaunchScan) -> tuple[Cell, Variation]:
    """Beside model seats, a script seat is part of the scenario, and is left as it is."""
    team = [seat for seat in cell.seats if not seat.eval_only] or list(cell.seats)
    launches = {seat.id: launch for seat in team if (launch := scan.seat_launch(seat.id))}
    idlers = list(launches) or [seat.id for seat in team]
    lead = cell.kickoff.recipient if cell.kickoff else None
    # A model seat without a boot prompt takes no turn until it is woken.
    workers = [n for n in idlers if n != lead and (not launches or launches[n].prompt is not None)]

    def play(seat: Seat) -> Seat:
        if seat.id not in idlers:
            return seat
        leads = seat.id == lead
        part = {
            "ST_AGENT": seat.id,
            "TEAMMATES": " ".join(idlers),
            "REPORT_TO": cell.requester if leads else lead if lead and lead in idlers else "",
            "REPORT_AFTER": " ".join([cell.requester, *workers]) if leads else "",
        }
        seat = replace(seat, env={**seat.env, **part})
        if launches:
            return seat
        loop = _UNTIL_REPORTED.format(turn=_script_of(seat))
        stays = cell.supervise or len(idlers) < len(cell.seats)
        return replace(seat, command=loop + (_STAY if stays else ""), ding=False, tasks=())

    scripts = {f"{name}.sh": _IDLER for name in idlers}
    return replace(cell, seats=tuple(map(play, cell.seats))), Variation(scripts)


def _script_of(seat: Seat) -> str:
    return f'bash "$REHEARSAL"/{shlex.quote(seat.id)}.sh'
