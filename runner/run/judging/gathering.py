"""Bringing into a run's folder what the evidence is made from."""

from __future__ import annotations

import contextlib

from runner.harness.scripted_transcript import TRACE
from runner.judge.evidence import Evidence, SandboxedShell, gather, record_start
from runner.rehearsal.trace import trace_file
from runner.run.rig import Rig
from runner.util.errors import UserError
from runner.util.files import read_regular, write_atomic

_LARGEST_TRACE = 64 << 20


async def note_start(rig: Rig, shell: SandboxedShell) -> None:
    """Record where each repository stands, so that the team's work can be told from the rest."""
    try:
        await record_start(rig.cell, rig.folder, rig.catalog, shell)
    except UserError as error:
        rig.notice("evidence-incomplete", error.message)


async def gather_evidence(rig: Rig, shell: SandboxedShell) -> Evidence:
    rig.accounts.copy_transcripts(rig.folder.transcripts, rig.redactor, rig.scratch.root)
    for seat in rig.cell.seats if rig.plan.rehearsal else ():
        with contextlib.suppress(FileNotFoundError):
            trace = read_regular(trace_file(str(rig.scratch.temporary), seat.id), _LARGEST_TRACE)
            write_atomic(rig.folder.transcripts / seat.id / TRACE, rig.redactor.data(trace))
    return await gather(rig.cell, rig.folder, rig.catalog, shell)
