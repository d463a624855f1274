"""A skill keeps to the Agent Skills format, and is spelled so that any file system finds it."""

import os
import unicodedata
from collections.abc import Iterator
from pathlib import Path

from runner.check.documents import PROJECT_FILES, Document, DocumentKind
from runner.check.problem import Doubt, guarded
from runner.check.scope import Scope
from runner.spec.markdown import Markdown
from runner.spec.place import Place, SourceError

_MOST_CHARACTERS = {"name": 64, "description": 1024, "compatibility": 500}
_SKILL = "SKILL.md"
_AT_THE_TOP = ("AGENTS.md", "CLAUDE.md")
_CASE_HINT = "only some file systems forgive this"


def skill_format(scope: Scope) -> Iterator[SourceError]:
    for each in _skills(scope):
        for problem in _format(each, is_top=each.path.parent == scope.tree.root):
            # A fixture may be a real repository, or hold a broken skill for the team to mend.
            yield Doubt(problem.place, problem.message, problem.hint) if each.in_cell else problem


def letter_case(scope: Scope) -> Iterator[SourceError]:
    for path in (each for each in scope.files if not scope.in_cell(each)):
        if path.name.lower().endswith(".md"):
            yield from guarded(lambda each: _misnamed(scope, each), path, path)
    for each in _skills(scope):
        yield from () if each.in_cell else _misspelled(scope, each)


def _skills(scope: Scope) -> list[Document]:
    return [each for each in scope.documents if each.kind is DocumentKind.SKILL]


def _format(each: Document, *, is_top: bool) -> Iterator[SourceError]:
    fields = each.markdown.frontmatter.fields
    for key, most in _MOST_CHARACTERS.items():
        if isinstance(value := fields.get(key), str) and len(value.strip()) > most:
            yield each.place(key).error(
                f"the `{key}` has {len(value.strip()):,} characters, and may have {most:,}",
                "shorten it",
            )
    if not isinstance(fields.get("metadata") or {}, dict):
        yield Doubt(
            each.place("metadata"), "`metadata` is no mapping", "write `key: value` below it"
        )
    if not (isinstance(written := fields.get("name"), str) and written.strip()):
        return
    name, folder = (unicodedata.normalize("NFC", it) for it in (written, each.path.parent.name))
    # Claude Code loads a skill whatever its name, and a template is there to be renamed.
    is_forgiven = each.plugin or ".claude" in each.relative.split("/") or "template" in folder
    kind = Doubt if is_forgiven else SourceError
    if name != name.lower() or not all(word.isalnum() for word in name.split("-")):
        yield kind(
            each.place("name"),
            f"`{name[:80]}` cannot be a skill's name",
            "use lower-case letters and digits, with single hyphens between words",
        )
    elif name != folder and not is_top:  # A clone's own folder may be called anything.
        yield kind(
            each.place("name"),
            f"the skill `{name[:80]}` is in the folder `{folder}`",
            "give the skill and its folder the same name",
        )


def _misnamed(scope: Scope, path: Path) -> Iterator[SourceError]:
    known = (_SKILL, *(_AT_THE_TOP if path.parent == scope.tree.root else ()))
    wanted = next((name for name in known if name.lower() == path.name.lower()), path.name)
    if scope.tree.exists_exactly(path.with_name(wanted)) or wanted == path.name:
        return
    is_a_skill = wanted == _SKILL and path.parent.parent.name == "skills"
    if wanted == _SKILL and not is_a_skill:
        fields = Markdown(scope.tree.text(path)).frontmatter.fields
        if not {"name", "description"} <= fields.keys():
            return
    yield (SourceError if is_a_skill else Doubt)(
        Place(path), f"agents look for {wanted}, not {path.name}", f"rename it: {_CASE_HINT}"
    )


def _misspelled(scope: Scope, each: Document) -> Iterator[SourceError]:
    """The skill's own files, named in its prose. `references` reports links and paths."""
    named, seen = each.markdown.file_names, {it.path for it in each.markdown.references}
    for name, line in named.items():
        target = Path(os.path.normpath(each.path.parent / name))
        twin = None if name in seen else scope.tree.in_another_case(target)
        right = os.path.relpath(twin, each.path.parent) if twin else _SKILL
        # A text that has both spellings means two files.
        if right != _SKILL and right not in named and right not in seen:
            yield (Doubt if target.name in PROJECT_FILES else SourceError)(
                Place(each.path, line),
                f"`{name}` has the wrong letter case for this skill's {right}",
                f"spell it as the file is spelled: {_CASE_HINT}",
            )
