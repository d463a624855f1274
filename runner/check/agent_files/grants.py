"""An agent holds the tools and the delegates that it was granted, and no others."""

from __future__ import annotations

from collections.abc import Iterator

from runner.cell.agent_policy import GRANT_KEYS
from runner.check.agent_files.granted import edit_tools, granted, is_read_only, read_grants
from runner.check.documents import Document, DocumentKind
from runner.check.scope import Scope
from runner.spec.place import Place, SourceError
from runner.util.errors import suggestion

_BUILT_IN = ("*", "agent", "Explore", "Plan", "general-purpose")
_CLAUDES_EDITORS = {"Edit", "Write", "NotebookEdit"}


def grants(scope: Scope) -> Iterator[SourceError]:
    entries = scope.once(read_grants)
    known = {alias for agent in scope.agents for alias in agent.aliases}
    for entry in (each for each in entries if each.agent not in known):
        yield entry.place.error(f"there is no agent `{entry.agent}`", _nearest(scope, entry.agent))
    governed = {each.key for each in entries} | {
        each.key for each in scope.policy.agent_files.grants
    }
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
        elif (
            declared is None and not (agent.listed("disallowedTools") or set()) >= _CLAUDES_EDITORS
        ):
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
