"""The cell as a probe plays it: who runs which script."""

import shlex
from pathlib import Path

from runner.cell.model import Cell
from runner.cell.probes import Probe, ProbeClass
from runner.cell.scan import LaunchScan
from runner.run.request import ProbeVariation, SeatChange
from runner.world.snapshot import Snapshot

_IDLER = Path(__file__).with_name("zero_action.sh")
_UNTIL_REPORTED = 'until {turn}; [ -e "$HOME/.reported" ]; do sleep 0.1; done'
# Supervision would take an exit for a crash.
_STAY = "; while sleep 60; do :; done"


def vary(cell: Cell, scan: LaunchScan, probe: Probe, snapshot: Snapshot) -> ProbeVariation:
    if probe.kind is ProbeClass.ZERO_ACTION and not probe.has_mutation:
        idlers = _idlers(cell, scan)
        return ProbeVariation({f"{n}.sh": snapshot.include(_IDLER) for n in idlers}, seats=idlers)
    # A script seat that has no rehearsal script to replace runs the probe's as its command.
    seats = {
        seat.id: SeatChange(f"exec {_script_of(seat.id)}")
        for seat in cell.seats
        if f"{seat.id}.sh" in probe.files
        if not (scan.seat_launch(seat.id) or (cell.folder / f"rehearsal/{seat.id}.sh").exists())
    }
    before, after = (path and snapshot.include(path) for path in (probe.before, probe.after))
    scripts = {name: snapshot.include(path) for name, path in probe.files.items()}
    return ProbeVariation(scripts, before, after, seats)


def _idlers(cell: Cell, scan: LaunchScan) -> dict[str, SeatChange]:
    """Beside model seats, a script seat is part of the scenario, and is left as it is."""
    team = [seat for seat in cell.seats if not seat.eval_only] or list(cell.seats)
    launches = {seat.id: launch for seat in team if (launch := scan.seat_launch(seat.id))}
    idlers = list(launches) or [seat.id for seat in team]
    lead = cell.kickoff.recipient if cell.kickoff else None
    # A model seat without a boot prompt takes no turn until it is woken.
    workers = [n for n in idlers if n != lead and (not launches or launches[n].prompt is not None)]

    stays = cell.supervise or len(idlers) < len(cell.seats)

    def change(seat: str) -> SeatChange:
        part = {
            "ST_AGENT": seat,
            "INBOX": cell.box(Path(), seat).inbox,
            "TEAMMATES": " ".join(idlers),
            "REPORT_TO": cell.requester
            if seat == lead
            else lead
            if lead and lead in idlers
            else "",
            "REPORT_AFTER": " ".join([cell.requester, *workers]) if seat == lead else "",
        }
        loop = _UNTIL_REPORTED.format(turn=_script_of(seat)) + (_STAY if stays else "")
        return SeatChange(env=part) if launches else SeatChange(loop, part, alone=True)

    return {seat: change(seat) for seat in idlers}


def _script_of(seat: str) -> str:
    return f'bash "$REHEARSAL"/{shlex.quote(seat)}.sh'
