"""Git on one named repository, with none of the operator's settings."""

from __future__ import annotations

import os
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from runner.system.errors import UserError
from runner.system.text import one_line

_SEALED = {
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_ATTR_NOSYSTEM": "1",
    "GIT_ALLOW_PROTOCOL": "",
    "GIT_NO_REPLACE_OBJECTS": "1",
    "GIT_OPTIONAL_LOCKS": "0",
    "LC_ALL": "C",
}


class GitError(UserError):
    """Git refused, in its own words."""


@dataclass(frozen=True)
class Repository:
    git_dir: Path
    work_tree: Path | None = None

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

    def run(self, *args: str, given: bytes = b"", env: Mapping[str, str] | None = None) -> bytes:
        places = {"GIT_DIR": str(self.git_dir), "PATH": os.environ.get("PATH", os.defpath)}
        if self.work_tree:
            places["GIT_WORK_TREE"] = str(self.work_tree)
        try:
            done = subprocess.run(
                ["git", *args],
                input=given,
                capture_output=True,
                cwd=self.work_tree or self.git_dir,
                env=_SEALED | places | dict(env or {}),
                check=False,
            )
        except FileNotFoundError as error:
            raise UserError("git is not on PATH", "install git") from error
        if done.returncode:
            said = one_line(os.fsdecode(done.stderr), 400)
            raise GitError(f"{self.work_tree or self.git_dir}: git failed: {said}")
        return done.stdout

    def text(self, *args: str) -> str:
        return os.fsdecode(self.run(*args)).removesuffix("\n")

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
