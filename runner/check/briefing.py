"""What a model seat finds in its workspace: the instructions that it loads, and its hooks."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from runner.check.markdown import Markdown, Reference, Via
from runner.check.tree import LARGEST_TEXT
from runner.harness.base import Contract
from runner.util.errors import UserError
from runner.util.files import is_inside
from runner.util.text import read_text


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


def read_briefing(catalog: Path, workspace: str, contract: Contract) -> Briefing:
    catalog = catalog.resolve()
    folder = Path(os.path.normpath(catalog / workspace))
    searched = _searched(catalog, folder, contract)
    pending = [at / name for at in searched for name in contract.loaders]
    loaded: dict[str, WorldFile] = {}
    for path in pending:
        if (file := _read(catalog, path)) and file.path not in loaded:
            references = Markdown(file.text).references
            bases = (path.parent, (catalog / file.path).parent, folder)
            dangling = tuple(each for each in references if _dangles(each, bases))
            loaded[file.path] = WorldFile(file.path, file.text, dangling)
            imports = [each.path for each in references if each.via is Via.IMPORT]
            pending += [path.parent / name for name in imports if contract.persona]
    return Briefing(workspace, tuple(loaded.values()), _read(catalog, folder / contract.hook_file))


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
        return WorldFile(name, read_text(path, LARGEST_TEXT))
    except UserError as error:
        raise UserError(error.message.replace(str(path), name), error.hint) from None
