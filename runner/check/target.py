"""What to check, from what the user typed."""

from __future__ import annotations

import os
from dataclasses import dataclass
from pathlib import Path

from runner.cell.corpus import Corpus
from runner.util.errors import UserError, nearest


@dataclass(frozen=True)
class CheckTarget:
    root: Path
    """The corpus or repository. Its `cellrun.kdl` is the policy."""
    parts: tuple[Path, ...]
    """The files and folders to check."""
    records: bool = True
    """Whether to check what belongs to no one part, such as the ledger."""

    @classmethod
    def whole(cls, root: Path) -> CheckTarget:
        return cls(root.resolve(), (root.resolve(),))

    @classmethod
    def named(cls, written: str | None, corpus_folder: Path | None = None) -> CheckTarget:
        """A folder, a file or a cell's name. With none, all that the working directory is in."""
        corpus = Corpus.require(corpus_folder) if corpus_folder else Corpus.around(Path.cwd())
        if written is None:
            return cls.whole(corpus.root if corpus else _root_of(Path.cwd()))
        path = Path(os.path.abspath(written))
        names = corpus.names() if corpus else []
        if corpus and written in names and (corpus_folder or not path.exists()):
            path = corpus.cells / written
        if not path.exists():
            match = nearest(written, names)
            raise UserError(
                f"there is nothing to check at {written}",
                f"did you mean `{match}`?" if match else "name a folder, a file or a cell",
            )
        # A cell may be a link, and still belongs to the corpus that it is linked into.
        path = path.parent.resolve() / path.name if path.parent.name == "cells" else path.resolve()
        if path.suffix == ".kdl" and path.is_file():
            is_cell = path.stem == path.parent.name or path.name == "cellrun.kdl"
            path = path.parent if is_cell else path
        root = _root_of(path if path.is_dir() else path.parent)
        return cls(root, (path,), records=not path.is_relative_to(root / "cells"))

    @property
    def is_whole(self) -> bool:
        return self.parts == (self.root,)

    def holds(self, path: Path) -> bool:
        return f"{path}/".startswith(tuple(os.path.join(part, "") for part in self.parts))


def _root_of(folder: Path) -> Path:
    for at in (folder, *folder.parents):
        if (at / "cells").is_dir() or (at / "cellrun.kdl").exists() or (at / ".git").exists():
            return at
    return folder
