"""What an agent file points to is there, if it is one of the repository's own files.

Many agent files are written to be copied into another project, and name that project's files.
So a dead reference is an error only if it can mean nothing else, and a warning if it might.
"""

import enum
import os
from collections.abc import Iterator
from pathlib import Path, PurePath

from runner.check.documents import PROJECT_FILES, Document, DocumentKind
from runner.check.problem import Doubt
from runner.check.scope import Scope
from runner.check.subject import Subject
from runner.check.tree import Tree
from runner.spec.markdown import Reference, Via
from runner.spec.place import Place, SourceError

_PROJECT_FOLDERS = (
    *("src", "app", "apps", "lib", "docs", "doc", "test", "tests", "spec", "specs", "packages"),
    *("config", "public", "infra", "components", "pages"),
)
_BUILT = ("node_modules", "dist", "build", "target", ".venv")
_WITHOUT_A_SUFFIX = ("LICENSE", "NOTICE", "COPYING", "CODEOWNERS", "Makefile", "Dockerfile")
_FIX = "correct the path, or add the file"


class _Owner(enum.Enum):
    """Whose file a reference means."""

    REPOSITORY = enum.auto()
    UNSURE = enum.auto()
    ANOTHER = enum.auto()


def references(scope: Scope) -> Iterator[SourceError]:
    for each in scope.documents:
        # What a fixture's file points to may come from another fixture, or from a step.
        for reference in () if each.in_cell else each.markdown.references:
            if problem := _problem(scope.tree, each, reference):
                yield problem
    for subject in scope.subjects:
        yield from dangling_in_the_world(subject)


def dangling_in_the_world(subject: Subject) -> Iterator[SourceError]:
    for seat in subject.model_seats:
        for file in subject.instructions(seat):
            for each in file.dangling:
                if not _may_be_a_package(each) or _first(each) in subject.once(_folder_names):
                    place = subject.source(file, each.line, seat.place)
                    # A short seat's persona is elsewhere, so this file is some repository's own.
                    yield _dead(place, each, is_sure=_is_sure(each) and not seat.seat.is_short)


def _problem(tree: Tree, each: Document, reference: Reference) -> SourceError | None:
    path, place = reference.path, Place(each.path, reference.line)
    if path.startswith("~") or (path.startswith("/") and reference.via is not Via.LINK):
        return None
    above = [at for at in each.path.parents if at.is_relative_to(tree.root)]
    own = above if path.startswith("/") else [each.path.parent, each.path.resolve().parent]
    # Claude reads the imports of its instructions from their own folder, and from no other.
    is_strict = reference.via is Via.LINK or (
        reference.via is Via.IMPORT and each.kind is DocumentKind.INSTRUCTIONS
    )
    targets = [_at(base, path) for base in (own if is_strict else [*own, *above])]
    if any(map(tree.exists_exactly, targets)):
        return None
    is_near = reference.via is not Via.MENTION or each.is_installed
    if twin := next(
        filter(None, map(tree.in_another_case, targets[: None if is_near else 1])), None
    ):
        return (Doubt if reference.is_example or twin.name in PROJECT_FILES else SourceError)(
            place,
            f"the {reference.via} `{path}` has the wrong letter case for {tree.relative(twin)}",
            "spell it as the file is spelled: only some file systems forgive this",
        )
    if reference.via is Via.LINK and any(tree.exists(_at(base, path)) for base in above):
        message = f"the link `{path}` works only from a folder above this file"
        return Doubt(place, message, "start the path at this file's folder")
    owner = _owner(tree, each, reference, targets[0], above)
    if owner is _Owner.ANOTHER:
        return None
    return _dead(place, reference, is_sure=owner is _Owner.REPOSITORY and _is_sure(reference))


def _owner(
    tree: Tree, each: Document, reference: Reference, target: Path, above: list[Path]
) -> _Owner:
    path, first = reference.path, _first(reference)
    is_foreign_folder = first in _PROJECT_FOLDERS or first.startswith(".")
    nearby = above if each.is_installed else [each.path.parent]
    nearby = [*nearby, *([each.plugin] if each.plugin and not is_foreign_folder else [])]
    starts_here = any(os.path.isdir(tree.note(base / first)) for base in nearby)
    is_relative = path.startswith(("./", "../"))
    if first in _BUILT or (path.startswith("/") and not each.is_installed):
        return _Owner.ANOTHER
    if reference.via is Via.MENTION or (
        reference.via is Via.IMPORT and not (is_relative or each.expands_imports)
    ):
        # `origin/main` and `owner/repo.js` are not paths: one starts in a folder that is there.
        return _Owner.UNSURE if starts_here and not path.startswith("..") else _Owner.ANOTHER
    if _may_be_a_package(reference) and not starts_here:
        return _Owner.ANOTHER
    if not target.is_relative_to(tree.root) or (path.startswith("/") and not starts_here):
        return _Owner.UNSURE
    if each.is_installed and each.kind is not DocumentKind.SKILL:
        return _Owner.REPOSITORY
    if target.name in PROJECT_FILES and first == target.name:
        return _Owner.UNSURE
    # A skill comes with files of its own, and the other kinds do not.
    is_bundled = each.kind is DocumentKind.SKILL and not is_foreign_folder
    is_own = is_bundled or os.path.isdir(tree.note(target.parent))
    return _Owner.REPOSITORY if is_own else _Owner.UNSURE


def _is_sure(reference: Reference) -> bool:
    """Whether its form and its sentence leave no doubt that it stands for a file."""
    is_a_word = not {".", "/"} & set(reference.path) and reference.path not in _WITHOUT_A_SUFFIX
    is_optional = reference.is_example or ".local." in reference.path
    return not (reference.via is Via.MENTION or is_optional or is_a_word)


def _may_be_a_package(reference: Reference) -> bool:
    """As in "use @acme/tokens.json for colours"."""
    is_scoped = "/" in reference.path and not reference.path.startswith(".")
    return reference.via is Via.IMPORT and is_scoped and not reference.is_alone


def _first(reference: Reference) -> str:
    return next((part for part in PurePath(reference.path).parts if part not in ("/", "..")), "..")


def _at(base: Path, path: str) -> Path:
    return Path(os.path.normpath(base / path.lstrip("/")))


def _folder_names(subject: Subject) -> set[str]:
    return {name for path in subject.fixture_files for name in path.parent.parts}


def _dead(place: Place, reference: Reference, *, is_sure: bool) -> SourceError:
    message = f"the {reference.via} `{reference.path}` leads nowhere"
    if is_sure or reference.via is Via.MENTION:
        return (SourceError if is_sure else Doubt)(place, message, _FIX)
    return Doubt(
        place, message, f"{_FIX}; put an example or another project's file in a code block"
    )
