"""An agent file has the form that its harness needs."""

from collections.abc import Iterator

from runner.check.documents import AGENTS, Document, DocumentKind
from runner.check.problem import Doubt
from runner.check.scope import Scope
from runner.spec.place import Place, SourceError
from runner.util.globs import matches_path

_REQUIRED = {
    DocumentKind.SKILL: ("name", "description"),
    DocumentKind.CLAUDE_AGENT: ("name", "description"),
    DocumentKind.CURSOR_AGENT: ("name", "description"),
    DocumentKind.COPILOT_AGENT: ("description",),
    DocumentKind.PLUGIN_AGENT: ("description",),
}
_MAY_HAVE_NONE = (DocumentKind.AGENT, DocumentKind.COMMAND)
_CURSOR_TRIGGERS = ("alwaysApply", "description", "globs")
_BUDGETS = {
    DocumentKind.SKILL: 500,
    DocumentKind.CURSOR_RULE: 500,
    DocumentKind.CLAUDE_AGENT: 250,
    DocumentKind.CURSOR_AGENT: 250,
    DocumentKind.PLUGIN_AGENT: 250,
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
            is_agent = each.kind in AGENTS and not (each.in_cell or each.is_from_a_plugin)
            if matches_path(each.relative, wanted.path) if wanted.path else is_agent:
                yield from _sections(each, wanted.headings)


def plugin(scope: Scope) -> Iterator[SourceError]:
    return (each for each in scope.plugins.problems if scope.target.holds(each.place.path))


def _frontmatter(each: Document) -> Iterator[SourceError]:
    header, top = each.markdown.frontmatter, Place(each.path)
    required = _REQUIRED.get(each.kind, ())
    # Nuxt's pages end in .mdc too.
    may_be_a_page = each.path.suffix == ".mdc" and "rule" not in each.relative.lower()
    kind = Doubt if may_be_a_page else SourceError
    if header.fault:
        yield Place(each.path, header.fault_line).error(
            f"the frontmatter cannot be read: {header.fault}",
            "write `key: value` lines between two lines of `---`",
        )
    elif not header.present and each.kind not in _MAY_HAVE_NONE:
        yield kind(top, f"this {each.kind} has no frontmatter", "start line 1 with `---`")
    elif each.kind is DocumentKind.CURSOR_RULE:
        if all(header.fields.get(key) in (None, "", []) for key in _CURSOR_TRIGGERS):
            hint = f"set {', or '.join(_CURSOR_TRIGGERS)}"
            yield kind(top, "nothing says when this rule applies", hint)
    else:
        for key in required:
            if not (isinstance(value := header.fields.get(key), str) and value.strip()):
                is_absent = value is None or isinstance(value, str)
                fault = f"has no `{key}`" if is_absent else f"has a `{key}` that is not text"
                yield each.place(key).error(f"this {each.kind} {fault}", f'write `{key}: "..."`')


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
