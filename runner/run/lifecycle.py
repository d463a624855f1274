"""What surrounds any flow, however it ends: set-up, the guards, teardown and the receipt."""

import contextlib
import errno
import os
import signal
import traceback
from collections.abc import Awaitable, Callable, Iterator
from pathlib import Path
from shutil import which
from typing import NoReturn

import anyio

from runner.cell.strangers import PLAINLY_AGENTS, strangers
from runner.cell.varying import foreign_models, left_alone
from runner.evidence.events import Aborted, Observer, RunFinished, RunnerCrashed, RunStarted
from runner.evidence.folder import Origin, RunFolder, new_run_id
from runner.evidence.receipt import Receipt
from runner.evidence.verdict import Hermetic, Reason
from runner.run.conclusion import conclude
from runner.run.context import RunContext
from runner.run.heldout import remember
from runner.run.launch.logins import Logins
from runner.run.plan import Plan, what_hermetic_lacks
from runner.sandbox.confine import Isolation
from runner.sandbox.reaper import WATCHDOG_SIGNAL
from runner.util.aio import channel
from runner.util.aio.interrupts import Interrupts
from runner.util.errors import UserError
from runner.util.files import keep_out_of_git, remove_tree
from runner.util.locks import lock_folder
from runner.world.scratch import Scratch
from runner.world.toolbox import install_hooks, install_launchers, install_refusals, install_tools

Flow = Callable[[RunContext], Awaitable[None]]

_ROOM_FOR_A_RECEIPT = 256 << 10


class _StuckError(Exception):
    """The reaper's watchdog has fired."""


def execute(
    flow: Flow,
    plan: Plan,
    interrupts: Interrupts,
    observer: Observer | None = None,
    scratch_root: Path | None = None,
) -> Receipt:
    """Make this process the worker of one run: it needs the main thread, and no running event loop.

    `scratch_root` puts the catalog where a stored world stood. If this machine proves unable to run
    the cell before anything is spent, a `UserError` is raised and nothing is left.
    """
    logins = Logins(plan)
    folder = RunFolder(plan.workplace.runs / (plan.request.run_id or new_run_id(plan.cell.name)))
    with _claimed(folder) as reserved_space:
        scratch, keep = Scratch.claim(scratch_root) if scratch_root else Scratch.create(), False
        try:
            cell_file = plan.snapshot.origin(plan.cell.path)
            folder.write_origin(Origin(str(scratch.catalog), str(cell_file), os.getpid()))
            (scratch.root / "run").symlink_to(folder.path)  # How `cellrun ps` finds it.
            remember(plan, scratch)
            run = RunContext(plan, logins, folder, scratch, observer)
            with contextlib.closing(run.log):
                survivors = _drive(flow, run, interrupts)
                reserved_space.unlink(missing_ok=True)
                receipt = conclude(run, survivors)
                receipt.write(folder.receipt)
                keep = plan.request.keep
                run.log.emit(RunFinished(receipt.verdict, receipt.reason))
        finally:
            with contextlib.suppress(OSError):
                scratch.release(keep=keep)
    return receipt


@contextlib.contextmanager
def _claimed(folder: RunFolder) -> Iterator[Path]:
    """Make and lock the run's folder, with space set aside for a receipt on a full disk."""
    reserved_space = folder.path / "reserved"
    try:
        folder.path.mkdir(parents=True)
        reserved_space.write_bytes(bytes(_ROOM_FOR_A_RECEIPT))
        keep_out_of_git(folder.path.parent)
    except OSError as error:
        raise UserError(f"cannot write to {folder.path.parent}: {error.strerror}") from error
    with lock_folder(folder.path):
        try:
            yield reserved_space
        except UserError:
            remove_tree(folder.path)
            raise


def _drive(flow: Flow, run: RunContext, interrupts: Interrupts) -> list[str]:
    """Run the flow and tear it down. Returns the processes that survived."""
    previous = signal.signal(WATCHDOG_SIGNAL, lambda *_: _stuck(run))
    try:
        anyio.run(_attended, flow, run, interrupts)
    except Exception as error:
        _explain(run, error)
    finally:
        signal.signal(WATCHDOG_SIGNAL, signal.SIG_IGN)
        survivors = run.reaper.close()
        run.setups.release()
        signal.signal(WATCHDOG_SIGNAL, previous)
    run.accounts.close()
    run.accounts.poll()
    run.servers.close()
    for _, notice in run.accounts.new_incidents():
        run.log.notice(notice.kind, notice.text, notice.owner)
    try:
        run.accounts.copy_transcripts(run.folder.transcripts, run.scratch.root)
        # A token that the operator refreshed meanwhile was unknown while it was being recorded.
        if run.logins.refresh():
            run.log.redactor.tree(run.folder.path)
        if run.plan.request.keep:
            run.log.redactor.tree(run.scratch.catalog)
    except OSError as error:
        run.log.notice("evidence-incomplete", f"not all evidence could be kept: {error}")
    return survivors


async def _attended(flow: Flow, run: RunContext, interrupts: Interrupts) -> None:
    plan, cell, environment = run.plan, run.plan.cell, run.environment
    run.log.emit(
        RunStarted(
            run.folder.run_id,
            cell.name,
            plan.request.mode,
            plan.isolation,
            cell.timeout,
            os.getpid(),
            plan.workplace.worker,
        )
    )
    if plan.isolation is Isolation.NONE and cell.seats:
        run.log.notice("no-isolation", "no isolation: the team can read the judges")
    for text in dict.fromkeys(left_alone(cell, plan.scan)):
        run.log.notice("not-varied", text)
    for text in foreign_models(cell, plan.scan):
        run.log.notice("foreign-model", text)
    for stranger in strangers(cell, plan.scan):
        run.log.notice("undeclared-cli", f"{stranger.message}, so its cost is not counted")
    if names := ", ".join(sorted(environment.withheld)):
        run.log.notice("key-withheld", f"a rehearsal passes on no provider's key: {names} is unset")
    if plan.hermetic is Hermetic.PARTIAL:
        run.log.notice(
            "hermetic-in-part", f"hermetic only in part: {what_hermetic_lacks(plan.isolation)}"
        )
    install_tools(environment.tools)
    if plan.rehearsal:
        path = environment.common["PATH"]
        why = "a rehearsal does not start {}; declare it as a harness in cellrun.kdl"
        present = [it for it in PLAINLY_AGENTS if which(it, path=path)]
        install_refusals(environment.tools, present, why)
    socket = run.scratch.supplied / "broker.sock"
    install_launchers(environment.tools, socket, cell.harnesses)
    install_hooks(environment.hooks, (found.launch.cli for found in plan.scan.launches))
    if plan.rehearsal:
        plan.rehearsal.stage(run.scratch.rehearsal)
    with channel.listen(str(socket)) as listener:
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(run.guards.heed, interrupts)
            tasks.start_soon(channel.serve, listener, run.broker.answer)
            tasks.start_soon(run.guards.patrol)
            tasks.start_soon(run.guards.follow_allowance)
            await run.open_network(tasks)
            await flow(run)
            tasks.cancel_scope.cancel()


def _stuck(run: RunContext) -> NoReturn:
    """This fault replaces any other, which the reaper's teardown will have caused."""
    detail = f"the supervisor was stuck: the run was ended after {run.plan.watchdog:.0f}s"
    run.faults.first = Aborted(Reason.WATCHDOG, detail)
    raise _StuckError


def _explain(run: RunContext, error: BaseException) -> None:
    cause = error
    while isinstance(cause, BaseExceptionGroup):
        cause = cause.exceptions[0]
    spent = len(run.accounts) or any(seat.starts for seat in run.outcome.seats)
    if isinstance(cause, UserError) and not (spent or run.faults.first):
        raise cause from None
    if isinstance(cause, OSError) and cause.errno in (errno.ENOSPC, errno.EDQUOT):
        fault = Aborted(Reason.DISK_FULL, f"the disk is full: {cause}")
    else:
        detail = run.log.redactor.text(f"{type(cause).__name__}: {cause}")
        fault = Aborted(Reason.RUNNER_ERROR, detail)
        run.log.emit(RunnerCrashed("".join(traceback.format_exception(error))))
    run.faults.first = run.faults.first or fault
