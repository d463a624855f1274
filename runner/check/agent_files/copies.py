"""What is kept in two places agrees: an index with its skills, and a copy with its source."""

import os
from collections.abc import Iterator
from pathlib import Path

from runner.cell.agent_policy import Generated, SkillIndex
from runner.check.agent_files.data import matching, named_file
from runner.check.problem import first_difference, guarded
from runner.check.scope import Scope
from runner.check.tree import Tree
from runner.spec.markdown import Markdown
from runner.spec.place import Place, SourceError
from runner.util.errors import UserError
from runner.util.globs import matches_path


def skill_index(scope: Scope) -> Iterator[SourceError]:
    for index in scope.policy.agent_files.skill_indexes:
        yield from guarded(lambda each: _index(scope.tree, each), index, index.place.path)


def generated(scope: Scope) -> Iterator[SourceError]:
    for pair in scope.policy.agent_files.generated:
        yield from guarded(lambda each: _copies(scope.tree, each), pair, pair.place.path)


def _index(tree: Tree, index: SkillIndex) -> Iterator[SourceError]:
    path = named_file(tree, index.file, index.place)
    skills = set(matching(tree, index.skills, index.place)) - {path}
    listed: set[Path] = set()
    for written, line in Markdown(tree.text(path)).names:
        bases = (path.parent / written, tree.root / written)
        meant = [Path(os.path.normpath(at / tail)) for at in bases for tail in ("", "SKILL.md")]
        listed.update(meant)
        is_entry = "*" not in written and any(
            matches_path(tree.relative(each), index.skills)
            and (each.name != "SKILL.md" or "/" in written)
            for each in meant
        )
        if is_entry and not any(map(tree.exists, meant)):
            yield Place(path, line).error(
                f"the index lists {written}, which is not there",
                "remove the entry, or add the skill",
            )
    for skill in sorted(skills - listed):
        yield Place(skill).error(f"{index.file} does not list this skill", "add a link to it there")


def _copies(tree: Tree, pair: Generated) -> Iterator[SourceError]:
    source, copy = named_file(tree, pair.source, pair.place), tree.root / pair.copy
    hint = f"change {pair.source}, never the copy, and generate {pair.copy} again"
    names = {Path()}
    if source.is_dir():
        files = ((top, file) for top in (source, copy) for file in tree.below(top))
        names = {Path(os.path.relpath(file, top)) for top, file in files if os.path.isfile(file)}
    for name in sorted(names):
        original, made = source / name, copy / name
        if not tree.is_file(made):
            yield Place(original).error(f"its copy {tree.relative(made)} is missing", hint)
        elif not tree.is_file(original):
            yield Place(made).error(f"its source {tree.relative(original)} is gone", hint)
        elif line := first_difference(_lines(tree, original), _lines(tree, made)):
            yield Place(made, line).error(f"this has drifted from {tree.relative(original)}", hint)


def _lines(tree: Tree, path: Path) -> list[str]:
    try:
        return tree.text(path).split("\n")
    except UserError:
        return [path.read_bytes().hex()]
