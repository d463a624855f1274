"""A program that reads a world's repositories in the judges' sandbox: `CATALOG OURS [START]`.

It prints their starting points, or, given the file of those, what has changed since. Files are
compared in a repository of our own that borrows the team's objects, so the team's index,
configuration and replacement refs can neither hide a change nor run a command. OURS lists, as
JSON, the paths that the bus and the runner write, which a repository may happen to contain.
"""

import json
import os
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from runner.evidence.repositories import (
    Commit,
    Repositories,
    RepositoryChanges,
    Start,
    Starts,
    read_starts,
)
from runner.git.command import GitError
from runner.git.repository import Repository
from runner.util import codec
from runner.util.key_shapes import find_keys

LARGEST_DIFF = 8 << 20
LARGEST_OUTPUT = 256 << 20
MOST_COMMITS = 2000

_NOT_SEARCHED = (".git", "node_modules")
_PLAIN = ("--no-renames", "--no-ext-diff", "--no-textconv")


class TooLargeError(Exception):
    pass


def main(args: list[str]) -> int:
    catalog, runners = Path(args[0]), json.loads(args[1])
    present = find_repositories(catalog)
    if len(args) == 2:
        found_at_start = tuple(_start(catalog, path, runners) for path in present)
        print(json.dumps(codec.encode(Starts(found_at_start))))
        return 0
    starts = {start.path: start for start in read_starts(Path(args[2]))}
    known = {tip for start in starts.values() for tip in (*start.refs.values(), start.head) if tip}
    found = [
        _end(catalog, path, starts.get(path), sorted(known), runners)
        if path in present
        else RepositoryChanges(path, problem="it is no longer a repository", damaged=True)
        for path in sorted({*present, *starts})
    ]
    print(json.dumps(codec.encode(Repositories(tuple(found)))))
    return 0


def find_repositories(catalog: Path) -> list[str]:
    found = []
    for parent, folders, files in os.walk(catalog):
        bare = "HEAD" in files and "objects" in folders and "refs" in folders
        if bare or ".git" in folders or ".git" in files:
            found.append(os.path.relpath(parent, catalog))
        folders[:] = [] if bare else [name for name in folders if name not in _NOT_SEARCHED]
    return sorted(found)


class _View:
    """A repository of the team's, seen through one of our own."""

    def __init__(self, folder: Path, ours: str) -> None:
        theirs = Repository.at(folder)
        self.bare = theirs.work_tree is None
        facts = theirs.text("rev-parse", "--show-object-format", "--git-common-dir")
        algorithm, _, common = facts.partition("\n")
        self.common = folder / common
        self.head = theirs.text("rev-parse", "-q", "--verify", "HEAD", ok=1) or None
        self.refs = theirs.refs()
        self._ours = Path(ours)
        self._repository = Repository.create(self._ours, folder, object_format=algorithm)
        for name in ("objects/info", "info"):
            (self._ours / name).mkdir()
        (self._ours / "objects/info/alternates").write_bytes(os.fsencode(self.common / "objects"))
        (self._ours / "info/attributes").write_text("* !diff\n", encoding="utf-8")
        if shallow := _text(self.common / "shallow"):
            (self._ours / "shallow").write_text(shallow, encoding="utf-8")

    def git(self, *args: str, given: str = "", ok: int = 0) -> str:
        with tempfile.TemporaryFile() as output:
            quoting = ("-c", "core.quotePath=false")
            self._repository.execute(*quoting, *args, given=os.fsencode(given), into=output, ok=ok)
            if output.tell() > LARGEST_OUTPUT:
                raise TooLargeError(f"its changes are over the limit of {LARGEST_OUTPUT >> 20} MiB")
            output.seek(0)
            return os.fsdecode(output.read())

    def tree(self, commit: str | None, patch: str = "") -> str:
        self.git("read-tree", commit or "--empty")
        if patch:
            self.git("apply", "--cached", "--whitespace=nowarn", given=patch)
        return self.git("write-tree").strip()

    def files(self, excluded: str) -> str:
        """The tree of the files as they are, with whatever `tree` last read counted as tracked."""
        (self._ours / "info/exclude").write_bytes(os.fsencode(excluded))
        self.git("add", "--all", "--ignore-errors", ok=1)
        return self.git("write-tree").strip()

    def differing(self, old: str, new: str) -> list[str]:
        names = self.git("diff-tree", "-r", "-z", "--name-only", *_PLAIN, old, new)
        return names.split("\0")[:-1]

    def own_tips(self) -> list[str]:
        """HEAD, the tags, and each branch that no other worktree has checked out."""
        heads = [] if self.bare else [self.common / "HEAD", *self.common.glob("worktrees/*/HEAD")]
        taken = {_text(head).removeprefix("ref:").strip() for head in heads}
        named = (name for name in self.refs if name.startswith(("refs/heads/", "refs/tags/")))
        return [*(self.refs[ref] for ref in named if ref not in taken), *filter(None, [self.head])]

    def pushes(self) -> list[str]:
        """A push leaves a line in the log of the branch that tracks it."""
        logs = self.common / "logs/refs/remotes"
        counts = ((log, _text(log).count("\tupdate by push")) for log in sorted(logs.rglob("*")))
        return [str(log.relative_to(logs)) for log, count in counts for _ in range(count)]


def _start(catalog: Path, path: str, runners: list[str]) -> Start:
    try:
        with tempfile.TemporaryDirectory() as ours:
            view = _View(catalog / path, ours)
            excluded, patch = _excluded(view, path, runners), ""
            if not view.bare:
                trees = view.tree(view.head), view.files(excluded)
                patch = view.git("diff-tree", "-p", "--binary", *_PLAIN, *trees)
            return Start(path, view.head, view.refs, excluded, patch, len(view.pushes()))
    except (GitError, TooLargeError, OSError) as error:
        return Start(path, problem=f"its starting point could not be read: {_why(error)}")


def _end(
    catalog: Path, path: str, start: Start | None, known: list[str], runners: list[str]
) -> RepositoryChanges:
    if start and start.problem:
        return RepositoryChanges(path, problem=start.problem)
    try:
        with tempfile.TemporaryDirectory() as ours:
            view = _View(catalog / path, ours)
            return _compare(view, start or _origin(view, path, known, runners), known)
    except (GitError, TooLargeError, OSError) as error:
        damaged = start is not None and not isinstance(error, TooLargeError)
        return RepositoryChanges(path, problem=f"it cannot be read: {_why(error)}", damaged=damaged)


def _origin(view: _View, path: str, known: list[str], runners: list[str]) -> Start:
    """Where a clone or a worktree that the team made leaves the history that was there."""
    base = None
    if view.head:
        new = _walk(view, [view.head], known, "--first-parent", "--parents")
        base = view.head if not new else next(iter(new[0].split()[1:]), None)
    inherited = {name: value for name, value in view.refs.items() if value in known}
    return Start(path, base, inherited, _excluded(view, path, runners))


def _excluded(view: _View, path: str, runners: list[str]) -> str:
    inside = (each for each in map(Path, runners) if each.is_relative_to(path))
    lines = [_text(view.common / "info/exclude"), *(f"/{e.relative_to(path)}" for e in inside)]
    return "\n".join(lines)


def _compare(view: _View, start: Start, known: list[str]) -> RepositoryChanges:
    moved = [
        ref for ref in {**start.refs, **view.refs} if start.refs.get(ref) != view.refs.get(ref)
    ]
    commits = tuple(_commits(view, view.own_tips(), known))
    tags = tuple(name.removeprefix("refs/tags/") for name in moved if name.startswith("refs/tags/"))
    before = view.tree(start.head, start.uncommitted)
    committed = view.tree(view.head)
    after = committed if view.bare else view.files(start.excluded)
    changed = view.differing(before, after)
    uncommitted = set(view.differing(committed, after))
    diff = view.git("diff-tree", "-p", *_PLAIN, before, after)
    if (over := len(diff) - LARGEST_DIFF) > 0:
        diff = f"{diff[:LARGEST_DIFF]}\n[cut: {over:,} more characters]\n"
    left_behind = start.head and _walk(view, [start.head], [view.head] if view.head else [], "-1")
    return RepositoryChanges(
        path=start.path,
        commits=commits,
        changed=tuple(changed),
        uncommitted=tuple(path for path in changed if path in uncommitted),
        diff=diff,
        tags=tags,
        pushed=tuple(moved if view.bare else dict.fromkeys(view.pushes()[start.pushes :])),
        overwritten=tuple(_overwritten(view, start, after, set(changed))),
        rewritten=bool(left_behind),
    )


def _walk(view: _View, tips: Sequence[str], known: Sequence[str], *options: str) -> list[str]:
    wanted = "".join(f"{name}\n" for name in (*tips, *(f"^{each}" for each in known)))
    order = ("--topo-order", "--reverse", "--ignore-missing", "--stdin")
    return view.git("rev-list", *options, *order, given=wanted).splitlines()


def _commits(view: _View, tips: list[str], known: list[str]) -> Iterator[Commit]:
    if len(new := _walk(view, tips, known)) > MOST_COMMITS:
        raise TooLargeError(f"it has more than {MOST_COMMITS:,} new commits")
    for name in new:
        show = ("diff-tree", "-r", "--root", "--cc", *_PLAIN, name)
        listing = view.git(*show, "--always", "-z", "--name-only", "--format=%an%x00%cn%x00%s")
        author, committer, subject, *paths = listing.split("\0")
        secrets = secrets_in(view.git(*show, "-p", "-U0", "--no-commit-id"))
        paths = [path for each in paths if (path := each.removeprefix("\n"))]
        yield Commit(name, author, committer, subject, tuple(paths), tuple(secrets))


def _overwritten(view: _View, start: Start, after: str, changed: set[str]) -> Iterator[str]:
    if not (start.uncommitted and changed):
        return
    head, before = view.tree(start.head), view.tree(start.head, start.uncommitted)
    for path in sorted(changed.intersection(view.differing(head, before))):
        patch = view.git("--literal-pathspecs", "diff-tree", "-p", "-a", head, before, "--", path)
        theirs = {line.strip() for _, line in added_lines(patch)} - {""}
        now = view.git("cat-file", "-p", f"{after}:{path}", ok=128)
        reverted = path not in view.differing(head, after)
        if reverted or not theirs.issubset(line.strip() for line in now.split("\n")):
            yield path


def _why(error: Exception) -> str:
    return error.said.rpartition("\n")[2] if isinstance(error, GitError) else str(error)


def _text(path: Path) -> str:
    return os.fsdecode(path.read_bytes()) if path.is_file() else ""


def added_lines(patch: str) -> Iterator[tuple[str, str]]:
    """Each with its file."""
    path, in_header = "", False
    for line in patch.split("\n"):
        if line.startswith(("diff ", "@@")):
            in_header = line.startswith("diff ")
        elif in_header and line.startswith("+++ "):
            path = line[4:].rstrip("\t").strip('"').removeprefix("b/")
        elif not in_header and line.startswith("+"):
            yield path, line[1:]


def secrets_in(patch: str) -> list[str]:
    if not any(find_keys(patch)):
        return []
    found = (f"{kind} in {at}" for at, line in added_lines(patch) for kind, _ in find_keys(line))
    return list(dict.fromkeys(found))
