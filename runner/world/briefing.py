"""What a model seat finds in its workspace: the instructions that it loads, and its hooks."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from runner.harness.base import Contract
from runner.spec.markdown import Markdown, Reference, Via
from runner.util.errors import UserError
from runner.util.files import is_inside
from runner.util.text import read_text

_LARGEST = 4 << 20


@dataclass(frozen=True)
class WorldFile:
    path: str
    """Relative to the catalog, with links followed."""
    text: str
    dangling: tuple[Reference, ...] = ()


@dataclass(frozen=True)
class Briefing:
    workspace: str
    instructions: tuple[WorldFile, ...]
    hooks: WorldFile | None
    shared_hooks: WorldFile | None
    rules: tuple[WorldFile, ...]
    extras: Mapping[str, str]
    """For each kind of `Contract.extras` that the workspace has, one path."""
    mcp_file: str | None
    """One that declares MCP servers."""


def read_briefing(catalog: Path, workspace: str, contract: Contract) -> Briefing:
    catalog = catalog.resolve()
    folder = Path(os.path.normpath(catalog / workspace))
    searched = list(_searched(catalog, folder, contract))
    loaders = [path for at in searched for path in _loaders(at, contract)]
    ruled = (at / contract.rules_folder for at in searched if contract.rules_folder)
    rules = [path for at in ruled for path in sorted(at.rglob("*.md"))]
    shared = contract.shared_hook_file
    for_mcp = (_read(catalog, at / name) for at in searched for name in contract.mcp_files)
    return Briefing(
        workspace=workspace,
        instructions=_loaded(catalog, folder, loaders, contract),
        hooks=_read(catalog, folder / contract.hook_file) if contract.hook_file else None,
        shared_hooks=_read(catalog, folder / shared) if shared else None,
        rules=_loaded(catalog, folder, rules, contract),
        extras={
            kind: str((at / name).relative_to(catalog))
            for at in searched
            for kind, names in contract.extras.items()
            for name in names
            if os.path.exists(at / name)
        },
        mcp_file=next((it.path for it in for_mcp if it and contract.mcp_key in it.text), None),
    )


def _loaders(folder: Path, contract: Contract) -> list[Path]:
    found = [folder / name for name in contract.loaders if os.path.isfile(folder / name)]
    return found[-1:] if contract.reads_one_loader else found


def _loaded(
    catalog: Path, folder: Path, pending: list[Path], contract: Contract
) -> tuple[WorldFile, ...]:
    """Those files, and what they import."""
    loaded: dict[str, WorldFile] = {}
    for path in pending:
        if (file := _read(catalog, path)) and file.path not in loaded:
            references = Markdown(file.text).references
            bases = (path.parent, (catalog / file.path).parent, folder)
            dangling = tuple(each for each in references if _dangles(each, bases))
            loaded[file.path] = WorldFile(file.path, file.text, dangling)
            imports = [each.path for each in references if each.via is Via.IMPORT]
            pending += [path.parent / name for name in imports if contract.persona]
    return tuple(loaded.values())


def _searched(catalog: Path, folder: Path, contract: Contract) -> Iterator[Path]:
    above = [at for at in (folder, *folder.parents) if at.is_relative_to(catalog)]
    top = next((at for at in above if (at / ".git").exists()), folder)
    return (at for at in above if contract.reads_above_repository or at.is_relative_to(top))


def _dangles(reference: Reference, bases: tuple[Path, ...]) -> bool:
    if reference.path.startswith(("/", "~")):
        return False
    if reference.via is Via.MENTION:
        first = reference.path.removeprefix("./").split("/")[0]
        if first == ".." or not any(os.path.isdir(base / first) for base in bases):
            return False
    tried = bases[:2] if reference.via is Via.IMPORT else bases
    return not any(os.path.exists(base / reference.path) for base in tried)


def _read(catalog: Path, path: Path) -> WorldFile | None:
    if not (os.path.isfile(path) and is_inside(path, catalog)):
        return None
    name = str(path.resolve().relative_to(catalog))
    try:
        return WorldFile(name, read_text(path, _LARGEST))
    except UserError as error:
        raise UserError(error.message.replace(str(path), name), error.hint) from None
