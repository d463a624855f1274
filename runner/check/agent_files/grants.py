"""An agent holds the tools and the delegates that it was granted, and no others."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from runner.cell.agent_policy import GRANT_KEYS, Grants
from runner.check.agent_files.data import named_file, read_data
from runner.check.documents import Document, DocumentKind, names_in
from runner.check.problem import place_of
from runner.check.scope import Scope
from runner.spec.place import Place, SourceError
from runner.util.errors import suggestion
from runner.util.globs import matches_path

_BUILT_IN = ("*", "agent", "Explore", "Plan", "general-purpose")
_EDITORS = {"Edit", "Write", "NotebookEdit"}
_EDIT_TOOLS = ("edit", "write", "multiedit", "notebookedit", "apply_patch", "editfiles", "*")


def grants(scope: Scope) -> Iterator[SourceError]:
    governed: dict[tuple[Path, str], Document] = {}
    for file in scope.once(read_grants):
        known = {alias for agent in file.agents for alias in agent.aliases}
        where = f" in `{file.source.path}`" if file.source.path else ""
        for entry in (each for each in file.entries if each.agent not in known):
            hint = suggestion(entry.agent, sorted(agent.name for agent in file.agents))
            yield entry.place.error(f"there is no agent `{entry.agent}`{where}", hint)
        keys = {file.source.key, *(each.key for each in file.entries)}
        governed |= {(agent.path, key): agent for agent in file.agents for key in keys}
    for (_, key), agent in governed.items():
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


@dataclass(frozen=True)
class GrantsFile:
    source: Grants
    entries: list[Grant]
    agents: list[Document]
    """Those that it applies to."""


def read_grants(scope: Scope) -> list[GrantsFile]:
    """Raises a `UserError` for a file that cannot be read."""
    read = ((each, list(_grants(scope, each))) for each in scope.policy.agent_files.grants)
    return [GrantsFile(each, entries, _governed(scope, each, entries)) for each, entries in read]


def granted(scope: Scope, agent: Document, key: str) -> Grant | None:
    return scope.once(_by_agent).get((agent.path, key))


def is_read_only(scope: Scope, agent: Document) -> bool:
    named = any(agent.is_called(each.glob) for each in scope.policy.agent_files.read_only)
    return named or agent.markdown.frontmatter.fields.get("readonly") is True


def edit_tools(tools: frozenset[str]) -> list[str]:
    """A tool may come with a scope, as in `edit/createFile` and `Write(docs/**)`."""
    bare = {tool: tool.partition("(")[0].partition("/")[0].strip().lower() for tool in tools}
    return sorted(tool for tool, name in bare.items() if name in _EDIT_TOOLS)


def _governed(scope: Scope, source: Grants, entries: list[Grant]) -> list[Document]:
    """Cursor's agents have no tools, and a plugin's work elsewhere: the file must ask for them."""
    if source.path:
        return [each for each in scope.agents if matches_path(each.relative, source.path)]
    usual = {
        each.path: each.aliases
        for each in scope.agents
        if not each.is_from_a_plugin
        if each.kind is not DocumentKind.CURSOR_AGENT or any(map(each.listed, GRANT_KEYS))
    }
    others = {entry.agent for entry in entries}.difference(*usual.values())
    return [each for each in scope.agents if each.path in usual or each.aliases & others]


def _by_agent(scope: Scope) -> dict[tuple[Path, str], Grant]:
    found: dict[tuple[Path, str], Grant] = {}
    for file in scope.once(read_grants):
        called = defaultdict(list)
        for agent in file.agents:
            for alias in agent.aliases:
                called[alias].append(agent.path)
        for entry in file.entries:
            for path in called[entry.agent]:
                found.setdefault((path, entry.key), entry)
    return found


def _grants(scope: Scope, source: Grants) -> Iterator[Grant]:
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
