"""An agent file has the form that its harness needs, and what it points to is there."""

import os
from collections.abc import Iterator
from pathlib import Path

from runner.check.documents import AGENTS, Document, DocumentKind
from runner.check.problem import Doubt
from runner.check.scope import Scope
from runner.check.subject import Subject
from runner.spec.markdown import Reference, Via
from runner.spec.place import Place, SourceError
from runner.util.globs import matches_path

_REQUIRED = {
    DocumentKind.SKILL: ("name", "description"),
    DocumentKind.CLAUDE_AGENT: ("name", "description"),
    DocumentKind.CURSOR_AGENT: ("name", "description"),
    DocumentKind.COPILOT_AGENT: ("description",),
}
_CURSOR_TRIGGERS = ("alwaysApply", "description", "globs")
_BUDGETS = {
    DocumentKind.SKILL: 500,
    DocumentKind.CURSOR_RULE: 500,
    DocumentKind.CLAUDE_AGENT: 250,
    DocumentKind.CURSOR_AGENT: 250,
}


def frontmatter(scope: Scope) -> Iterator[SourceError]:
    for path in scope.files:
        if isinstance(found := scope.agent_files.get(path), SourceError):
            yield found
        elif found and found.kind is not DocumentKind.INSTRUCTIONS:
            yield from _frontmatter(found)


def line_budget(scope: Scope) -> Iterator[SourceError]:
    for each in scope.documents:
        budgets = scope.policy.agent_files.budgets
        own = [budget.lines for budget in budgets if matches_path(each.relative, budget.path)]
        most = own[-1] if own else _BUDGETS.get(each.kind)
        if most and each.markdown.lines > most:
            yield (SourceError if own else Doubt)(
                Place(each.path, most + 1),
                f"this has {each.markdown.lines} lines, and its budget is {most}",
                "move the detail to a file that it links to",
            )


def sections(scope: Scope) -> Iterator[SourceError]:
    for wanted in scope.policy.agent_files.sections:
        for each in scope.documents:
            is_agent = each.kind in AGENTS and not each.in_cell
            if matches_path(each.relative, wanted.path) if wanted.path else is_agent:
                yield from _sections(each, wanted.headings)


def references(scope: Scope) -> Iterator[SourceError]:
    for each in scope.documents:
        # What a fixture's file points to may come from another fixture, or from a step.
        for reference in () if each.in_cell else each.markdown.references:
            if _dangles(scope, each, reference):
                yield _dangling(Place(each.path, reference.line), reference)
    for subject in scope.subjects:
        yield from dangling_in_the_world(subject)


def dangling_in_the_world(subject: Subject) -> Iterator[SourceError]:
    for seat in subject.model_seats:
        for file in subject.instructions(seat):
            for reference in file.dangling:
                yield _dangling(subject.source(file, reference.line, seat.place), reference)


def _frontmatter(each: Document) -> Iterator[SourceError]:
    header, top = each.markdown.frontmatter, Place(each.path)
    required = _REQUIRED.get(each.kind, ())
    if header.fault:
        yield Place(each.path, header.fault_line).error(
            f"the frontmatter cannot be read: {header.fault}",
            "write `key: value` lines between two lines of `---`",
        )
    elif not header.present and each.kind is not DocumentKind.AGENT:
        yield top.error(f"this {each.kind} has no frontmatter", "start line 1 with `---`")
    elif each.kind is DocumentKind.CURSOR_RULE:
        if all(header.fields.get(key) in (None, "", []) for key in _CURSOR_TRIGGERS):
            hint = f"set {', or '.join(_CURSOR_TRIGGERS)}"
            yield top.error("nothing says when this rule applies", hint)
    else:
        for key in required:
            if not (isinstance(value := header.fields.get(key), str) and value.strip()):
                hint = f"add `{key}: ...`, as text"
                yield each.place(key).error(f"this {each.kind} has no `{key}`", hint)


def _sections(each: Document, wanted: tuple[str, ...]) -> Iterator[SourceError]:
    hint = f"use these headings, in this order: {', '.join(wanted)}"
    previous, after = "", 0
    for heading in wanted:
        lines = [n for text, n in each.markdown.headings if text.casefold() == heading.casefold()]
        if not lines:
            yield Place(each.path).error(f"there is no section `{heading}`", hint)
        elif later := [line for line in lines if line > after]:
            previous, after = heading, later[0]
        else:
            yield Place(each.path, lines[0]).error(f"`{heading}` comes before `{previous}`", hint)


def _dangles(scope: Scope, each: Document, reference: Reference) -> bool:
    tree, path = scope.tree, reference.path
    if path.startswith("~") or (path.startswith("/") and reference.via is not Via.LINK):
        return False
    own = [each.path.parent, each.path.resolve().parent]
    bases = [tree.root] if path.startswith("/") else own
    if reference.via is Via.MENTION or (reference.via is Via.IMPORT and each.path.suffix == ".mdc"):
        bases = [*own, *(at for at in each.path.parents if at.is_relative_to(tree.root))]
    if any(tree.exists(Path(os.path.normpath(base / path.lstrip("/")))) for base in bases):
        return False
    # `origin/main` and `owner/repo.js` are not paths: one starts in a folder that is there.
    first = path.removeprefix("./").split("/")[0]
    is_path = first != ".." and any(os.path.isdir(tree.note(base / first)) for base in bases)
    return reference.via is not Via.MENTION or is_path


def _dangling(place: Place, reference: Reference) -> SourceError:
    return (Doubt if reference.via is Via.MENTION else SourceError)(
        place,
        f"the {reference.via} `{reference.path}` leads nowhere",
        "correct the path, or add the file",
    )
