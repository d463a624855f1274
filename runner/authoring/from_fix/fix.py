"""A fix in the user's repository: its commits, its files and its message."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

from runner.git.operator import git
from runner.git.repository import Repository
from runner.util.errors import UserError
from runner.util.globs import matches_path
from runner.util.text import decode

_TEST_FOLDERS = ("test", "tests", "__tests__", "__snapshots__", "__mocks__", "testdata")
_TEST_FOLDERS_AT_THE_TOP = ("spec", "specs", "testing", "t")
"""Further down, these are as often a part of the product."""
_TEST_FILES = (
    *("test_*.py", "*_test.py", "*_tests.py", "tests.py", "test.py", "*_test.go", "*_spec.rb"),
    *("*.test.*", "*.spec.*", "*.test-d.ts", "test.*js", "test.ts", "test-*.*js", "*[-_]test.*js"),
)
_MAIN_LINES = ("main", "master", "trunk", "develop")
_DIFF = ("diff-tree", "-r", "--no-renames", "--ignore-submodules")
_TRAILER = re.compile(
    r"(?im)^(?:[\w-]+-by|Change-Id|PR-URL|Refs|Cc):.*\n?|^\(cherry picked from .*\n?"
)


@dataclass(frozen=True)
class Fix:
    repository: Repository
    """Its git folder alone: the working tree is never read."""
    folder: str
    """Where the commands run, from the top of the repository. Empty for the top."""
    base: str
    commit: str

    def changes(self) -> dict[str, str]:
        """Each path, with git's letter: A, D, M or T."""
        fields = self.repository.fields(*_DIFF, "--name-status", "-z", self.base, self.commit)
        return dict(zip(fields[1::2], fields[::2], strict=True))

    def files(self, commit: str) -> list[str]:
        return self.repository.fields("ls-tree", "-r", "-z", "--name-only", commit)

    def patch(self, paths: Sequence[str]) -> bytes:
        flags = ("--patch", "--binary", "--full-index", self.base, self.commit)
        return (
            self.repository.run("--literal-pathspecs", *_DIFF, *flags, "--", *paths)
            if paths
            else b""
        )

    def message(self) -> str:
        """Of each of its commits, without the names of people, or an id that leads to it."""
        log = ("log", "--reverse", "--no-show-signature", "--encoding=UTF-8", "--format=%B")
        text = decode(self.repository.run(*log, f"{self.base}..{self.commit}"))
        return re.sub(r"\n{3,}", "\n\n", _TRAILER.sub("", text.replace("\r\n", "\n"))).strip()

    def branch(self) -> str:
        """The line that the fix was made for. The name of the fix's own branch may describe it."""
        holding = ("for-each-ref", "--format=%(refname)", f"--contains={self.base}")
        refs = self.repository.lines(*holding, "refs/heads", "refs/remotes/origin")
        names = [name for name in map(_short, refs) if name != "HEAD"]
        default = _short(self.repository.maybe("symbolic-ref", "refs/remotes/origin/HEAD") or "")
        current = _short(self.repository.branch() or "")
        liked = (default, current if current in _MAIN_LINES else "", *_MAIN_LINES, current, *names)
        return next((name for name in liked if name in names), _MAIN_LINES[0])


def find_fix(folder: Path, revision: str) -> Fix:
    """`revision` is one commit, or `A..B` for all that B has beyond A."""
    if not (git_dir := git(folder, "rev-parse", "--absolute-git-dir")):
        raise UserError(f"{folder} is not in a git repository that git will open for you")
    repository = Repository(Path(git_dir))

    def commit_of(name: str) -> str:
        asked = ("rev-parse", "--verify", "--quiet", "--end-of-options")
        if not (
            (found := repository.maybe(*asked, name))
            and (found := repository.maybe(*asked, f"{found}^{{commit}}"))
        ):
            raise UserError(f"{folder} has no commit `{name}`", "`git log --oneline` lists them")
        return found

    start, is_range, end = revision.rpartition("..")
    commit = commit_of(end or "HEAD")
    before = (
        ("merge-base", commit_of(start or "HEAD"), commit)
        if is_range
        else ("rev-parse", "--verify", f"{commit}^")
    )
    if (base := repository.maybe(*before)) in (None, commit) or not base:
        raise UserError(
            f"`{revision}` has no commit before it to start from",
            "name a later commit; in a shallow clone, first run `git fetch --unshallow`",
        )
    return Fix(
        repository, (git(folder, "rev-parse", "--show-prefix") or "").rstrip("/"), base, commit
    )


def test_globs(paths: Sequence[str]) -> list[str]:
    """Globs that cover the tests among these files, going by their names."""
    found, offered = set(), _test_kits(paths)
    for path in paths:
        *folders, name = path.split("/")
        for depth, folder in enumerate(folders):
            is_named = folder in _TEST_FOLDERS or (not depth and folder in _TEST_FOLDERS_AT_THE_TOP)
            if is_named and (place := "/".join(folders[: depth + 1])) not in offered:
                found.add(place)
                break
        else:
            found.update([f"**/{it}" for it in _TEST_FILES if fnmatchcase(name, it)][:1])
    return sorted(found)


def _test_kits(paths: Sequence[str]) -> set[str]:
    """Python packages such as `django/test`, which hold tools for testing and no test."""
    mark = "/test/__init__.py"
    kits = {path.removesuffix("/__init__.py") for path in paths if path.endswith(mark)}
    tests = [it for it in paths if any(fnmatchcase(it.split("/")[-1], n) for n in _TEST_FILES)]
    return {kit for kit in kits if not any(it.startswith(f"{kit}/") for it in tests)}


def is_among(path: str, globs: Sequence[str]) -> bool:
    return any(matches_path(path, glob) for glob in globs)


def _short(ref: str) -> str:
    return re.sub("^refs/(heads|remotes/origin)/", "", ref)
