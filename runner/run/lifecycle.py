"""What surrounds any flow, however it ends: set-up, the guards, teardown and the receipt."""

from __future__ import annotations

import contextlib
import errno
import signal
import traceback
from collections.abc import Awaitable, Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NoReturn

import anyio

from runner.evidence.events import Observer
from runner.evidence.folder import RunFolder, new_run_id
from runner.evidence.receipt import Receipt
from runner.evidence.verdict import Reason
from runner.run.conclusion import conclude
from runner.run.guards import Guards, heed_interrupts
from runner.run.launch.broker import LaunchBroker
from runner.run.outcome import Fault
from runner.run.plan import Plan
from runner.run.rig import Rig
from runner.sandbox.confine import Isolation
from runner.sandbox.reaper import WATCHDOG_SIGNAL
from runner.util.aio import channel
from runner.util.aio.interrupts import Interrupts
from runner.util.errors import UserError
from runner.util.files import remove_tree
from runner.util.locks import lock_folder
from runner.world.scratch import Scratch
from runner.world.store import copy_world
from runner.world.toolbox import install_hooks, install_launchers, install_tools

_ROOM_FOR_A_RECEIPT = 256 << 10


@dataclass(frozen=True)
class Run:
    rig: Rig
    broker: LaunchBroker
    guards: Guards


Flow = Callable[[Run], Awaitable[None]]


class _StuckError(Exception):
    """The reaper's watchdog has fired."""


def execute(
    flow: Flow,
    plan: Plan,
    interrupts: Interrupts,
    observer: Observer | None = None,
    *,
    run_id: str | None = None,
    scratch_root: Path | None = None,
) -> Receipt:
    """Run `flow` in a fresh rig. `scratch_root` puts the catalog where a stored world stood."""
    folder = RunFolder(plan.runs / (run_id or new_run_id(plan.cell.name)))
    with _claimed(folder) as ballast:
        scratch = Scratch.claim(scratch_root) if scratch_root else Scratch.create()
        keep = False
        try:
            rig = Rig(plan, folder, scratch, observer)
            with contextlib.closing(rig.log):
                survivors = _drive(flow, rig, interrupts)
                ballast.unlink(missing_ok=True)
                receipt = conclude(rig, survivors)
                receipt.write(folder.receipt)
                keep = plan.options.keep
                rig.log.emit("finished", verdict=receipt.verdict, reason=receipt.reason)
        finally:
            with contextlib.suppress(OSError):
                scratch.release(keep=keep)
    return receipt


def store_world(rig: Rig) -> None:
    """Keep the catalog as it stands before the first judge."""
    rig.folder.write_origin(replace(rig.folder.origin(), step_exits=rig.outcome.step_exits))
    partial = rig.folder.world.with_name("world.partial")
    missed = copy_world(rig.catalog, partial)
    if missed:
        rig.notice("world-incomplete", f"the stored world lacks {', '.join(missed[:5])}")
    if partial.is_dir() and not partial.is_symlink():
        rig.redactor.tree(partial)
        partial.rename(rig.folder.world)


@contextlib.contextmanager
def _claimed(folder: RunFolder) -> Iterator[Path]:
    """Make and lock the run's folder, with room set aside for a receipt on a full disk."""
    ballast = folder.path / "ballast"
    try:
        folder.path.mkdir(parents=True)
        ballast.write_bytes(bytes(_ROOM_FOR_A_RECEIPT))
        if not (ignore := folder.path.parent / ".gitignore").exists():
            ignore.write_text("*\n", encoding="utf-8")
    except OSError as error:
        raise UserError(f"cannot write to {folder.path.parent}: {error.strerror}") from error
    lock = lock_folder(folder.path, wait=True)
    try:
        yield ballast
    except UserError:
        remove_tree(folder.path)
        raise
    finally:
        lock.release()


def _drive(flow: Flow, rig: Rig, interrupts: Interrupts) -> list[str]:
    """Run the flow and tear it down. Returns the processes that survived."""
    previous = signal.signal(WATCHDOG_SIGNAL, lambda *_: _stuck(rig))
    try:
        anyio.run(_attended, flow, rig, interrupts)
    except Exception as error:
        _explain(rig, error)
    finally:
        signal.signal(WATCHDOG_SIGNAL, signal.SIG_IGN)
        survivors = rig.reaper.close()
        signal.signal(WATCHDOG_SIGNAL, previous)
    # The CLIs write their last rows as they leave.
    rig.accounts.poll()
    rig.outcome.provider_errors += map(rig.redacted_failure, rig.accounts.new_errors())
    try:
        rig.accounts.copy_transcripts(rig.folder.transcripts, rig.redactor, rig.scratch.root)
        # A token that a seat refreshed was unknown while it was being recorded.
        if rig.learn_secrets():
            rig.redactor.tree(rig.folder.path)
        if rig.plan.options.keep:
            rig.redactor.tree(rig.catalog)
    except OSError as error:
        rig.notice("evidence-incomplete", f"not all evidence could be kept: {error}")
    return survivors


async def _attended(flow: Flow, rig: Rig, interrupts: Interrupts) -> None:
    plan, environment, socket = rig.plan, rig.environment, rig.scratch.rig / "broker.sock"
    rig.log.emit(
        "started",
        run_id=rig.folder.run_id,
        cell=rig.cell.name,
        mode=plan.options.mode,
        isolation=plan.isolation,
        timeout=rig.cell.timeout,
    )
    if plan.isolation is Isolation.NONE and rig.cell.seats:
        rig.notice("no-isolation", "no isolation: the team can read the judges")
    install_tools(environment.tools)
    install_launchers(environment.tools, socket)
    install_hooks(environment.hooks)
    if plan.rehearsal:
        plan.rehearsal.stage(rig.staged)
    broker = LaunchBroker(rig)
    run = Run(rig, broker, Guards(rig))
    with channel.listen(str(socket)) as listener:
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(heed_interrupts, rig, interrupts)
            tasks.start_soon(channel.serve, listener, broker.answer)
            tasks.start_soon(run.guards.patrol)
            await flow(run)
            tasks.cancel_scope.cancel()


def _stuck(rig: Rig) -> NoReturn:
    """What the supervisor made of the reaper's teardown, as it woke, is not the cause."""
    detail = f"the supervisor was stuck: the run was ended after {rig.plan.watchdog:.0f}s"
    rig.outcome.fault = Fault(Reason.WATCHDOG, detail)
    raise _StuckError


def _explain(rig: Rig, error: BaseException) -> None:
    cause = error
    while isinstance(cause, BaseExceptionGroup):
        cause = cause.exceptions[0]
    spent = len(rig.accounts) or any(seat.starts for seat in rig.outcome.seats)
    if isinstance(cause, UserError) and not (spent or rig.outcome.fault):
        raise cause from None
    if isinstance(cause, OSError) and cause.errno in (errno.ENOSPC, errno.EDQUOT):
        fault = Fault(Reason.DISK_FULL, f"the disk is full: {cause}")
    else:
        fault = Fault(Reason.RUNNER_ERROR, rig.redactor.text(f"{type(cause).__name__}: {cause}"))
        rig.log.emit("traceback", text="".join(traceback.format_exception(error)))
    rig.outcome.fault = rig.outcome.fault or fault
