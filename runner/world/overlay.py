"""Keeping a variant's files out of `git status`.

Otherwise a judge that wants a clean tree would fail one arm for files that its team never wrote.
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
    )
    for name in filter(None, names)
]


def hide_agent_files(catalog: Path, overlaid: Iterable[Path]) -> None:
    """Any other file of an overlay is a change to the code, which the team can see and commit."""
    by_repository: dict[Path, list[str]] = {}
    for path in overlaid:
        above = (top for top in path.parents if top.is_relative_to(catalog))
        top = next((top for top in above if (top / ".git/HEAD").is_file()), None)
        if top and is_inside(top / ".git/info/exclude", catalog):
            by_repository.setdefault(top, []).append(path.relative_to(top).as_posix())
    for top, names in by_repository.items():
        repository = Repository.at(top)
        tracked = set(repository.fields("ls-files", "-z"))
        # A new Markdown file is most likely one that a persona imports.
        new = [it for it in names if it not in tracked and (it.endswith(".md") or _is_ours(it))]
        replaced = "".join(f"{it}\0" for it in names if it in tracked and _is_ours(it))
        if replaced:
            flags = ("--skip-worktree", "-z", "--stdin")
            repository.run("update-index", *flags, given=os.fsencode(replaced))
        (top / ".git/info").mkdir(exist_ok=True)
        with (top / ".git/info/exclude").open("ab") as file:
            patterns = (re.sub(r"[\\*?\[ ]", r"\\\g<0>", name) for name in new)
            file.write(os.fsencode("".join(f"\n/{pattern}\n" for pattern in patterns)))


def _is_ours(name: str) -> bool:
    return any(f"/{own}/" in f"/{name}/" for own in _AGENT_FILES)
