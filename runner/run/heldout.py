"""What the team cannot see, and what the judges cannot change."""

import contextlib
import os
import sys
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from runner.cell.corpus import Corpus
from runner.cell.load import judge_scripts
from runner.cell.persona import persona_files
from runner.cell.varying import variant_paths
from runner.evidence.verdict import Hermetic
from runner.git.on_disk import history_and_twins
from runner.run.operator_files import exposed_paths, install_folder, private_paths, tool_paths
from runner.run.plan import Plan
from runner.sandbox.confine import Isolation, Sandbox
from runner.util.errors import UserError
from runner.util.files import is_inside, read_or_empty, write_atomic
from runner.util.python import PACKAGE
from runner.world.scratch import PREFIX, Scratch, setup_cache, temporary_root

_CORPUS_PARTS = ("cells", "evidence", ".eval-runs", "CATALOG.md")
_SHARED_TEMPORARY = (Path("/tmp"), Path("/var/tmp"))
_REMEMBERED = "held-out"


def team_sandbox(
    plan: Plan, scratch: Scratch, login_files: list[Path], installed: list[Path]
) -> Sandbox:
    """`installed` are its own results in the cache of setups. Another cell's may hold the fix."""
    private = [*_temporary_folders(scratch), *private_paths(plan, scratch.catalog)]
    held_out, needed = list(_held_out(plan, scratch)), _needed(plan, login_files)
    covering = (*private, *_remembered(plan, scratch))
    return Sandbox(
        hidden=(*_besides(private, login_files), *held_out, setup_cache()),
        readable=(*_below(covering, needed), *_runner_folders(), scratch.supplied, *installed),
        writable=(scratch.catalog, scratch.homes, scratch.temporary),
        routes=tuple(needed),
        temporary=_made(scratch.root / "shared-tmp"),
        shared_memory=_made(scratch.root / "shared-memory"),
        nests=_nests(plan),
    )


def judge_sandbox(
    plan: Plan, scratch: Scratch, login_files: list[Path], installed: list[Path]
) -> Sandbox:
    """A judge of a cell without a team may need the processes that the steps started."""
    corpus = plan.workplace.corpus.resolve()
    workplace, cell_folder = plan.workplace, plan.snapshot.origin(plan.cell.folder)
    protected = [cell_folder, workplace.runs, *workplace.held_out, *_runner_folders()]
    has_its_own_tmp = plan.hermetic is Hermetic.FULL
    private = private_paths(plan, scratch.catalog)
    private += _temporary_folders(scratch) if has_its_own_tmp else ()
    needed = _needed(plan, login_files)
    holds_more = corpus in (*_SHARED_TEMPORARY, *(path.resolve() for path in private))
    return Sandbox(
        hidden=(*_besides(private, login_files), setup_cache()),
        readable=(
            *protected,
            *installed,
            *([corpus / at for at in _CORPUS_PARTS] if holds_more else [corpus]),
            *(_held_out(plan, scratch) if plan.cell.seats else ()),
            *(install_folder(cli, name) for name, cli in plan.clis.items() if cli),
            *_below(private, needed),
            *([plan.snapshot.root] if plan.snapshot.parts else ()),
            scratch.root,
        ),
        writable=(
            *(() if has_its_own_tmp else _SHARED_TEMPORARY),
            scratch.catalog,
            scratch.judging,
        ),
        routes=tuple(needed),
        temporary=_made(scratch.judging / "shared-tmp") if has_its_own_tmp else None,
        own_processes=bool(plan.cell.seats),
        nests=_nests(plan),
    )


def other_runs(plan: Plan, scratch: Scratch) -> list[Path]:
    """Their folders as they are now. Landlock could hide them only by making /tmp read-only."""
    if plan.isolation is not Isolation.BUBBLEWRAP or plan.hermetic is Hermetic.FULL:
        return []
    found = {path for it in _temporary_folders(scratch) for path in it.glob(f"{PREFIX}*")}
    return [
        path
        for path in (*found, *_remembered(plan, scratch))
        if path.name.startswith(PREFIX) and path != scratch.root
    ]


def corpus_paths(root: Path) -> Iterator[Path]:
    """All that holds a corpus's judges or results, in its history and other worktrees too."""
    if root.is_dir():
        history, twins = history_and_twins(root.resolve())
        yield from (*history, *(each / part for each in (root, *twins) for part in _CORPUS_PARTS))


def _temporary_folders(scratch: Scratch) -> list[Path]:
    """Other runs' worlds are in these."""
    return [*_SHARED_TEMPORARY, scratch.root.parent, temporary_root()]


def _needed(plan: Plan, login_files: list[Path]) -> list[Path]:
    """What must stay readable in a hidden folder. `expose` gives back no part of the corpus."""
    held_out = [plan.workplace.corpus / part for part in (*_CORPUS_PARTS, ".git")]
    exposed = (
        it for it in exposed_paths(plan) if not any(is_inside(it, part) for part in held_out)
    )
    return list(dict.fromkeys([*tool_paths(plan), *login_files, *exposed]))


def _below(folders: Sequence[Path], paths: list[Path]) -> list[Path]:
    tops = {Path(os.path.realpath(folder)) for folder in folders if os.path.exists(folder)}
    return [path for path in paths if not tops.isdisjoint(Path(os.path.realpath(path)).parents)]


def _besides(private: list[Path], login_files: list[Path]) -> list[Path]:
    return [path for path in private if path not in login_files]


def _made(folder: Path) -> Path:
    folder.mkdir(exist_ok=True)
    return folder


def _held_out(plan: Plan, scratch: Scratch) -> Iterator[Path]:
    cell, root, origin = plan.cell, plan.workplace.corpus, plan.snapshot.origin
    yield from (
        origin(cell.folder),
        plan.workplace.runs,
        *plan.workplace.held_out,
        *_remembered(plan, scratch),
    )
    yield from (origin(script.parent) for script, _ in judge_scripts(cell))
    yield from (link for link in Corpus(root).cells.glob("*") if link.is_symlink())
    yield from (root / part for part in _CORPUS_PARTS)
    # A team must not learn which arm it is in, or what the others were given.
    yield from [Corpus(root).policy_file] if plan.policy.variants else ()
    named = (path for each in plan.policy.variants.values() for path in variant_paths(each))
    personas = [path for seat in cell.as_written.seats for path in persona_files(seat)]
    for change in (it for each in plan.policy.variants.values() for it in each.changes):
        if change.persona:
            # The snapshot holds only this arm's. Another's that is broken is its own affair.
            live = replace(change.persona, source=origin(change.persona.source))
            with contextlib.suppress(UserError):
                personas += persona_files(replace(change, persona=live))
    outside = (Path(os.path.normpath(origin(path))) for path in (*named, *personas))
    yield from (it for it in outside if not (is_inside(root, it) or is_inside(it, root / "cells")))
    # A cell that is linked into the corpus has a history of its own.
    for folder, parts in ((root, _CORPUS_PARTS), (origin(cell.folder), ("",))):
        history, twins = history_and_twins(folder.resolve())
        yield from (*history, *(twin / part for twin in twins for part in parts))


def remember(plan: Plan, scratch: Scratch) -> None:
    """Note this run's state and temporary folders, so that later teams cannot see them either."""
    known, runs = _remembered(plan, scratch), Corpus(plan.workplace.corpus).runs
    own = (*plan.workplace.held_out, *([scratch.root] if plan.request.keep else ()))
    usual = (runs, *_SHARED_TEMPORARY, *known)
    if new := [path.resolve() for path in own if not any(is_inside(path, each) for each in usual)]:
        runs.mkdir(parents=True, exist_ok=True)
        write_atomic(runs / _REMEMBERED, "".join(f"{path}\n" for path in (*known, *new)))


def _remembered(plan: Plan, scratch: Scratch) -> list[Path]:
    file = Corpus(plan.workplace.corpus).runs / _REMEMBERED
    lines = os.fsdecode(read_or_empty(file, 1 << 24)).splitlines()
    return [Path(line) for line in lines if os.path.exists(line) and line != str(scratch.root)]


def _nests(plan: Plan) -> bool:
    launches = (found.launch for found in plan.scan.launches)
    return any(launch.own_sandbox and launch.harness in plan.clis for launch in launches)


def _runner_folders() -> list[Path]:
    own = {Path(PACKAGE), Path(sys.prefix), Path(sys.base_prefix)}
    return [folder for folder in own if folder.resolve() not in (Path("/"), Path("/usr"))]
