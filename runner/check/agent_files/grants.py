"""An agent holds the tools and the delegates that it was granted, and no others."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from runner.cell.agent_policy import GRANT_KEYS
from runner.check.agent_files.data import named_file, read_data
from runner.check.documents import Document, DocumentKind, names_in
from runner.check.problem import place_of
from runner.check.scope import Scope
from runner.spec.place import Place, SourceError
from runner.util.errors import suggestion

_BUILT_IN = ("*", "agent", "Explore", "Plan", "general-purpose")
_EDITORS = {"Edit", "Write", "NotebookEdit"}
_EDIT_TOOLS = ("edit", "write", "multiedit", "notebookedit", "apply_patch", "editfiles", "*")


def grants(scope: Scope) -> Iterator[SourceError]:
    entries = scope.once(read_grants)
    known = {alias for agent in scope.agents for alias in agent.aliases}
    for entry in (each for each in entries if each.agent not in known):
        yield entry.place.error(f"there is no agent `{entry.agent}`", _nearest(scope, entry.agent))
    governed = {it.key for it in entries} | {it.key for it in scope.policy.agent_files.grants}
    for agent in scope.agents:
        for key in (key for key in GRANT_KEYS if key in governed):
            yield from _drift(scope, agent, key)


def read_only(scope: Scope) -> Iterator[SourceError]:
    """Each place is held to a fixed list, so that two which drift together still fail."""
    for role in scope.policy.agent_files.read_only:
        if not any(agent.is_called(role.glob) for agent in scope.agents):
            yield role.place.error(f"there is no agent `{role.glob}`", _nearest(scope, role.glob))
    for agent in (each for each in scope.agents if is_read_only(scope, each)):
        declared = agent.listed("tools")
        yield from _editing(agent, declared or frozenset(), agent.place("tools"), "declares")
        if agent.kind is DocumentKind.CURSOR_AGENT:
            if agent.markdown.frontmatter.fields.get("readonly") is not True:
                yield agent.place("readonly").error(
                    f"`{agent.name}` is a read-only role, and is not marked so",
                    "set `readonly: true`",
                )
        elif declared is None and not (agent.listed("disallowedTools") or set()) >= _EDITORS:
            yield Place(agent.path).error(
                f"`{agent.name}` is a read-only role, and with no `tools` it gets them all",
                "list its tools",
            )
        if grant := granted(scope, agent, "tools"):
            yield from _editing(agent, grant.names, grant.place, "is granted")


def delegation(scope: Scope) -> Iterator[SourceError]:
    known = {*_BUILT_IN, *(alias for agent in scope.agents for alias in agent.aliases)}
    for agent in scope.agents:
        for name in sorted((agent.listed("agents") or set()) - known):
            yield agent.place("agents").error(
                f"`{agent.name}` delegates to `{name}`, which is not here", _nearest(scope, name)
            )


def _drift(scope: Scope, agent: Document, key: str) -> Iterator[SourceError]:
    declared, grant = agent.listed(key), granted(scope, agent, key)
    hint = "make the frontmatter and the grants file agree"
    if grant is None:
        if declared or key == "tools":
            yield agent.place(key).error(f"no grants file lists {key} for `{agent.name}`", hint)
    elif declared is None and key == "tools" and agent.kind is not DocumentKind.CURSOR_AGENT:
        yield agent.place(key).error(f"`{agent.name}` has no `tools`, so it gets them all", hint)
    else:
        names = declared or frozenset()
        sides = {"not granted": names - grant.names, "not declared": grant.names - names}
        if words := [f"{side}: {', '.join(sorted(s))}" for side, s in sides.items() if s]:
            message = f"the {key} of `{agent.name}` differ from its grant ({'; '.join(words)})"
            yield agent.place(key).error(message, hint)


def _editing(
    agent: Document, tools: frozenset[str], place: Place, verb: str
) -> Iterator[SourceError]:
    if editors := edit_tools(tools):
        yield place.error(
            f"`{agent.name}` is a read-only role, and {verb} {', '.join(editors)}", "take that away"
        )


def _nearest(scope: Scope, name: str) -> str:
    return suggestion(name, sorted(agent.name for agent in scope.agents))


@dataclass(frozen=True)
class Grant:
    agent: str
    key: str
    """`tools` or `agents`."""
    names: frozenset[str]
    place: Place


def read_grants(scope: Scope) -> list[Grant]:
    """Raises a `UserError` for a file that cannot be read."""
    return list(_grants(scope))


def granted(scope: Scope, agent: Document, key: str) -> Grant | None:
    fitting = (g for g in scope.once(read_grants) if g.key == key and g.agent in agent.aliases)
    return next(fitting, None)


def is_read_only(scope: Scope, agent: Document) -> bool:
    named = any(agent.is_called(each.glob) for each in scope.policy.agent_files.read_only)
    return named or agent.markdown.frontmatter.fields.get("readonly") is True


def edit_tools(tools: frozenset[str]) -> list[str]:
    """A tool may come with a scope, as in `edit/createFile` and `Write(docs/**)`."""
    bare = {tool: tool.partition("(")[0].partition("/")[0].strip().lower() for tool in tools}
    return sorted(tool for tool, name in bare.items() if name in _EDIT_TOOLS)


def _grants(scope: Scope) -> Iterator[Grant]:
    for source in scope.policy.agent_files.grants:
        path = named_file(scope.tree, source.file, source.place)
        data, text = read_data(scope.tree, path), scope.tree.text(path)
        hint = 'write {"NAME": {"tools": [...], "agents": [...]}}, or {"NAME": [...]}'
        if not isinstance(data, Mapping):
            raise Place(path).error("this does not map agents to their grants", hint)
        for agent, entry in data.items():
            if str(agent).startswith(("_", "$")):
                continue
            place = place_of(path, text, f'"{agent}":' if path.suffix == ".json" else f"{agent}:")
            lists = entry if isinstance(entry, dict) else {source.key: entry}
            for key in (key for key in GRANT_KEYS if key in lists):
                if (names := names_in(lists[key])) is None:
                    raise place.error(f"the {key} of `{agent}` are not a list", hint)
                yield Grant(str(agent), key, names, place)
