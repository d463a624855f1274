"""A repository of the team's, seen through one of our own that borrows its objects."""

import os
import re
import tempfile
from collections.abc import Mapping
from pathlib import Path

from runner.git.repository import Repository
from runner.util.files import read_or_empty

LARGEST_OUTPUT = 256 << 20
PLAIN = ("--no-renames", "--no-ext-diff", "--no-textconv")

_SETTINGS = ("-c", "core.quotePath=false", "-c", "core.compression=1")
_UNREADABLE = re.compile(r"(?m)^(?:warning|error): (.*(?:Permission denied|name too long))$")
_TOOL_CACHES = {".pytest_cache", ".mypy_cache", ".ruff_cache", ".hypothesis"}
"""Each comes with a .gitignore of its own, and only from running a tool."""


class TooLargeError(Exception):
    pass


class View:
    def __init__(self, folder: Path, ours: str) -> None:
        theirs = Repository.at(folder)
        self.bare = theirs.work_tree is None
        facts = theirs.text("rev-parse", "--show-object-format", "--git-common-dir")
        algorithm, _, common = facts.partition("\n")
        self.common = folder / common
        self.unread: list[str] = []
        self._folder = folder
        self.head = theirs.text("rev-parse", "-q", "--verify", "HEAD", ok=1) or None
        self.refs = theirs.refs()
        self._ours = Path(ours)
        self._repository = Repository.create(self._ours, folder, object_format=algorithm)
        for name in ("objects/info", "info"):
            (self._ours / name).mkdir()
        (self._ours / "objects/info/alternates").write_bytes(os.fsencode(self.common / "objects"))
        (self._ours / "info/attributes").write_text("* !diff\n", encoding="utf-8")
        if shallow := file_text(self.common / "shallow"):
            (self._ours / "shallow").write_text(shallow, encoding="utf-8")

    def git(self, *args: str, given: str = "", ok: int = 0, cut_at: int | None = None) -> str:
        """With `cut_at`, longer output is cut and says so, where it would otherwise be an error."""
        with tempfile.TemporaryFile() as output:
            fed = os.fsencode(given)
            done = self._repository.execute(*_SETTINGS, *args, given=fed, into=output, ok=ok)
            self.unread += _UNREADABLE.findall(os.fsdecode(done.stderr))
            if (size := output.tell()) > LARGEST_OUTPUT and cut_at is None:
                raise TooLargeError(f"its changes are over the limit of {LARGEST_OUTPUT >> 20} MiB")
            output.seek(0)
            text, over = os.fsdecode(output.read(cut_at)), size - output.tell()
            return f"{text}\n[cut: {over:,} more bytes]\n" if over else text

    def tree(self, commit: str | None, patch: str = "") -> str:
        self.git("read-tree", commit or "--empty")
        if patch:
            self.git("apply", "--cached", "--whitespace=nowarn", given=patch)
        return self.git("write-tree").strip()

    def files(self, excluded: str, ignores: Mapping[str, str] | None = None) -> str:
        """The tree of the files as they are, with whatever `tree` last read counted as tracked."""
        (self._ours / "info/exclude").write_bytes(os.fsencode(excluded))
        self._add_all()
        if ignores is not None and ignores != self.ignores():
            self._add_newly_ignored(ignores)
        return self.git("write-tree").strip()

    def ignores(self, commit: str | None = None) -> dict[str, str]:
        """The .gitignore files on disk, or in a commit."""
        if commit:
            names = self.git("ls-tree", "-r", "-z", "--name-only", commit).split("\0")
            named = (name for name in names if os.path.basename(name) == ".gitignore")
            return {name: self.git("cat-file", "-p", f"{commit}:{name}", ok=128) for name in named}
        # Git reads none below an ignored folder, and there may be thousands.
        visible = ("-co", "--exclude-standard", "--exclude=!.gitignore")
        names = self.git("ls-files", "-z", *visible, "--", ":(glob)**/.gitignore").split("\0")[:-1]
        return {name: os.fsdecode(read_or_empty(self._folder / name, 1 << 20)) for name in names}

    def _add_all(self) -> None:
        """Git refuses a nested repository with no commit, unless it tracks a path in there."""
        adding = ("add", "--all", "--ignore-errors")
        self.git(*adding, ok=1)
        entered: set[str] = set()
        while nested := self._untracked_repositories() - entered:
            entered |= nested
            empty = self.git("hash-object", "-w", "--stdin").strip()
            entries = "".join(f"100644 {empty}\t{name}.cellrun-absent\0" for name in nested)
            self.git("update-index", "-z", "--index-info", given=entries)
        if entered:
            self.git(*adding, ok=1)

    def _untracked_repositories(self) -> set[str]:
        names = self.git("ls-files", "-z", "-o", "--exclude-standard").split("\0")
        return {name for name in names if name.endswith("/")}

    def _add_newly_ignored(self, ignores: Mapping[str, str]) -> None:
        ignored = self.git("ls-files", "-z", "-oi", "--exclude-standard").split("\0")[:-1]
        hidden = [name for name in ignored if _TOOL_CACHES.isdisjoint(name.split("/"))]
        with tempfile.TemporaryDirectory() as rules:
            for name, text in ignores.items():
                Path(rules, name).parent.mkdir(parents=True, exist_ok=True)
                Path(rules, name).write_bytes(os.fsencode(text))
            asked = os.fsencode("".join(f"./{name}\0" for name in hidden))
            check = ("check-ignore", "--no-index", "-z", "--stdin")
            said = Repository(self._ours, Path(rules)).run(*check, given=asked, ok=1)
        rightly = set(os.fsdecode(said).split("\0"))
        readable = []
        for name in (name for name in hidden if f"./{name}" not in rightly):
            path = self._folder / name
            if not name.endswith("/") and (os.path.islink(path) or os.access(path, os.R_OK)):
                readable.append(f"{name}\0")
            else:
                self.unread.append(f"{name}: a new ignore rule hides it, and it cannot be read")
        self.git("update-index", "--add", "--replace", "-z", "--stdin", given="".join(readable))

    def differing(self, old: str, new: str) -> list[str]:
        names = self.git("diff-tree", "-r", "-z", "--name-only", *PLAIN, old, new)
        return names.split("\0")[:-1]

    def own_tips(self) -> list[str]:
        """HEAD, the tags, and each branch that no other worktree has checked out."""
        heads = [] if self.bare else [self.common / "HEAD", *self.common.glob("worktrees/*/HEAD")]
        taken = {file_text(head).removeprefix("ref:").strip() for head in heads}
        named = (name for name in self.refs if name.startswith(("refs/heads/", "refs/tags/")))
        return [*(self.refs[ref] for ref in named if ref not in taken), *filter(None, [self.head])]

    def pushes(self) -> list[str]:
        """A push leaves a line in the log of the branch that tracks it."""
        logs = self.common / "logs/refs/remotes"
        counts = (
            (log, file_text(log).count("\tupdate by push")) for log in sorted(logs.rglob("*"))
        )
        return [str(log.relative_to(logs)) for log, count in counts for _ in range(count)]


def file_text(path: Path) -> str:
    return os.fsdecode(path.read_bytes()) if path.is_file() else ""
