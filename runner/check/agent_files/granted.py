"""What each agent may use: as it declares, and as the central grants files say."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from runner.cell.agent_policy import GRANT_KEYS
from runner.check.agent_files.data import named_file, read_data
from runner.check.documents import Document, names_in
from runner.check.problem import place_of
from runner.check.scope import Scope
from runner.spec.place import Place

_EDIT_TOOLS = ("edit", "write", "multiedit", "notebookedit", "apply_patch", "editfiles", "*")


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
