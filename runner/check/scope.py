"""All that one check covers: its policy, cells, files and agent files."""

import functools
import re
from pathlib import Path

from runner.cell.corpus import Corpus, declaration_in
from runner.cell.parse import parse_cell
from runner.cell.policy import Ignore, Policy, read_policy
from runner.check.documents import AGENTS, Document, kind_of, kind_outside_cells
from runner.check.plugins import Plugins
from runner.check.problem import Shared
from runner.check.subject import Subject
from runner.check.target import CheckTarget
from runner.check.tree import Tree
from runner.evidence.ledger import exclusions
from runner.spec.markdown import Markdown
from runner.spec.place import SourceError, placed
from runner.util.errors import UserError
from runner.util.globs import matches_path


class Scope(Shared):
    def __init__(self, target: CheckTarget, *, runs_steps: bool = True) -> None:
        super().__init__()
        self.target = target
        self.runs_steps = runs_steps
        self.tree = Tree(target.root)
        self.corpus = Corpus(target.root)
        self.policy = Policy()
        self.policy_fault: SourceError | None = None
        self.used_ignores: set[Ignore] = set()
        try:
            self.policy = read_policy(self.tree.note(self.corpus.policy_file))
        except UserError as error:
            self.policy_fault = placed(error, self.corpus.policy_file)

    @property
    def is_corpus(self) -> bool:
        return self.tree.note(self.corpus.cells).is_dir()

    def ignores(self, rule: str, path: str) -> bool:
        of_rule = (each for each in self.policy.ignores if each.rule == rule)
        fitting = {each for each in of_rule if each.path is None or matches_path(path, each.path)}
        self.used_ignores |= fitting
        return bool(fitting)

    @functools.cached_property
    def cell_folders(self) -> list[Path]:
        """Those that the target touches. A retired cell counts only if it is named."""
        cells = self.tree.note(self.corpus.cells)
        self.tree.note(self.corpus.evidence / exclusions.FILE)
        retired = exclusions.read_exclusions(self.corpus.evidence).reasons
        return [
            cells / name
            for name in self.corpus.names()
            if any(part.is_relative_to(cells / name) for part in self.target.parts)
            or (self.target.holds(cells) and not (name in retired or self.policy.why_retired(name)))
        ]

    @functools.cached_property
    def declarations(self) -> dict[Path, Subject | SourceError]:
        """Each cell's file, with the cell or with why it is none."""
        found: dict[Path, Subject | SourceError] = {}
        for path in (*filter(None, map(_declaration, self.cell_folders)), *self._lone_cells()):
            try:
                self.tree.below(path.parent)
                cell = parse_cell(path)
                found[path] = Subject(cell, self.tree, self.policy, runs_steps=self.runs_steps)
            except (UserError, OSError) as error:
                found[path] = placed(error, path)
        return found

    @property
    def subjects(self) -> list[Subject]:
        return [each for each in self.declarations.values() if isinstance(each, Subject)]

    @functools.cached_property
    def cell_files(self) -> set[Path]:
        held = (path for folder in self.cell_folders for path in self.tree.below(folder))
        return {*held, *(path for subject in self.subjects for path in subject.files)}

    @functools.cached_property
    def files(self) -> list[Path]:
        found = {*filter(self.target.holds, self.tree.files), *self.cell_files}
        for part in self.target.parts:
            # What the user names is checked even if git ignores it.
            if not any(f"{path}/".startswith(f"{part}/") for path in found):
                found.update([part] if self.tree.is_file(part) else self.tree.below(part))
        return sorted(found)

    @functools.cached_property
    def plugins(self) -> Plugins:
        named = (each for each in self._all_files if each.suffix == ".json")
        return Plugins(self.tree, [each for each in named if not self.in_cell(each)])

    @functools.cached_property
    def agent_files(self) -> dict[Path, Document | SourceError]:
        """Those of the whole repository, since one may name another."""
        found: dict[Path, Document | SourceError] = {}
        for path in self._all_files:
            relative, in_cell = self.tree.relative(path), self.in_cell(path)
            kind = kind_of(relative, self.policy.agent_files)
            if kind := kind or (
                None if in_cell else kind_outside_cells(path, relative, self.plugins)
            ):
                try:
                    markdown, plugin = Markdown(self.tree.text(path)), self.plugins.top_of(path)
                    found[path] = Document(path, relative, kind, markdown, in_cell, plugin)
                except UserError as error:
                    found[path] = placed(error, path)
        return found

    @functools.cached_property
    def documents(self) -> list[Document]:
        found = (self.agent_files.get(path) for path in self.files)
        return [each for each in found if isinstance(each, Document)]

    @functools.cached_property
    def agents(self) -> list[Document]:
        """The repository's own agent definitions. A fixture's are part of a scenario."""
        found = (each for each in self.agent_files.values() if isinstance(each, Document))
        return [each for each in found if each.kind in AGENTS and not each.in_cell]

    def in_cell(self, path: Path) -> bool:
        return path in self.cell_files or path.is_relative_to(self.corpus.cells)

    @functools.cached_property
    def _all_files(self) -> list[Path]:
        return sorted({*self.files, *(each for each in self.tree.files if not self.in_cell(each))})

    def _lone_cells(self) -> list[Path]:
        outside = [part for part in self.target.parts if not part.is_relative_to(self.corpus.cells)]
        found = (_declaration(part) if part.is_dir() else part for part in outside)
        return [path for path in found if path and self._is_a_cell(path)]

    def _is_a_cell(self, path: Path) -> bool:
        """A repository may keep KDL of its own at its top."""
        if path.suffix != ".kdl" or path.name == "cellrun.kdl" or not self.tree.is_file(path):
            return False
        named = path in self.target.parts or path.stem == path.parent.name
        return named or bool(re.search(rb"(?m)^\s*eval\s*\{", path.read_bytes()))


def _declaration(folder: Path) -> Path | None:
    try:
        return declaration_in(folder)
    except UserError:
        return None
