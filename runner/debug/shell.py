"""A shell in the world that a run left, with a judge's environment and under a judge's sandbox."""

import contextlib
import os
import shlex
import signal
import termios
import tty
from dataclasses import replace
from pathlib import Path

import anyio

from runner.cell.corpus import Corpus
from runner.cell.model import Cell
from runner.cell.owner import Owner
from runner.evidence.events import ShellOpened
from runner.evidence.folder import RunFolder
from runner.evidence.receipt import read_receipt
from runner.evidence.verdict import Mode
from runner.run.context import RunContext
from runner.run.lifecycle import execute
from runner.run.plan import make_plan
from runner.run.regrade import restore
from runner.run.request import Order, Regrade, RunRequest
from runner.sandbox.jobs import Command, Spawner
from runner.util.aio.channel import read_some, write_all
from runner.util.aio.interrupts import Interrupts
from runner.util.durations import LONGEST
from runner.util.errors import UserError
from runner.util.files import remove_tree
from runner.util.locks import is_locked
from runner.world.copying import copy_world
from runner.world.scratch import Scratch


def kept_catalog(run: RunFolder) -> Path | None:
    """A regrade names the same path as its source, and only the run that kept it owns it."""
    kept = read_receipt(run.receipt).catalog if run.receipt.is_file() else None
    return Path(kept) if kept and Path(kept).is_dir() else None


def world_for_shell(run: RunFolder, *, kept: bool) -> Path:
    """The stored world, or the kept catalog if it is asked for or is all there is."""
    if run.is_running:
        raise UserError(f"{run.run_id} is still running", "`cellrun attach SEAT` shows a seat")
    if is_locked(run.scratch_root):
        raise UserError(f"the world of {run.run_id} is in use", "end the other shell or regrade")
    if not kept and run.world.is_dir() and run.receipt.is_file():
        return run.world
    if catalog := kept_catalog(run):
        return catalog
    if kept:
        raise UserError(f"{run.run_id} has no kept catalog", "leave out --kept")
    raise UserError(f"the run {run.run_id} has no stored world", run.why_no_world)


def open_shell(
    cell: Cell, corpus: Corpus, source: RunFolder, world: Path, script: str | None
) -> int:
    """The exit code of `script`, or of an interactive bash. Every model is a stand-in."""
    # A run needs a run folder. In a scratch folder it is swept up even after `kill -9`.
    holder, codes = Scratch.create(), []
    try:
        if world != source.world:
            copy_world(world, holder.catalog)
        # There is no snapshot, so that a judge can be edited and tried again from the shell.
        request = RunRequest(cell=cell.name, mode=Mode.STAND_IN, timeout=LONGEST, regrade=Regrade())
        plan = make_plan(Order.in_place(request, cell, corpus, holder.temporary))

        async def flow(run: RunContext) -> None:
            await restore(run, source, read_receipt(source.receipt))
            if run.faults.first:
                return
            if world != source.world:
                remove_tree(run.scratch.catalog)
                copy_world(holder.catalog, run.scratch.catalog)
                run.setups.mend(run.scratch.catalog)
            run.log.emit(ShellOpened())
            async with anyio.create_task_group() as tasks:
                tasks.start_soon(cancel_on_interrupt, tasks.cancel_scope)
                codes.append(await _shell(run, script))
                tasks.cancel_scope.cancel()

        async def cancel_on_interrupt(scope: anyio.CancelScope) -> None:
            # `unless_aborted` would also end the shell when the machine has slept.
            await interrupts.wait()
            scope.cancel()

        with Interrupts() as interrupts:
            receipt = execute(flow, plan, interrupts, scratch_root=source.scratch_root)
    finally:
        holder.release()
    if interrupts.received:
        return 128 + interrupts.received
    if not codes:
        raise UserError(f"the shell could not be started: {receipt.detail}")
    return codes[0] if codes[0] >= 0 else 128 - codes[0]


async def _shell(run: RunContext, script: str | None) -> int:
    bash = ["bash", "--norc", *([] if script is None else ["-c", script])]
    prompt = shlex.quote(f"({run.plan.cell.name}) \\W \\$ ")
    text = f'cd "$CATALOG" && PS1={prompt} exec {shlex.join(bash)}'
    command = run.judge_shell.command(text, Owner.judge("shell"), run.judge_shell.home)
    shown = {name: os.environ[name] for name in ("TERM", "NO_COLOR") if name in os.environ}
    command = replace(command, env={**command.env, **shown})
    if os.isatty(0) and os.isatty(1):
        return await _in_a_terminal(run.reaper, command)
    return await (await run.reaper.start(command, stdin=0, stdout=1, stderr=2)).wait()


async def _in_a_terminal(spawner: Spawner, command: Command) -> int:
    """A terminal of its own gives it job control, and keeps the team's code from typing in ours."""
    master, slave = os.openpty()
    before = termios.tcgetattr(0)
    os.set_blocking(master, False)

    async def relay_keys() -> None:
        with contextlib.suppress(OSError):
            while keys := await read_some(0):
                await write_all(master, keys)
        tasks.cancel_scope.cancel()

    async def relay_output() -> None:
        with contextlib.suppress(OSError), open(1, "wb", closefd=False) as screen:
            while data := await read_some(master):
                screen.write(data)
                screen.flush()

    async def relay_size() -> None:
        with anyio.open_signal_receiver(signal.SIGWINCH) as resizes:
            async for _ in resizes:
                termios.tcsetwinsize(master, termios.tcgetwinsize(0))

    # A session's leader takes the first terminal that it opens as its own.
    take = ["/bin/sh", "-c", 'exec "$@" <>"$0" >&0 2>&0', os.ttyname(slave)]
    try:
        termios.tcsetattr(slave, termios.TCSANOW, before)
        termios.tcsetwinsize(master, termios.tcgetwinsize(0))
        tty.setraw(0, termios.TCSANOW)
        try:
            job = await spawner.start(replace(command, argv=[*take, *command.argv]), stdin=slave)
        finally:
            os.close(slave)
        async with anyio.create_task_group() as output:
            output.start_soon(relay_output)
            async with anyio.create_task_group() as tasks:
                tasks.start_soon(relay_keys)
                tasks.start_soon(relay_size)
                await job.wait()
                tasks.cancel_scope.cancel()
            await job.end()
            output.cancel_scope.deadline = anyio.current_time() + 1
        return -signal.SIGHUP if job.exit_code is None else job.exit_code
    finally:
        os.close(master)
        with contextlib.suppress(termios.error):
            termios.tcsetattr(0, termios.TCSANOW, before)
