"""A folder of cells, and finding a cell from what the user typed."""

from __future__ import annotations

import os
from dataclasses import dataclass
from pathlib import Path

from runner.util.errors import UserError, suggestion


@dataclass(frozen=True)
class Corpus:
    """The folder that has `cells/`. For a lone cell, the cell's own folder."""

    root: Path

    @classmethod
    def around(cls, start: Path) -> Corpus | None:
        start = start.resolve()
        return next((cls(at) for at in (start, *start.parents) if (at / "cells").is_dir()), None)

    @classmethod
    def require(cls, named: Path | None) -> Corpus:
        """The corpus at or above `named`, or the working directory."""
        start = named or Path.cwd()
        if start.is_dir() and (corpus := cls.around(start)):
            return corpus
        raise UserError(
            f"no corpus: there is no cells/ folder in or above {start}",
            "go to the corpus, or name it with --corpus DIR",
        )

    @classmethod
    def here(cls, named: Path | None) -> Corpus:
        """Like `require`, but a lone cell keeps its runs in the working directory."""
        return cls.require(named) if named else cls.around(Path.cwd()) or cls(Path.cwd())

    @property
    def cells(self) -> Path:
        return self.root / "cells"

    @property
    def evidence(self) -> Path:
        return self.root / "evidence"

    @property
    def runs(self) -> Path:
        return self.root / ".eval-runs"

    @property
    def policy_file(self) -> Path:
        return self.root / "cellrun.kdl"

    def names(self) -> list[str]:
        """A folder that starts with `_` is shared material."""
        if not self.cells.is_dir():
            return []
        with os.scandir(self.cells) as entries:
            return sorted(it.name for it in entries if it.is_dir() and it.name[0] not in "_.")

    def cell_file(self, name: str) -> Path:
        if not (self.cells / name).is_dir() or name[:1] in "_." or "/" in name:
            hint = suggestion(name, self.names()) if self.names() else "it has no cells yet"
            raise UserError(f"there is no cell `{name}` in {self.cells}", hint)
        return declaration_in(self.cells / name)


def find_cell(written: str, corpus_folder: Path | None = None) -> tuple[Path, Corpus]:
    """The KDL file and the corpus for a folder, a `.kdl` file or a cell's name."""
    named = Corpus.require(corpus_folder) if corpus_folder else None
    path = Path(written)
    by_name = named or Corpus.around(Path.cwd())
    is_bare = "/" not in written and path.suffix != ".kdl" and written not in (".", "..")
    if is_bare and by_name and (written in by_name.names() or not path.is_dir()):
        return by_name.cell_file(written), by_name
    if not path.exists():
        beside = os.listdir(path.parent) if path.parent.is_dir() else []
        hint = suggestion(path.name, sorted(beside)) if beside else None
        raise UserError(f"there is no cell at {written}", hint)
    file = declaration_in(path.resolve()) if path.is_dir() else path.parent.resolve() / path.name
    return file, named or Corpus.around(file.parent) or Corpus(file.parent)


def declaration_in(folder: Path) -> Path:
    if (own := folder / f"{folder.name}.kdl").is_file():
        return own
    names = (path.name for path in sorted(folder.glob("*.kdl")))
    found = [folder / name for name in names if name != "cellrun.kdl" and name[0] != "."]
    if len(found) != 1:
        holds = ", ".join(path.name for path in found) or "no .kdl file"
        raise UserError(f"{folder} holds {holds}", f"a cell is declared in {own.name}")
    return found[0]
