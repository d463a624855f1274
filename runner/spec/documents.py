"""Declarations in TOML and JSON, turned into the nodes that the same one in KDL would give."""

import json
import re
import tomllib
from collections.abc import Iterator
from pathlib import Path

from runner.spec.desired import DESIRED_STATE, LIFECYCLE_NODES, is_about_running
from runner.spec.kdl import LARGEST_FILE, read_kdl
from runner.spec.labels import LABELS
from runner.spec.node import Node, Value
from runner.spec.place import Place
from runner.spec.resources import FIELDS
from runner.util.text import read_text

_SIGNS_OF_AN_AGENT = ("identity", "command", "argv", "ding", "resource", "pty", "exec")
_STATE, _REASON = "desired_state", "desired_state_reason"
_SINGLE_VALUES = (
    *("identity", "host", "type", "workspace", "supervisor", "retired", "keep", "lifecycle"),
    *("command", "ding", "id", "cwd"),
)
_TOML_DUPLICATE = re.compile(r"Cannot (declare|overwrite|redefine|mutate)|Duplicate")


class _Pairs(list[tuple[str, object]]):
    """A JSON object that keeps its repeated keys."""


def agent_nodes(path: Path) -> list[Node]:
    """The `agent` nodes of a file. One that shows no sign of being an agent is left out."""
    if path.suffix == ".kdl":
        return list(filter(is_an_agent, read_kdl(path).children))
    document, place = _load(path), Place(path)
    if not isinstance(document, dict | _Pairs):
        return []
    fields = dict(_pairs(document, "agent", place))
    # Every package.json has a `type`.
    typed = "type" in fields and (path.stem == "agent" or fields["type"] == "service")
    state = _desired_state(document, place)
    has_lifecycle = state or isinstance(fields.get("retired"), bool)
    if not (typed or has_lifecycle or any(sign in fields for sign in _SIGNS_OF_AN_AGENT)):
        return []
    return [Node("agent", (), {}, (*_children(document, "agent", place), *state), place)]


def is_an_agent(node: Node) -> bool:
    """For a top-level node of a KDL file."""
    signs = node.all(*_SIGNS_OF_AN_AGENT, *LIFECYCLE_NODES, "type")
    return node.name == "agent" and bool(node.args or signs)


def _desired_state(document: object, place: Place) -> list[Node]:
    pairs = _pairs(document, "agent", place, with_nulls=True)
    states, reasons = ([it for key, it in pairs if key == name] for name in (_STATE, _REASON))
    for key, values in ((_STATE, states), (_REASON, reasons)):
        if len(values) > 1 or not all(isinstance(value, str) for value in values):
            raise place.error(f"`{key}` takes one string")
    if reasons and not states:
        raise place.error(f"`{_REASON}` needs a `{_STATE}`")
    props = {"reason": _value(reasons[0], _REASON, place)} if reasons else {}
    return [Node(DESIRED_STATE, (_value(it, _STATE, place),), props, (), place) for it in states]


def _load(path: Path) -> object:
    text, language = read_text(path, LARGEST_FILE), path.suffix[1:].upper()
    try:
        if language == "TOML":
            return tomllib.loads(text)
        return json.loads(text, object_pairs_hook=_Pairs)
    except RecursionError:
        raise Place(path).error("nested too deeply") from None
    except ValueError as error:
        cause = f"duplicate key: {error}" if _TOML_DUPLICATE.match(str(error)) else error
        raise Place(path).error(f"not valid {language}: {cause}") from None


def _children(table: object, owner: str, place: Place) -> Iterator[Node]:
    def leaf(name: str, *values: object) -> Node:
        return Node(name, tuple(_value(each, name, place) for each in values), {}, (), place)

    for key, value in _pairs(table, owner, place):
        if key in _SINGLE_VALUES or (key in LABELS and owner == "agent"):
            yield leaf(key, value)
        elif key == "argv":
            if type(value) is not list:
                raise place.error("`argv` takes a list of strings")
            yield leaf(key, *value)
        elif key in ("env", "restart"):
            entries = tuple(leaf(*pair) for pair in _pairs(value, key, place))
            yield Node(key, (), {}, entries, place)
        elif key == "tags":
            yield Node(key, (), _properties(value, key, place), (), place)
        elif key in ("schedule", "render"):
            yield leaf(key)
        elif key in ("pty", "exec") and owner == "agent":
            for name, task in _pairs(value, key, place):
                yield Node(key, (name,), {}, tuple(_children(task, f"{key}.{name}", place)), place)
        elif key == "resource":
            for name, binding in _pairs(value, key, place):
                yield _binding(name, binding, place)
        elif key == DESIRED_STATE:
            raise place.error(f"`{key}` is the spelling of KDL", f"write `{_STATE}`")
        elif is_about_running(key) and (owner != "agent" or key not in (_STATE, _REASON)):
            yield leaf(key)


def _binding(name: str, binding: object, place: Place) -> Node:
    for key, _ in _pairs(binding, f"resource.{name}", place, with_nulls=True):
        if key not in FIELDS:
            raise place.error(f"resource binding '{name}' has the unknown field `{key}`")
    return Node("resource", (name,), _properties(binding, name, place), (), place)


def _properties(table: object, owner: str, place: Place) -> dict[str, Value]:
    return {key: _value(value, key, place) for key, value in _pairs(table, owner, place)}


def _pairs(
    table: object, owner: str, place: Place, *, with_nulls: bool = False
) -> list[tuple[str, object]]:
    if not isinstance(table, dict | _Pairs):
        raise place.error(f"`{owner}` takes a map of names to values")
    pairs = table.items() if isinstance(table, dict) else table
    return [(key, value) for key, value in pairs if with_nulls or value is not None]


def _value(value: object, key: str, place: Place) -> Value:
    if not isinstance(value, str | int | float):
        raise place.error(f"`{key}` takes a string, a number or a boolean")
    if isinstance(value, str) and re.search("[\ud800-\udfff]", value):
        raise place.error(f"`{key}` holds half of a surrogate pair")
    return value
