"""Bringing runs home: as each ends, and those that an earlier start of the night left behind."""

import contextlib
import os
import time
from collections.abc import Callable, Sequence
from dataclasses import replace

from runner.evidence.folder import RunFolder
from runner.schedule.cluster import parcels
from runner.schedule.cluster.link import DaskLink, UnreachableError
from runner.schedule.cluster.store import Parcel
from runner.schedule.journal import Attempt, Journal, awaited
from runner.util.errors import UserError
from runner.util.files import keep_out_of_git, remove_tree, write_atomic
from runner.util.locks import Lock, lock_folder

_TIME_TO_PACK = 1800.0


def locked(run: RunFolder) -> Lock:
    """While it is held, other commands take the run for one that is going on."""
    run.path.mkdir(parents=True, exist_ok=True)
    keep_out_of_git(run.path.parent)
    return lock_folder(run.path)


def fetch(
    link: DaskLink,
    worker: str,
    run: RunFolder,
    log: Callable[[str], None],
    on_arrival: Callable[[], None] | None = None,
) -> None:
    """The receipt is put in place last, and only then does the worker give up its copy."""
    parcel: Parcel | None = link.ask(worker, "pack", run.run_id, within=_TIME_TO_PACK)
    if parcel:
        remove_tree(arriving := run.path / "arriving")
        arriving.mkdir()
        try:
            with (packed := arriving / "parcel").open("wb") as file:
                for offset in range(0, parcel.size, parcels.PIECE):
                    file.write(link.ask(worker, "get", parcel.name, offset))
            parcels.unpack(packed, (whole := RunFolder(arriving / "run")).path)
            if on_arrival:
                on_arrival()
            _move(whole, run)
        finally:
            remove_tree(arriving)
        if parcel.lacks:
            log(f"warning: the world of {run.run_id} cannot be sent by {worker}: {parcel.lacks}")
    with contextlib.suppress(UserError, UnreachableError):
        link.ask(worker, "release", run.run_id, bool(parcel and parcel.lacks))


def _move(source: RunFolder, target: RunFolder) -> None:
    for name in set(os.listdir(source.path)) - {source.receipt.name}:
        if (source.path / name).is_dir():
            remove_tree(target.path / name)
        (source.path / name).replace(target.path / name)
    if source.receipt.exists():
        write_atomic(target.receipt, source.receipt.read_bytes(), sync=True)


def collect_strays(
    link: DaskLink, journal: Journal, log: Callable[[str], None], *, wait: bool
) -> None:
    """Stop the night's runs that go on without it, and fetch what they left, to be settled anew.

    After a restart the workers may not all be back, so it may `wait` for those that could hold a
    result which would otherwise be paid for again.
    """
    every = journal.read()
    attempts = [each for each in every if each.worker]
    strays = {each.run_id: each for each in attempts if each.is_astray}
    wanted = {each.run_id for each in awaited(every) if wait}
    asked: set[str] = set()
    deadline = time.monotonic() + link.patience
    while attempts:
        asked.update(new := sorted(link.workers.keys() - asked))
        # All are told first, since one worker may be asked for the run of another on its machine.
        claimed = {worker: _ask(link, worker, "recall", list(strays)) for worker in new}
        for worker, run_ids in ((at, ids) for at, ids in claimed.items() if ids is not None):
            for attempt in list(strays.values()):
                is_its_own = attempt.run_id in run_ids or attempt.worker == worker
                if is_its_own and _collect(link, worker, journal, attempt, log):
                    del strays[attempt.run_id]
            _release_copies(link, worker, journal, attempts)
        if not (wanted & strays.keys()) or time.monotonic() > deadline:
            return
        time.sleep(0.2)


def _collect(
    link: DaskLink, worker: str, journal: Journal, attempt: Attempt, log: Callable[[str], None]
) -> bool:
    def reopen() -> None:
        nonlocal attempt
        journal.write(attempt := replace(attempt, settled=False))

    run = journal.run_folder(attempt)
    try:
        with locked(run):
            fetch(link, worker, run, log, reopen)
    except (UserError, UnreachableError) as error:
        log(f"warning: {attempt.run_id} cannot be fetched from {worker}: {error}")
        return False
    finally:
        with contextlib.suppress(OSError):
            run.path.rmdir()  # If it never began.
    journal.write(replace(attempt, is_home=True))
    return True


def _release_copies(
    link: DaskLink, worker: str, journal: Journal, attempts: Sequence[Attempt]
) -> None:
    """Those of runs that came home just before the night was killed."""
    held = set(_ask(link, worker, "held") or ())
    for attempt in (each for each in attempts if each.receipt and each.run_id in held):
        _ask(
            link, worker, "release", attempt.run_id, not journal.run_folder(attempt).world.exists()
        )


def _ask(link: DaskLink, worker: str, method: str, *args: object) -> list[str] | None:
    """The roster will say what is wrong with a worker that does not answer."""
    with contextlib.suppress(UserError, UnreachableError):
        answer: list[str] | None = link.ask(worker, method, *args)
        return answer
    return None
