"""Keeping a variant's files, and what a setup made, out of `git status`.

Otherwise a judge that wants a clean tree would fail a team for files that it never wrote.
"""

import os
import re
from collections.abc import Iterable
from pathlib import Path

from runner.git.repository import Repository
from runner.harness.table import HARNESSES
from runner.util.files import is_inside

_AGENT_FILES = [
    name
    for harness in HARNESSES.values()
    for names in (
        (harness.config_name, harness.contract.persona, *harness.contract.loaders),
        *harness.contract.extras.values(),
        harness.contract.mcp_files,
    )
    for name in filter(None, names)
]


def hide_agent_files(catalog: Path, overlaid: Iterable[Path]) -> None:
    """Any other file of an overlay is a change to the code, which the team can see and commit."""
    for top, names in _by_repository(catalog, overlaid).items():
        repository = Repository.at(top)
        tracked = set(repository.fields("ls-files", "-z"))
        replaced = "".join(f"{it}\0" for it in names if it in tracked and _is_ours(it))
        if replaced:
            flags = ("--skip-worktree", "-z", "--stdin")
            repository.run("update-index", *flags, given=os.fsencode(replaced))
        exclude(top / ".git", (it for it in names if it not in tracked and is_for_agents(it)))


def hide_new_files(catalog: Path, paths: Iterable[Path]) -> None:
    for top, names in _by_repository(catalog, paths).items():
        exclude(top / ".git", names)


def is_for_agents(name: str) -> bool:
    """A Markdown file is most likely one that a persona imports."""
    return name.endswith(".md") or _is_ours(name)


def _by_repository(catalog: Path, paths: Iterable[Path]) -> dict[Path, list[str]]:
    found: dict[Path, list[str]] = {}
    for path in paths:
        above = (top for top in path.parents if top.is_relative_to(catalog))
        top = next((top for top in above if (top / ".git/HEAD").is_file()), None)
        if top and is_inside(top / ".git/info/exclude", catalog):
            found.setdefault(top, []).append(path.relative_to(top).as_posix())
    return found


def exclude(git_dir: Path, names: Iterable[str]) -> None:
    (git_dir / "info").mkdir(exist_ok=True)
    with (git_dir / "info/exclude").open("ab") as file:
        patterns = (re.sub(r"[\\*?\[ ]", r"\\\g<0>", name) for name in names)
        file.write(os.fsencode("".join(f"\n/{pattern}\n" for pattern in patterns)))


def _is_ours(name: str) -> bool:
    return any(f"/{own}/" in f"/{name}/" for own in _AGENT_FILES)
