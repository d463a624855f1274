"""The repository as it was before a fix, as a fixture with nothing of the future in it."""

import contextlib
import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path, PurePath

from runner.authoring.freezing import FROZEN, minimal_copy
from runner.authoring.from_fix.fix import Fix
from runner.cell.digests import LITTER
from runner.cell.load import leads_out
from runner.git.repository import Repository
from runner.git.untrusted import small_text
from runner.util.errors import UserError
from runner.util.files import read_or_empty, remove_tree
from runner.util.text import one_line
from runner.world.overlay import exclude
from runner.world.store import some_of

LARGEST_TREE = 1 << 30
MOST_FILES = 100_000

_SUBMODULE = "160000"
_LFS_POINTER = b"version https://git-lfs"


def write_past(fix: Fix, most_commits: int, folder: Path) -> list[str]:
    """One branch and no tag, since a later tag can name an earlier commit. Gives warnings."""
    _refuse_the_unfit(fix)
    folder.mkdir(parents=True)
    with _view(fix, folder) as view:
        _cut_history(fix, view, most_commits)
        view.run("read-tree", fix.base)
        view.run("checkout-index", "--all")
        entries = [row.partition("\t") for row in view.fields("ls-files", "--stage", "-z")]
        absent = [name for mode, _, name in entries if _cannot_be_copied(folder, name, mode)]
        for name in absent:
            remove_tree(folder / name)
        frozen = minimal_copy(view, folder / FROZEN)
    given = os.fsencode("".join(f"{name}\0" for name in absent))
    frozen.run("update-index", "--skip-worktree", "-z", "--stdin", given=given)
    pointers = [
        name
        for _, _, name in entries
        if read_or_empty(folder / name, len(_LFS_POINTER)) == _LFS_POINTER
    ]
    found = {
        "the fixture lacks these submodules, caches or links that lead out of it": absent,
        "these are Git LFS pointers, and not the files": pointers,
        "the history already holds these as the fix leaves them": _known_before(fix, frozen),
    }
    shutil.rmtree(frozen.git_dir / "refs")
    return [one_line(f"{what}: {some_of(names)}") for what, names in found.items() if names]


def ignore_leftovers(fix: Fix, made: Iterable[str], fixture: Path) -> None:
    """What the tests leave behind, such as `coverage/`, is no stray file of the team's."""
    tracked = {*fix.files(fix.base), *fix.changes()}
    known = {str(folder) for name in tracked for folder in PurePath(name).parents} | tracked
    tops = set()
    for path in (PurePath(name) for name in made if not name.startswith("../")):
        tops.update([str(it) for it in (path, *path.parents) if str(it) not in known][-1:])
    exclude(fixture / FROZEN, sorted(it for it in tops if PurePath(it).name not in LITTER))


def write_fixed_files(fix: Fix, names: Sequence[str], folder: Path) -> None:
    """As a checkout of the fix would have them."""
    with (
        tempfile.TemporaryDirectory(prefix="cellrun-new-") as empty,
        _view(fix, Path(empty)) as view,
    ):
        view.run("read-tree", fix.commit)
        given = os.fsencode("".join(f"{name}\0" for name in names))
        view.run("checkout-index", f"--prefix={folder}/", "-z", "--stdin", given=given)


@contextlib.contextmanager
def _view(fix: Fix, work_tree: Path) -> Iterator[Repository]:
    """A new repository that borrows the user's objects, so that nothing is written to theirs."""
    with tempfile.TemporaryDirectory(prefix="cellrun-new-") as git_dir:
        object_format = fix.repository.text("rev-parse", "--show-object-format")
        view = Repository.create(Path(git_dir), work_tree, object_format=object_format)
        for name in ("info", "objects/info"):
            (view.git_dir / name).mkdir()
        (view.git_dir / "objects/info/alternates").write_bytes(bytes(_own(fix, "objects")))
        # Most people ignore Python's caches globally, and a seat has no global rules.
        excluded = f"{small_text(_own(fix, 'info/exclude'))}\n__pycache__/\n"
        (view.git_dir / "info/exclude").write_bytes(excluded.encode(errors="replace"))
        yield view


def _own(fix: Fix, name: str) -> Path:
    return fix.repository.git_dir / fix.repository.text("rev-parse", "--git-path", name)


def _cut_history(fix: Fix, view: Repository, most: int) -> None:
    rows = fix.repository.lines("rev-list", "--parents", f"--max-count={most}", fix.base)
    parents = {commit: rest for commit, *rest in map(str.split, rows)}
    cut = set(os.fsdecode(read_or_empty(_own(fix, "shallow"), 1 << 24)).split())
    cut |= {commit for commit, above in parents.items() if not parents.keys() >= set(above)}
    kept, pending = {fix.base}, [fix.base]
    for commit in pending:
        pending += (new := [it for it in parents[commit] if commit not in cut and it not in kept])
        kept.update(new)
    if edge := sorted(kept & cut):
        (view.git_dir / "shallow").write_text("".join(f"{it}\n" for it in edge), encoding="utf-8")
    branch = f"refs/heads/{fix.branch()}"
    view.run("update-ref", branch, fix.base)
    view.run("symbolic-ref", "HEAD", branch)


def _refuse_the_unfit(fix: Fix) -> None:
    rows = [row.partition("\t") for row in fix.repository.fields("ls-tree", "-rlz", fix.base)]
    size = sum(int(last) for facts, _, _ in rows if (last := facts.split()[-1]).isdigit())
    if len(rows) > MOST_FILES or size > LARGEST_TREE:
        raise UserError(
            f"the repository has {len(rows):,} files of {size:,} bytes, for each run to copy",
            f"the limit is {MOST_FILES:,} files and {LARGEST_TREE >> 30} GiB",
        )
    for name in (name for _, _, name in rows if FROZEN in name.split("/")):
        raise UserError(
            f"the repository has {name}, and a fixture's `{FROZEN}` becomes `.git`",
            "if that is a cell, move the corpus to a repository of its own, and use a fix from "
            "after the move: a team must not be given other cells",
        )


def _cannot_be_copied(folder: Path, name: str, mode: str) -> bool:
    is_stray = (folder / name).is_symlink() and leads_out(folder / name, folder)
    return mode.startswith(_SUBMODULE) or is_stray or not set(LITTER).isdisjoint(name.split("/"))


def _known_before(fix: Fix, past: Repository) -> list[str]:
    """A fix that reverts a commit can be read in the log."""
    modified = {name for name, letter in fix.changes().items() if letter == "M"}
    rows = (row.partition("\t") for row in fix.repository.fields("ls-tree", "-rz", fix.commit))
    known = set(past.lines("rev-list", "--objects", "--no-object-names", "HEAD"))
    return [name for facts, _, name in rows if name in modified and facts.split()[2] in known]
