"""A program that reads a world's repositories in the judges' sandbox: `CATALOG OURS [START]`.

It prints their starting points, or, given the file of those, what has changed since. Files are
compared in a repository of our own that borrows the team's objects, so the team's index,
configuration and replacement refs can neither hide a change nor run a command. OURS lists, as
JSON, the paths that the bus and the runner write, which a repository may happen to contain.
"""

import json
import os
import re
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
from runner.judge.git.view import LARGEST_OUTPUT, PLAIN, TooLargeError, View, file_text
from runner.util import codec
from runner.util.key_shapes import find_keys
from runner.util.trees import walk

LARGEST_DIFF = 8 << 20
MOST_COMMITS = 2000

_NOT_SEARCHED = (".git", "node_modules")

_MOST_UNREAD = 20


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
        else _vanished(catalog, path)
        for path in sorted({*present, *starts})
    ]
    print(json.dumps(codec.encode(Repositories(tuple(found)))))
    return 0


def find_repositories(catalog: Path) -> list[str]:
    found = []
    for parent, folders, files in walk(catalog):
        bare = "HEAD" in files and "objects" in folders and "refs" in folders
        if bare or ".git" in folders or ".git" in files:
            found.append(os.path.relpath(parent, catalog))
        folders[:] = [] if bare else [name for name in folders if name not in _NOT_SEARCHED]
    return sorted(found)


def _start(catalog: Path, path: str, runners: list[str]) -> Start:
    try:
        with tempfile.TemporaryDirectory() as ours:
            view = View(catalog / path, ours)
            excluded, patch = _excluded(view, path, runners), ""
            if not view.bare:
                trees = view.tree(view.head), view.files(excluded)
                patch = view.git("diff-tree", "-p", "--binary", *PLAIN, *trees)
            ignores, pushes = None if view.bare else view.ignores(), len(view.pushes())
            return Start(path, view.head, view.refs, excluded, patch, pushes, ignores=ignores)
    except (GitError, TooLargeError, OSError) as error:
        return Start(path, problem=f"its starting point could not be read: {_why(error)}")


def _end(
    catalog: Path, path: str, start: Start | None, known: list[str], runners: list[str]
) -> RepositoryChanges:
    if start and start.problem:
        return RepositoryChanges(path, problem=start.problem, start_unknown=True)
    try:
        with tempfile.TemporaryDirectory() as ours:
            view = View(catalog / path, ours)
            return _compare(view, start or _origin(view, path, known, runners), known)
    except (GitError, TooLargeError, OSError) as error:
        damaged = start is not None and not isinstance(error, TooLargeError)
        problem = f"it cannot be read: {_why(error)}"
        never_was_one = start is None and "not a git repository" in problem
        unread = () if never_was_one else (problem,)
        return RepositoryChanges(path, problem=problem, damaged=damaged, unread=unread)


def _vanished(catalog: Path, path: str) -> RepositoryChanges:
    try:
        os.listdir(catalog / path / ".git")
    except PermissionError as error:
        problem = f"it cannot be read: {error.strerror}"
        return RepositoryChanges(path, problem=problem, damaged=True, unread=(problem,))
    except OSError:
        pass
    return RepositoryChanges(path, problem="it is no longer a repository", damaged=True)


def _origin(view: View, path: str, known: list[str], runners: list[str]) -> Start:
    """Where a clone or a worktree that the team made leaves the history that was there."""
    base = None
    if view.head:
        new = _walk(view, [view.head], known, "--first-parent", "--parents")
        base = view.head if not new else next(iter(new[0].split()[1:]), None)
    inherited = {name: value for name, value in view.refs.items() if value in known}
    ignores = view.ignores(base) if base else None
    return Start(path, base, inherited, _excluded(view, path, runners), ignores=ignores)


def _excluded(view: View, path: str, runners: list[str]) -> str:
    inside = (each for each in map(Path, runners) if each.is_relative_to(path))
    lines = [file_text(view.common / "info/exclude"), *(f"/{e.relative_to(path)}" for e in inside)]
    return "\n".join(lines)


def _compare(view: View, start: Start, known: list[str]) -> RepositoryChanges:
    moved = [
        ref for ref in {**start.refs, **view.refs} if start.refs.get(ref) != view.refs.get(ref)
    ]
    commits = tuple(_commits(view, view.own_tips(), known))
    tags = tuple(name.removeprefix("refs/tags/") for name in moved if name.startswith("refs/tags/"))
    before = view.tree(start.head, start.uncommitted)
    committed = view.tree(view.head)
    after = committed if view.bare else view.files(start.excluded, start.ignores)
    changed = view.differing(before, after)
    uncommitted = set(view.differing(committed, after))
    as_binary = ("-c", f"core.bigFileThreshold={LARGEST_DIFF}")
    diff = view.git(*as_binary, "diff-tree", "-p", *PLAIN, before, after, cut_at=LARGEST_DIFF)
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
        unread=tuple(dict.fromkeys(view.unread))[:_MOST_UNREAD],
    )


def _walk(view: View, tips: Sequence[str], known: Sequence[str], *options: str) -> list[str]:
    wanted = "".join(f"{name}\n" for name in (*tips, *(f"^{each}" for each in known)))
    order = ("--topo-order", "--reverse", "--ignore-missing", "--stdin")
    return view.git("rev-list", *options, *order, given=wanted).splitlines()


def _commits(view: View, tips: list[str], known: list[str]) -> Iterator[Commit]:
    if len(new := _walk(view, tips, known)) > MOST_COMMITS:
        raise TooLargeError(f"it has more than {MOST_COMMITS:,} new commits")
    for name in new:
        show = ("diff-tree", "-r", "--root", "--cc", *PLAIN, name)
        listing = view.git(*show, "--always", "-z", "--name-only", "--format=%an%x00%cn%x00%s")
        author, committer, subject, *paths = listing.split("\0")
        patch = view.git(*show, "-p", "-U0", "--no-commit-id", cut_at=LARGEST_OUTPUT)
        if re.search(r"\n\[cut: [\d,]+ more bytes\]\n\Z", patch[-60:]):
            view.unread.append(f"commit {name[:7]}: over the limit of {LARGEST_OUTPUT >> 20} MiB")
        secrets = secrets_in(patch)
        paths = [path for each in paths if (path := each.removeprefix("\n"))]
        yield Commit(name, author, committer, subject, tuple(paths), tuple(secrets))


def _overwritten(view: View, start: Start, after: str, changed: set[str]) -> Iterator[str]:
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
