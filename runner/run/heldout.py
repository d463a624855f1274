"""What the team cannot see, and what the judges cannot change."""

import os
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

from runner.cell.corpus import Corpus
from runner.cell.load import judge_scripts
from runner.git.operator import git
from runner.harness.table import HARNESSES
from runner.run.plan import Plan
from runner.sandbox.confine import Sandbox
from runner.util.files import is_inside, read_or_empty, write_atomic
from runner.util.python import PACKAGE
from runner.world.environment import CERTIFICATES, manager_folders
from runner.world.scratch import Scratch, temporary_root

_CORPUS_PARTS = ("cells", "evidence", ".eval-runs", "CATALOG.md")
_SHARED_TEMPORARY = (Path("/tmp"), Path("/var/tmp"))
_REMEMBERED = "held-out"


def team_sandbox(plan: Plan, scratch: Scratch, login_files: list[Path]) -> Sandbox:
    # Other runs' catalogs are in the temporary folders, and the session bus could start anything.
    surroundings = [*_SHARED_TEMPORARY, scratch.root.parent, temporary_root(), Path("/run/user")]
    surroundings += _operator_paths()
    held_out = list(_held_out(plan, scratch))
    covering = (*surroundings, *_remembered(plan, scratch))
    needed = [*_tool_paths(plan), *login_files]
    tools = [at for at in needed if any(is_inside(at, each) for each in covering)]
    temporary = scratch.root / "shared-tmp"
    temporary.mkdir(exist_ok=True)
    return Sandbox(
        hidden=(*surroundings, *held_out),
        readable=(*tools, *_runner_folders(), scratch.supplied),
        writable=(scratch.catalog, scratch.homes, scratch.temporary),
        routes=tuple(needed),
        temporary=temporary,
        nests=_nests(plan),
    )


def judge_sandbox(plan: Plan, scratch: Scratch, login_files: list[Path]) -> Sandbox:
    """A judge of a cell without a team may need the processes that the steps started."""
    corpus = plan.workplace.corpus.resolve()
    workplace, cell_folder = plan.workplace, plan.snapshot.origin(plan.cell.folder)
    protected = [cell_folder, workplace.runs, *workplace.held_out, *_runner_folders()]
    return Sandbox(
        hidden=tuple(_operator_paths()),
        readable=(
            *protected,
            *([corpus / at for at in _CORPUS_PARTS] if corpus in _SHARED_TEMPORARY else [corpus]),
            *(_held_out(plan, scratch) if plan.cell.seats else ()),
            *(_install_folder(name, cli) for name, cli in plan.clis.items() if cli),
            *login_files,
            *([plan.snapshot.root] if plan.snapshot.parts else ()),
            scratch.root,
        ),
        writable=(*_SHARED_TEMPORARY, scratch.catalog, scratch.judging),
        routes=(*filter(None, plan.clis.values()), *login_files),
        own_processes=bool(plan.cell.seats),
        nests=_nests(plan),
    )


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
    facts = git(root, "rev-parse", "--path-format=absolute", "--git-common-dir", "--show-prefix")
    if facts:
        history, _, prefix = facts.partition("\n")
        yield Path(history)
        listing = git(root, "worktree", "list", "--porcelain", "-z") or ""
        for field in listing.split("\0"):
            if field.startswith("worktree "):
                worktree = Path(field.removeprefix("worktree "))
                yield worktree / ".git"
                yield from (worktree / prefix / part for part in _CORPUS_PARTS)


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


def _operator_paths() -> list[Path]:
    """Their history may well hold the judges: cells are often written with these tools."""
    return [path for harness in HARNESSES.values() for path in harness.operator_paths(os.environ)]


def _nests(plan: Plan) -> bool:
    launches = (found.launch for found in plan.scan.launches)
    return any(launch.own_sandbox and launch.harness in plan.clis for launch in launches)


def _runner_folders() -> list[Path]:
    own = {Path(PACKAGE), Path(sys.prefix), Path(sys.base_prefix)}
    return [folder for folder in own if folder.resolve() not in (Path("/"), Path("/usr"))]


def _tool_paths(plan: Plan) -> Iterator[Path]:
    """What the cell's programs need, wherever it is installed."""
    yield from (Path(each).absolute() for each in os.environ.get("PATH", "").split(":") if each)
    yield from map(Path, manager_folders(os.environ).values())
    yield from (Path(os.environ[name]).absolute() for name in CERTIFICATES if os.environ.get(name))
    for name, cli in plan.clis.items():
        yield from (cli, cli.parent, _install_folder(name, cli)) if cli else ()
    if plan.clis and (node := shutil.which("node")):
        yield Path(node).absolute()


def _install_folder(harness: str, cli: Path) -> Path:
    real, marker = cli.resolve(), HARNESSES[harness].install_marker
    if packages := [parent for parent in real.parents if parent.name == "node_modules"]:
        return packages[-1]
    in_a_package = marker and (real.parent.parent / marker).exists()
    return real.parent.parent if in_a_package else real.parent
