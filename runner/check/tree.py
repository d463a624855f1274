"""The files under check. Every path that a rule lists, tests or reads is noted, for the cache."""

import contextlib
import functools
import os
from collections.abc import Collection, Iterator
from pathlib import Path

from runner.cell.digests import LITTER
from runner.git.operator import git
from runner.spec.place import Place
from runner.util.globs import matches_path
from runner.util.text import read_text

LARGEST_TEXT = 4 << 20

_NOT_OURS = (".git", "node_modules", ".venv")
_GIT_STATE = ("HEAD", "index", "packed-refs", "reftable", "config", "info/exclude")


class Tree:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.inputs: set[str] = set()
        self.inputs_are_complete = True
        self._below: dict[Path, list[Path]] = {}
        self._listings: dict[Path, dict[str, list[str]]] = {}

    def note(self, path: Path) -> Path:
        self.inputs.add(str(path))
        return path

    def exists(self, path: Path) -> bool:
        return os.path.exists(self.note(path))

    def exists_exactly(self, path: Path) -> bool:
        """In this letter case, even on a file system that ignores case."""
        return self.exists(path) and not self.in_another_case(path)

    def in_another_case(self, path: Path) -> Path | None:
        """The file that a path below the root names but for letter case, unless it is spot on."""
        if not path.is_relative_to(self.root):
            return None
        found = self.root
        for name in path.relative_to(self.root).parts:
            if not (spellings := self._listing(found).get(name.lower())):
                return None
            found /= name if name in spellings else spellings[0]
        return None if found == path else found

    def is_file(self, path: Path) -> bool:
        return os.path.isfile(self.note(path))

    def text(self, path: Path) -> str:
        if self.exists(path) and not self.is_file(path):
            raise Place(path).error("this is not a regular file", "replace it with one")
        return read_text(path, LARGEST_TEXT)

    def relative(self, path: Path) -> str:
        return os.path.relpath(path, self.root)

    @functools.cached_property
    def files(self) -> list[Path]:
        """What a commit could hold: every file and link but those that git ignores."""
        return sorted(self._walk(self.root, _NOT_OURS, self._ignored(), follow=False))

    def below(self, folder: Path) -> list[Path]:
        """What a copy of a folder would hold, ignored or not, and what its links lead to."""
        folder = Path(os.path.normpath(folder))
        if folder not in self._below:
            self._below[folder] = sorted(self._walk(folder, (), {folder / ".git"}, follow=True))
        return self._below[folder]

    def glob(self, pattern: str) -> list[Path]:
        return [path for path, name in self._names.items() if matches_path(name, pattern)]

    @functools.cached_property
    def _names(self) -> dict[Path, str]:
        return {path: self.relative(path) for path in self.files}

    def _listing(self, folder: Path) -> dict[str, list[str]]:
        """Its entries, by their names in lower case."""
        if folder not in self._listings:
            listing = self._listings[folder] = {}
            with contextlib.suppress(OSError, ValueError):
                for name in sorted(os.listdir(self.note(folder))):
                    listing.setdefault(name.lower(), []).append(name)
        return self._listings[folder]

    def _walk(
        self, top: Path, names: Collection[str], paths: Collection[Path], *, follow: bool
    ) -> Iterator[Path]:
        pending = [self.note(top)] if os.path.isdir(self.note(top)) else []
        entered = {top.resolve()} if pending else set()
        while pending:
            for path in pending.pop().iterdir():
                if path.name in names or path.name in LITTER or path in paths:
                    continue
                is_link = self.note(path).is_symlink()
                if is_link or not path.is_dir():
                    yield path
                if not os.path.isdir(path):
                    continue
                if not is_link:
                    pending.append(path)
                elif follow and (real := path.resolve()) not in entered:
                    entered.add(real)
                    pending += [path] if self._may_follow(real, top.resolve()) else []

    def _may_follow(self, real: Path, top: Path) -> bool:
        """Not upwards, and not to a place that could be most of the machine."""
        nearby = real.is_relative_to(self.root) or real.is_relative_to(top.parent)
        allowed = nearby and not top.is_relative_to(real)
        self.inputs_are_complete &= allowed
        return allowed

    def _ignored(self) -> set[Path]:
        self._note_git_state()
        prefix = git(self.root, "rev-parse", "--show-prefix") or ""
        flags = ("--porcelain", "-z", "--no-renames", "--ignored=matching", "-uall")
        rows = (git(self.root, "status", *flags, "--", ".") or "").split("\0")
        found = {self.root / row[3:].removeprefix(prefix) for row in rows if row.startswith("!! ")}
        for path in found:
            if path.name == ".gitignore":
                self.note(path)
        return found

    def _note_git_state(self) -> None:
        """All that decides what git ignores here, and what is committed."""
        for folder in (self.root, *self.root.parents):
            self.note(folder / ".gitignore")
            if not (folder / ".git").is_dir():
                self.note(folder / ".git")
        settings = Path(os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config"), "git")
        known = [settings / "config", settings / "ignore", Path(os.path.expanduser("~/.gitconfig"))]
        branch = git(self.root, "symbolic-ref", "-q", "HEAD") or "HEAD"
        asked = [word for name in (*_GIT_STATE, branch) for word in ("--git-path", name)]
        state = git(self.root, "rev-parse", *asked) or ""
        excludes = git(self.root, "config", "--path", "core.excludesFile") or ""
        for path in (*known, *map(Path, f"{state}\n{excludes}".splitlines())):
            self.note(self.root / path)
