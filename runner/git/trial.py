"""Trying out a commit of the operator's files, and a checkout of it, without touching anything.

Git works in a scratch repository. That has a copy of the operator's index, ignore rules, attributes
and line-end settings, but no filter or hook, so nothing is run.
"""

import contextlib
import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from runner.git.on_disk import git_folders_of
from runner.git.operator import git
from runner.git.repository import Repository, copy_index
from runner.git.untrusted import object_format

_CARRIED = (
    *("core.autocrlf", "core.eol", "core.excludesfile", "core.attributesfile"),
    *("core.ignorecase", "core.precomposeunicode"),
)
_ALWAYS = ("core.safecrlf=false", "core.compression=0", "core.splitIndex=false")


@dataclass(frozen=True)
class IgnoreRule:
    file: Path
    line: int
    pattern: str


class TrialCommit:
    """Names are relative to `top`, the top of the working tree."""

    def __init__(self, top: Path, scratch: Path) -> None:
        self.top = top
        self._scratch = scratch
        self.consulted = [top / ".git"] if not (top / ".git").is_dir() else []
        """The files outside the working tree that decide the outcome, missing ones too."""
        self._originals: dict[Path, Path] = {}
        folders = git_folders_of(top)
        ids = object_format(folders[1]) if folders else "sha1"
        self._git = Repository.create(scratch / "git", top, object_format=ids)
        if folders:
            self._mirror(*folders)
        self.settings = self._read_settings()

    def staged(self) -> dict[str, str]:
        """The mode of each entry of the index."""
        rows = (row.split("\t", 1) for row in self._git.fields("ls-files", "--stage", "-z"))
        return {name: entry.split()[0] for entry, name in rows}

    def ignored(self, names: Iterable[str]) -> dict[str, IgnoreRule]:
        # `./` keeps a name that starts with a colon from being read as a pathspec's magic.
        asked = (f"./{name}" for name in names)
        said = self._ask("check-ignore", "--no-index", "--verbose", names=asked, ok=1)
        rows = zip(*[iter(said)] * 4, strict=True)
        return {
            name.removeprefix("./"): IgnoreRule(self._original(file), int(line), pattern)
            for file, line, pattern, name in rows
            if not pattern.startswith("!")
        }

    def attributes(self, names: Iterable[str], wanted: Sequence[str]) -> dict[str, dict[str, str]]:
        """Each is `set`, `unset` or a value. One that no rule mentions is left out."""
        found: dict[str, dict[str, str]] = {}
        said = self._ask("check-attr", *wanted, names=names)
        for name, attribute, value in zip(*[iter(said)] * 3, strict=True):
            if value != "unspecified":
                found.setdefault(name, {})[attribute] = value
        return found

    def checkouts(self, names: Sequence[str]) -> Iterator[Path]:
        """Add the files, and check them out: with the local settings, then with none."""
        self._ask("update-index", "--add", "--replace", names=names)
        local = self._git.git_dir / "info/attributes"
        converts = self.settings.keys() & {"core.autocrlf", "core.eol"}
        if converts or local.exists() or os.path.exists(self.settings["core.attributesfile"]):
            yield self._check_out(names, "here")
            local.unlink(missing_ok=True)
        yield self._check_out(names, "elsewhere", plain=True)

    def _check_out(self, names: Sequence[str], folder: str, *, plain: bool = False) -> Path:
        target = self._scratch / folder
        self._ask("checkout-index", f"--prefix={target}/", names=names, plain=plain, ok=1)
        return target

    def _ask(self, *args: str, names: Iterable[str], plain: bool = False, ok: int = 0) -> list[str]:
        carried = [] if plain else [f"{key}={value}" for key, value in self.settings.items()]
        options = [word for each in (*_ALWAYS, *carried) for word in ("-c", each)]
        given = os.fsencode("".join(f"{name}\0" for name in names))
        said = self._git.run(*options, *args, "-z", "--stdin", given=given, ok=ok)
        return os.fsdecode(said).split("\0")[:-1]

    def _mirror(self, own: Path, common: Path) -> None:
        self.consulted += [own / "index", own / "config.worktree", common / "config"]
        if (own / "index").is_file():
            copy_index(own, self._git)
        for name in ("info", "objects/info"):
            (self._git.git_dir / name).mkdir()
        (self._git.git_dir / "objects/info/alternates").write_bytes(bytes(common / "objects"))
        for name in ("info/exclude", "info/attributes"):
            self.consulted.append(common / name)
            if (common / name).is_file():
                shutil.copyfile(common / name, self._git.git_dir / name)
                self._originals[self._git.git_dir / name] = common / name

    def _original(self, written: str) -> Path:
        return self._originals.get(self.top / written, self.top / written)

    def _read_settings(self) -> dict[str, str]:
        home = Path(os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config"), "git")
        settings = {
            "core.excludesfile": str(home / "ignore"),
            "core.attributesfile": str(home / "attributes"),
        }
        usual = (os.path.expanduser("~/.gitconfig"), "/etc/gitconfig")
        self.consulted += [home / "config", *map(Path, usual)]
        said = (git(self.top, "config", "--list", "--show-origin", "-z") or "").split("\0")
        for origin, entry in zip(said[::2], said[1::2], strict=False):
            key, has_value, value = entry.partition("\n")
            self.consulted.append(file := self.top / origin.removeprefix("file:"))
            if key.startswith("include") and key.endswith(".path"):
                self.consulted.append(file.parent / os.path.expanduser(value))
            elif key in _CARRIED:
                settings[key] = os.path.expanduser(value) if has_value else "true"
        self.consulted += (self.top / settings[key] for key in settings if key.endswith("file"))
        return settings


@contextlib.contextmanager
def trial_commit(top: Path) -> Iterator[TrialCommit]:
    """`top` need not be a repository yet."""
    with tempfile.TemporaryDirectory(prefix="cellrun-git-") as scratch:
        yield TrialCommit(top, Path(scratch).resolve())
