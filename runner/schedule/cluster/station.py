"""cellrun inside a Dask worker. It takes runs from a night, and keeps each only while it is asked.

A night may repeat any call, and Dask any task, so each is safe to repeat.
"""

from __future__ import annotations

import asyncio
import contextlib
import enum
import functools
import os
import signal
import sys
import threading
import time
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from distributed import Status, Worker, get_worker

from runner.cell.corpus import Corpus
from runner.evidence.events import Event
from runner.run.heldout import corpus_paths
from runner.run.request import Order, Workplace
from runner.schedule.cluster import checkup, keys, parcels
from runner.schedule.cluster.demands import Demands
from runner.schedule.cluster.store import Parcel, WorkerStore
from runner.schedule.executor import Instructions, WorkerLostError, Workers
from runner.schedule.memory import available_memory
from runner.util.errors import UserError
from runner.util.log import LogFormat, make_logger
from runner.util.python import PACKAGE
from runner.world.scratch import Scratch

BUILD = checkup.installed_build()
LOG_FORMAT = "CELLRUN_WORKER_LOG_FORMAT"
TIME_TO_STOP = 120.0

_CALLS = ThreadPoolExecutor(512, "cellrun")
"""A call for news waits in a thread, so there must be one for each run and more."""
_STATIONS: dict[str, Station] = {}


class Stage(enum.Enum):
    ACCEPTED = enum.auto()
    RUNNING = enum.auto()
    WITHDRAWN = enum.auto()
    """It never began, and never will."""
    REFUSED = enum.auto()
    ENDED = enum.auto()


@dataclass(frozen=True)
class Fitness:
    unfit: dict[str, str]
    """By label, why it cannot run a cell."""
    free_memory: int


@dataclass(frozen=True)
class News:
    events: Sequence[Event]
    stage: Stage
    why: str
    """Why it was refused, or ended without a receipt."""
    free_memory: int


@dataclass(eq=False)
class _Run:
    order: Order
    patience: float
    heard: float = field(default_factory=time.monotonic)
    stage: Stage = Stage.ACCEPTED
    why: str = ""
    events: list[Event] = field(default_factory=list)
    instructions: Instructions | None = None
    changed: threading.Condition = field(default_factory=threading.Condition)

    @property
    def is_over(self) -> bool:
        return self.stage not in (Stage.ACCEPTED, Stage.RUNNING)

    def note(self, event: Event) -> None:
        with self.changed:
            self.events.append(event)
            self.changed.notify_all()

    def move_to(self, stage: Stage, why: str = "") -> None:
        with self.changed:
            self.stage, self.why = stage, why
            self.changed.notify_all()

    def stop(self, number: int) -> None:
        with self.changed:
            if self.stage is Stage.ACCEPTED:
                self.move_to(Stage.WITHDRAWN)
            elif self.instructions and not self.is_over:
                self.instructions.give(signal=number)


async def answer(build: str, method: str, *args: Any, dask_worker: Worker) -> Any:
    """Every call from a night comes in here, in every release."""
    if build != BUILD:
        raise UserError(
            f"it has cellrun {BUILD}{checkup.commit_in_words()}, and the night has {build}"
        )
    try:
        if dask_worker.id not in _STATIONS:
            _STATIONS[dask_worker.id] = Station(dask_worker)
        call = functools.partial(getattr(_STATIONS[dask_worker.id], method), *args)
        return await asyncio.get_running_loop().run_in_executor(_CALLS, call)
    except OSError as error:  # To the night, one of these would be a fault of the network.
        raise UserError(str(error)) from error


def perform(run_id: str) -> None:
    """The Dask task. It holds one of the worker's threads, which shows Dask that it is busy."""
    if station := _STATIONS.get(get_worker().id):
        station.perform(run_id)


class Station:
    def __init__(self, worker: Worker) -> None:
        self._worker, self._store, self._workers = worker, WorkerStore.here(), Workers()
        self._runs: dict[str, _Run] = {}
        self._recalled: set[str] = set()
        self._lock = threading.Lock()
        self._was_examined = False
        style = LogFormat.JSON if os.environ.get(LOG_FORMAT) == "json" else LogFormat.TEXT
        self._log = make_logger(_write_line, style, worker=worker.address)

    def examine(self, demands: Mapping[str, Demands]) -> Fitness:
        if checkup.installed_build() != BUILD:
            raise UserError("its cellrun has changed since it started, so it must be restarted")
        self._store.prune()
        broken = checkup.broken_clis(self._store.root)
        ports = (self._worker.address, self._worker.scheduler.address)
        unmet = {label: next(it.unmet(ports, broken), "") for label, it in demands.items()}
        self._was_examined = True
        return Fitness({label: why for label, why in unmet.items() if why}, available_memory())

    def put(self, run_id: str, offset: int, piece: bytes) -> None:
        self._store.put(run_id, offset, piece)

    def accept(self, order: Order, nights_keys: Sequence[Path], patience: float) -> None:
        """Nothing starts before `perform`, and then only while the night asks for `news`."""
        run_id = order.request.run_id or ""
        order = replace(order, workplace=self._workplace(order, nights_keys))
        with self._lock:
            if run_id in self._runs:
                return
            if not self._was_examined:
                raise UserError("it was restarted")
            if run_id in self._recalled or not self._store.claim(run_id):
                raise UserError(f"{run_id} was already given to it")
            self._runs[run_id] = run = _Run(order, patience)
        threading.Thread(target=self._mind, args=(run_id, run), daemon=True).start()

    def perform(self, run_id: str) -> None:
        if not (run := self._runs.get(run_id)):
            return
        with Instructions() as instructions:
            with run.changed:
                if run.stage is not Stage.ACCEPTED:
                    return
                run.instructions, order = instructions, run.order
                instructions.give(more_within=run.patience)
                run.move_to(Stage.RUNNING)
            log = self._log.bind(run=run_id, cell=order.request.cell, variant=order.request.variant)
            log.info("the run began")
            try:
                with contextlib.ExitStack() as stack:
                    receipt = self._workers.run(
                        self._unpacked(order, stack), run.note, instructions
                    )
                log.info("the run ended", verdict=receipt.verdict)
                run.move_to(Stage.ENDED)
            except UserError as error:
                log.warning("the run was refused", why=error.message)
                run.move_to(Stage.REFUSED, error.message)
            except Exception as error:
                why = "died" if isinstance(error, WorkerLostError) else f"failed ({error})"
                log.warning(f"the run's process {why}")
                run.move_to(Stage.ENDED, why)

    def news(self, run_id: str, seen: int) -> News:
        """It waits a while for some."""
        run = self._known(run_id)
        with run.changed:
            run.heard = time.monotonic()
            run.changed.wait_for(lambda: run.events[seen:] or run.is_over, run.patience / 5)
            return News(run.events[seen:], run.stage, run.why, available_memory())

    def steer(self, run_id: str, budget: float | None, number: int | None) -> None:
        run = self._known(run_id)
        with run.changed:
            if budget is not None and run.instructions:
                run.instructions.give(budget=budget)
            elif budget is not None:
                run.order = replace(run.order, request=replace(run.order.request, budget=budget))
        if number:
            run.stop(number)

    def recall(self, run_ids: Sequence[str]) -> list[str]:
        """End those that go on, and begin none of them later. Returns those that it had claimed."""
        with self._lock:
            self._recalled.update(run_ids)
        for run in filter(None, map(self._runs.get, run_ids)):
            run.stop(signal.SIGTERM)
        return [run_id for run_id in run_ids if self._store.was_claimed(run_id)]

    def held(self) -> list[str]:
        return os.listdir(self._store.runs)

    def pack(self, run_id: str) -> Parcel | None:
        """The run may be that of another worker which shares this one's folder."""
        deadline, run = time.monotonic() + TIME_TO_STOP, self._runs.get(run_id)
        while (run and not run.is_over) or self._store.run(run_id).is_running:
            if time.monotonic() > deadline:
                raise UserError(f"{run_id} does not stop")
            time.sleep(0.05)
        return self._store.pack(run_id)

    def get(self, name: str, offset: int) -> bytes:
        return self._store.get(name, offset)

    def release(self, run_id: str, keep: bool) -> None:
        self._store.release(run_id, keep=keep)
        self._runs.pop(run_id, None)

    def _known(self, run_id: str) -> _Run:
        if not (run := self._runs.get(run_id)):
            raise UserError("it was restarted")
        return run

    def _mind(self, run_id: str, run: _Run) -> None:
        """A team must not go on spending where no budget and no Ctrl-C can reach it."""
        while not run.is_over:
            is_closing = self._worker.status in (Status.closing, Status.closed)
            if is_closing or time.monotonic() - run.heard > run.patience:
                self._log.warning("the night is lost, so its run is stopped", run=run_id)
                run.stop(signal.SIGTERM)
                return
            if run.instructions:
                run.instructions.give(more_within=run.patience)
            time.sleep(0.5)

    def _workplace(self, order: Order, nights_keys: Sequence[Path]) -> Workplace:
        """A worker needs no corpus. Any that it is likely to have is hidden all the same."""
        near = (Corpus.around(it) for it in (Path.cwd(), Path(PACKAGE)))
        roots = {order.workplace.corpus, *(corpus.root for corpus in near if corpus)}
        others = [*order.workplace.held_out, *(it for root in roots for it in corpus_paths(root))]
        return Workplace(
            corpus=self._store.root,
            runs=self._store.runs,
            held_out=(self._store.root, *filter(os.path.exists, others)),
            private=keys.with_neighbours([*keys.key_files(self._worker.security), *nights_keys]),
            worker=order.workplace.worker,
        )

    def _unpacked(self, order: Order, stack: contextlib.ExitStack) -> Order:
        """Its snapshot goes where a local run's does, which every other run is kept out of."""
        parcel = self._store.snapshot_parcel(order.request.run_id or "")
        try:
            stack.callback((holder := Scratch.create()).release)
            parcels.unpack(parcel, root := holder.root / "snapshot")
            parcel.unlink()
        except OSError as error:
            raise UserError(f"the snapshot cannot be unpacked: {error}") from error
        return replace(order, snapshot=replace(order.snapshot, root=root))


def _write_line(line: str) -> None:
    with contextlib.suppress(OSError):
        print(line, file=sys.stderr, flush=True)
