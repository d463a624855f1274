"""A scenario names agents and schemas that exist."""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path

from runner.cell.agent_policy import Scenarios
from runner.check.agent_files.data import matching, read_data
from runner.check.agent_files.schemas import schema_files, schema_name
from runner.check.problem import guarded, place_of
from runner.check.scope import Scope
from runner.spec.place import Place, SourceError
from runner.util.errors import suggestion


def scenarios(scope: Scope) -> Iterator[SourceError]:
    for each in scope.policy.agent_files.scenarios:
        yield from guarded(lambda each: _Scenarios(scope, each).problems(), each, each.place.path)


def values_at(data: object, key: str) -> list[object]:
    """`a.b` is `b` inside `a`, `*` is any key, and `**` any depth. A list stands for its items."""
    parts = key.split(".")
    found: list[object] = []
    pending, seen = [(data, 0)], set()
    while pending:
        value, at = pending.pop()
        if isinstance(value, list | dict):
            if (id(value), at) in seen:  # YAML's aliases can make a circle.
                continue
            seen.add((id(value), at))
        if isinstance(value, list):
            pending += ((item, at) for item in reversed(value))
        elif at == len(parts):
            found.append(value)
        elif isinstance(value, dict):
            if at == 0 and key in value:
                pending.append((value[key], len(parts)))
            elif parts[at] == "**":
                pending += [*((item, at) for item in reversed(value.values())), (value, at + 1)]
            elif parts[at] == "*":
                pending += ((item, at + 1) for item in reversed(value.values()))
            elif parts[at] in value:
                pending.append((value[parts[at]], at + 1))
    return found


class _Scenarios:
    def __init__(self, scope: Scope, policy: Scenarios) -> None:
        self._tree, self._policy = scope.tree, policy
        self._known = scope.once(_known_names)
        self._keys = {
            "agent": policy.agent_keys or ("agent",),
            "schema": policy.schema_keys or ("schema",),
        }
        self._used: set[str] = set()
        self._files_read = 0
        self._without_an_agent: list[Path] = []

    def problems(self) -> Iterator[SourceError]:
        policy = self._policy
        for path in (files := matching(self._tree, policy.glob, policy.place)):
            yield from guarded(self._in_file, path, path)
        idle = [key for key in (*policy.agent_keys, *policy.schema_keys) if key not in self._used]
        for key in idle if self._files_read == len(files) else ():
            yield policy.place.error(
                f"no scenario in `{policy.glob}` has the key `{key}`",
                "correct it, or remove it; write a nested key as `outer.inner`",
            )
        if not set(self._keys["agent"]) <= set(idle):
            hint = f"add `{'` or `'.join(self._keys['agent'])}`"
            for path in self._without_an_agent:
                yield Place(path).error("this scenario names no agent", hint)

    def _in_file(self, path: Path) -> Iterator[SourceError]:
        data, text = read_data(self._tree, path), self._tree.text(path)
        self._files_read += 1
        unknown: dict[tuple[str, str], str] = {}
        for scenario in data if isinstance(data, list) else [data]:
            named = [
                (kind, key, value)
                for kind, keys in self._keys.items()
                for key in keys
                for value in values_at(scenario, key)
            ]
            self._used.update(key for _, key, _ in named)
            if not any(kind == "agent" and value is not None for kind, _, value in named):
                self._without_an_agent.append(path)
            for kind, key, value in named:
                # A mapping is a schema written in place, or an agent's own block.
                is_a_name = value is not None and not isinstance(value, dict)
                if is_a_name and not self._exists(kind, str(value), path):
                    unknown.setdefault((kind, str(value)), key)
        for (kind, name), key in unknown.items():
            yield place_of(path, text, *key.split("."), name).error(
                f"there is no {kind} `{name}`", suggestion(name, sorted(self._known[kind]))
            )

    def _exists(self, kind: str, name: str, scenario: Path) -> bool:
        if kind == "agent":
            return name in self._known[kind]
        file = name.partition("#")[0]
        forms = {os.path.normpath(file), self._tree.relative(scenario.parent / file)}
        return not forms.isdisjoint(self._known[kind])


def _known_names(scope: Scope) -> Mapping[str, set[str]]:
    schemas = scope.once(schema_files)
    return {
        "agent": {alias for agent in scope.agents for alias in agent.aliases},
        "schema": {it for p in schemas for it in (scope.tree.relative(p), p.name, schema_name(p))},
    }
