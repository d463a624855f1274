"""Git on one named repository, with none of the operator's settings."""

from __future__ import annotations

import os
import shutil
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from runner.git.command import GitError, run_git

_SEALED = {
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_ATTR_NOSYSTEM": "1",
    "GIT_ALLOW_PROTOCOL": "",
    "GIT_NO_REPLACE_OBJECTS": "1",
    "LC_ALL": "C",
}
_NO_COMMANDS = ("-c", f"core.hooksPath={os.devnull}", "-c", "core.fsmonitor=false")


def is_git_folder(folder: Path) -> bool:
    named = folder.name in ("_git", ".git") or (folder / "objects").is_dir()
    return named and (folder / "HEAD").is_file()


@dataclass(frozen=True)
class Repository:
    git_dir: Path
    work_tree: Path | None = None

    @classmethod
    def at(cls, folder: Path) -> Repository:
        """`folder` is the top of a working tree, or a git folder."""
        return cls(folder / ".git", folder) if os.path.lexists(folder / ".git") else cls(folder)

    @classmethod
    def create(
        cls, git_dir: Path, work_tree: Path | None = None, *, object_format: str = "sha1"
    ) -> Repository:
        """An empty repository on `main`, written by hand so that every git gives the same bytes."""
        for name in ("objects/pack", "refs"):
            (git_dir / name).mkdir(parents=True)
        usual = object_format == "sha1"
        config = (
            f"[core]\n\trepositoryformatversion = {0 if usual else 1}\n"
            "\tfilemode = true\n\tbare = false\n\tlogallrefupdates = true\n"
        )
        extensions = "" if usual else f"[extensions]\n\tobjectformat = {object_format}\n"
        (git_dir / "config").write_text(config + extensions, encoding="utf-8")
        (git_dir / "HEAD").write_text("ref: refs/heads/main\n", encoding="utf-8")
        return cls(git_dir, work_tree)

    def execute(
        self, *args: str, env: Mapping[str, str] | None = None, **options: Any
    ) -> subprocess.CompletedProcess[bytes]:
        """`options` are those of `run_git`."""
        places = {"GIT_DIR": str(self.git_dir.absolute()), "PATH": os.getenv("PATH", os.defpath)}
        if self.work_tree:
            places["GIT_WORK_TREE"] = str(self.work_tree.absolute())
        whole = _SEALED | places | dict(env or {})
        return run_git(self.work_tree or self.git_dir, (*_NO_COMMANDS, *args), whole, **options)

    def run(self, *args: str, **options: Any) -> bytes:
        return self.execute(*args, **options).stdout

    def text(self, *args: str, **options: Any) -> str:
        return os.fsdecode(self.run(*args, **options)).removesuffix("\n")

    def lines(self, *args: str) -> list[str]:
        return [line for line in self.text(*args).split("\n") if line]

    def fields(self, *args: str) -> list[str]:
        """The output of a command that was given `-z`."""
        return os.fsdecode(self.run(*args)).split("\0")[:-1]

    def maybe(self, *args: str) -> str | None:
        """None where git answers "no" by failing."""
        try:
            return self.text(*args)
        except GitError:
            return None

    def refs(self) -> dict[str, str]:
        """Each ref's full name, with the object that it names."""
        rows = self.lines("for-each-ref", "--format=%(refname) %(objectname)")
        return dict(row.split(" ") for row in rows)

    def head(self) -> str | None:
        """None before the first commit."""
        return self.maybe("rev-parse", "--quiet", "--verify", "HEAD^{commit}")

    def branch(self) -> str | None:
        """The ref that HEAD follows. None if it is detached."""
        return self.maybe("symbolic-ref", "--quiet", "HEAD")


def copy_index(git_dir: Path, into: Repository) -> None:
    """With its time, by which git tells whether an entry is as new as its file."""
    for part in (git_dir / "index", *git_dir.glob("sharedindex.*")):
        shutil.copyfile(part, into.git_dir / part.name)
        os.utime(into.git_dir / part.name, ns=(0, part.stat().st_mtime_ns))
