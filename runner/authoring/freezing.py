"""Turning a repository into a `_git` fixture that a corpus can commit, and back.

The fixture is built afresh from a list of what belongs in it, so nothing else can slip through.
"""

import os
import shutil
import tempfile
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

from runner.authoring.folder import set_aside
from runner.check.fixtures.problems import fixture_problems
from runner.git.repository import Repository
from runner.harness.table import HARNESSES
from runner.spec.place import SourceError
from runner.util.errors import UserError, suggestion
from runner.util.files import remove_tree
from runner.util.text import plural, read_text
from runner.util.trees import plain_files

FROZEN = "_git"
SEAT_FILES = (
    *(n for h in HARNESSES.values() for n in (h.contract.loaders[0], h.contract.persona) if n),
    *(f"{harness.config_name}/" for harness in HARNESSES.values()),
)
"""What a workspace holds for its seat, and is no part of the repository."""

_KEPT_REFS = ("refs/heads/", "refs/tags/")
_UNFINISHED = {
    "MERGE_HEAD": "merge",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "REVERT_HEAD": "revert",
    "rebase-merge": "rebase",
    "rebase-apply": "rebase",
}
_SUBMODULE = "160000"
_LARGEST_EXCLUDE = 1 << 20


@dataclass(frozen=True)
class Frozen:
    path: Path
    head: str | None
    refs: tuple[str, ...]
    commits: int
    size: int
    """In bytes."""
    uncommitted: tuple[str, ...]
    """Paths that `git status` will show the team."""
    left_out: tuple[str, ...]
    original: Path
    """Where the repository as it was has been put."""
    warnings: tuple[SourceError, ...]
    """What is still ahead of HEAD, and what a commit of the corpus would lack or change."""


def freeze(folder: Path, keep_config: Sequence[str] = (), *, drop_ahead: bool = False) -> Frozen:
    """Replace the `.git` or `_git` in `folder` with a minimal `_git`."""
    source = _source(folder.resolve())
    target, partial = (source.git_dir.with_name(name) for name in (FROZEN, f"{FROZEN}.partial"))
    with tempfile.TemporaryDirectory(prefix="cellrun-freeze-") as scratch:
        copy = minimal_copy(source, Path(scratch, "git"), keep_config, drop_ahead=drop_ahead)
        head, refs = copy.head(), copy.refs()
        commits = int(copy.text("rev-list", "--count", "--all"))
        changed = copy.fields("status", "--porcelain", "--no-renames", "-z")
        left_out = _left_out(source, refs, keep_config)
        remove_tree(partial)
        shutil.copytree(copy.git_dir, partial, ignore=shutil.ignore_patterns("refs"))
    original = set_aside(source.git_dir)
    partial.rename(target)
    return Frozen(
        path=target,
        head=head,
        refs=tuple(refs),
        commits=commits,
        size=sum(path.stat().st_size for path in plain_files(target)),
        uncommitted=tuple(row[3:] for row in changed if row[3:] != f"{FROZEN}/"),
        left_out=tuple(left_out),
        original=original,
        warnings=tuple(fixture_problems([target.parent], target.parent)),
    )


def thaw(folder: Path) -> Path:
    """Make a fixture an ordinary repository again, to edit it."""
    frozen, live = folder / FROZEN, folder / ".git"
    if os.path.lexists(live):
        raise UserError(f"{folder} already has a .git", "`cellrun freeze` freezes it")
    if not (frozen / "HEAD").is_file():
        raise UserError(f"{folder} has no {FROZEN} to thaw")
    _restore_empty_folders(frozen)
    return frozen.rename(live)


def minimal_copy(
    source: Repository, git_dir: Path, keep_config: Sequence[str] = (), *, drop_ahead: bool = False
) -> Repository:
    """Branches, tags, HEAD and the index, with the objects that they reach in one pack."""
    object_format = source.text("rev-parse", "--show-object-format")
    copy = Repository.create(git_dir, source.work_tree, object_format=object_format)
    refs = {name: tip for name, tip in source.refs().items() if name.startswith(_KEPT_REFS)}
    head, branch, index = source.head(), source.branch(), source.fields("ls-files", "--stage", "-z")
    if drop_ahead:
        merged = ("for-each-ref", "--format=%(refname)", f"--merged={head}")
        behind = set(source.lines(*merged)) if head else set()
        refs = {name: tip for name, tip in refs.items() if name in behind}
    staged = [entry.split(" ")[1] for entry in index if not entry.startswith(_SUBMODULE)]
    if tips := sorted({*refs.values(), *staged, *([head] if head else [])}):
        source.run(
            *("-c", "pack.writeReverseIndex=false", "pack-objects", "--quiet", "--revs"),
            *("--threads=1", "--no-reuse-object", str(git_dir / "objects/pack/pack")),
            given="".join(f"{tip}\n" for tip in tips).encode(),
        )
    for pack in (git_dir / "objects/pack").iterdir():
        pack.chmod(0o644)
    if (shallow := source.git_dir / "shallow").is_file():
        shutil.copyfile(shallow, git_dir / "shallow")
    _write_lines(git_dir / "HEAD", [f"ref: {branch}" if branch else str(head)])
    _write_lines(git_dir / "packed-refs", [f"{tip} {name}" for name, tip in refs.items()])
    # Entries made this way have no inode, owner or time of this machine.
    entries = os.fsencode("".join(f"{entry}\0" for entry in index))
    copy.run("update-index", "-z", "--index-info", given=entries)
    _write_lines(git_dir / "info/exclude", _excluded(source))
    if source.work_tree and (source.work_tree / ".gitattributes").exists():
        # In the corpus's commit, the repository's own rules would reach into this folder.
        _write_lines(git_dir / ".gitattributes", ["* -text -ident -working-tree-encoding"])
    settings = _settings(source)
    for key in keep_config:
        known = [name for name, _ in settings]
        if not (values := [value for name, value in settings if name.lower() == key.lower()]):
            raise UserError(f"{source.git_dir}/config does not set `{key}`", suggestion(key, known))
        for value in values:
            copy.run("config", "--add", key, value)
    return copy


def _source(folder: Path) -> Repository:
    found = [path for path in (folder / ".git", folder / FROZEN) if os.path.lexists(path)]
    if not found:
        raise UserError(
            f"{folder} has no .git", "name the top folder of a repository that has a working tree"
        )
    if len(found) > 1:
        raise UserError(f"{folder} has both .git and {FROZEN}", "remove the one that is stale")
    if any(folder.glob("cells/*/*.kdl")):
        raise UserError(f"{folder} is a corpus, not a fixture", "name a folder inside a cell")
    git_dir = found[0]
    if git_dir.is_symlink() or not git_dir.is_dir():
        raise UserError(
            f"{git_dir} only points to a repository, as in a linked worktree or a submodule",
            "freeze a clone of it",
        )
    if any((git_dir / "worktrees").glob("*")):
        raise UserError(
            f"{folder} has linked worktrees, which hold paths of this machine",
            "remove them with `git worktree remove`, and let a `run` step of the cell add them",
        )
    for name, operation in _UNFINISHED.items():
        if (git_dir / name).exists():
            raise UserError(f"{folder} is in the middle of a {operation}", "finish it, or abort it")
    _restore_empty_folders(git_dir)
    source = Repository(git_dir, folder)
    if source.run("ls-files", "--unmerged"):
        raise UserError(f"{folder} has unresolved conflicts", "resolve them first")
    return source


def _restore_empty_folders(git_dir: Path) -> None:
    """Git needs them, and a corpus's own git does not keep them."""
    for name in ("objects", "refs"):
        (git_dir / name).mkdir(exist_ok=True)


def _excluded(source: Repository) -> list[str]:
    file = source.git_dir / "info/exclude"
    lines = read_text(file, _LARGEST_EXCLUDE).split("\n") if file.is_file() else []
    untracked = source.fields("ls-files", "--others", "--directory", "-z", "--", *SEAT_FILES)
    patterns = [line for line in lines if line.strip() and not line.startswith("#")]
    return [*dict.fromkeys([*patterns, *(f"/{name}" for name in SEAT_FILES if name in untracked)])]


def _settings(source: Repository) -> list[tuple[str, str]]:
    rows = (row.partition("\n") for row in source.fields("config", "--local", "--list", "-z"))
    return [(key, value if has_value else "true") for key, has_value, value in rows]


def _left_out(source: Repository, refs: Collection[str], keep_config: Sequence[str]) -> list[str]:
    """What an author may have meant the team to get."""
    kept = [key.lower() for key in keep_config]
    hooks = [path for path in source.git_dir.glob("hooks/*") if path.suffix != ".sample"]
    dropped = (key for key, _ in _settings(source) if key.lower() not in kept)
    settings = [f"setting {key}" for key in dropped if not key.startswith(("core.", "extensions."))]
    return [
        *(name for name in source.refs() if name not in refs),
        *dict.fromkeys(settings),
        *([plural(len(hooks), "hook")] if hooks else []),
    ]


def _write_lines(path: Path, lines: Sequence[str]) -> None:
    if lines:
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(os.fsencode("".join(f"{line}\n" for line in lines)))
