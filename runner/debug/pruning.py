"""Deciding which runs, kept catalogs and cached setups are old enough to go, and removing them."""

import contextlib
import os
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from runner.cell.corpus import Corpus
from runner.debug.running import runs_below
from runner.evidence.events import Payer, read_events
from runner.evidence.folder import RunFolder
from runner.evidence.receipt import read_receipt
from runner.evidence.verdict import Mode
from runner.schedule.evals import pending_runs
from runner.schedule.night.state import StateFolder
from runner.util.errors import UserError
from runner.util.files import remove_tree
from runner.util.locks import is_locked, lock_folder
from runner.util.trees import files_below
from runner.world.scratch import PREFIX, sweep
from runner.world.setup.cache import is_free, remove_result, unused_results


@dataclass(frozen=True)
class Leftover:
    run: RunFolder
    age: float
    paid: bool
    """It launched a real model, or nothing shows that it did not."""
    catalog: Path | None
    """The folder that holds its kept catalog."""
    is_regrade: bool = False


@dataclass(frozen=True)
class Pruning:
    runs: tuple[Path, ...]
    catalogs: tuple[Path, ...]
    spared_paid: int
    setups: tuple[Path, ...] = ()
    """Results in the cache of setups."""


def prune(
    corpus: Corpus, *, older_than: float, keep_last: int, paid: bool, dry_run: bool
) -> tuple[Pruning, dict[Path, int]]:
    """What was chosen, and the size of each folder that went, or would go."""
    # A killed `eval` or night has yet to put these in the ledger.
    journals = (StateFolder.of(corpus).journal(corpus, rehearsed=each) for each in (False, True))
    owed = pending_runs(corpus) | {a.run_id for j in journals for a in j.read() if not a.settled}
    runs = (run for run in runs_below(corpus.runs) if not (run.run_id in owed or is_in_use(run)))
    now = time.time()
    pruning = choose(
        [look_at(run, now) for run in runs], older_than=older_than, keep_last=keep_last, paid=paid
    )
    sizes = {}
    # Catalogs go first: only its run's receipt says where one is.
    for folder in (*pruning.catalogs, *pruning.runs):
        size = size_of(folder)
        if not is_locked(folder) if dry_run else remove_unless_in_use(folder):
            sizes[folder] = size
    staying = (run for run in runs_below(corpus.runs) if run.path not in sizes)
    linked = {name for run in staying for name in _setups_of(run)}
    pruning = replace(pruning, setups=tuple(unused_results(older_than, linked)))
    for folder in pruning.setups:
        size = size_of(folder)
        if is_free(folder) if dry_run else remove_result(folder):
            sizes[folder] = size
    if not dry_run:
        sweep()
    return pruning, sizes


def _setups_of(run: RunFolder) -> tuple[str, ...]:
    try:
        return run.origin().setups
    except UserError:
        return ()


def is_in_use(run: RunFolder) -> bool:
    """A shell or a regrade holds the place of its world, and not its folder."""
    try:
        return run.is_running or is_locked(run.scratch_root)
    except UserError:
        return False


def look_at(run: RunFolder, now: float) -> Leftover:
    paid, catalog, is_regrade = True, None, False
    with contextlib.suppress(UserError):
        if run.receipt.exists():
            receipt = read_receipt(run.receipt)
            paid = receipt.mode is Mode.LIVE and bool(receipt.usage.calls or receipt.usage.seats)
            catalog, is_regrade = _kept(receipt.catalog), bool(receipt.regrade_of)
        else:
            paid = False
    try:
        paid = paid or any(isinstance(event, Payer) for event in read_events(run))
    except UserError:
        paid = True
    ended = (run.events if run.events.exists() else run.path).stat().st_mtime
    return Leftover(run, max(now - ended, 0.0), paid, catalog, is_regrade)


def choose(
    leftovers: Sequence[Leftover], *, older_than: float, keep_last: int, paid: bool
) -> Pruning:
    """A kept catalog goes by age alone: its run's folder still has the world."""
    seen: dict[tuple[Path, str, bool], int] = {}
    old = []
    for each in sorted(leftovers, key=lambda each: each.age):
        key = (each.run.path.parent, each.run.cell, each.is_regrade)
        seen[key] = seen.get(key, 0) + 1
        if each.age >= older_than and seen[key] > keep_last:
            old.append(each)
    catalogs = [each.catalog for each in leftovers if each.catalog and each.age >= older_than]
    return Pruning(
        runs=tuple(each.run.path for each in reversed(old) if paid or not each.paid),
        catalogs=tuple(dict.fromkeys(catalogs)),
        spared_paid=0 if paid else sum(each.paid for each in old),
    )


def size_of(folder: Path) -> int:
    with contextlib.suppress(OSError):
        return sum(path.lstat().st_size for path in files_below(folder))
    return 0


def remove_unless_in_use(folder: Path) -> bool:
    with contextlib.suppress(FileNotFoundError), lock_folder(folder, wait=False) as lock:
        if lock:
            remove_tree(folder)
            return True
    return False


def _kept(catalog: str | None) -> Path | None:
    """A receipt can be edited or come from elsewhere, so only our own kind of folder counts."""
    if not catalog or not (root := Path(catalog).parent).name.startswith(PREFIX):
        return None
    ours = root.is_dir() and not root.is_symlink() and root.stat().st_uid == os.geteuid()
    return root if ours and Path(catalog).is_dir() else None
