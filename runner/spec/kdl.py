"""The KDL adapter: version 2 by kdlquery, and version 1 by kdl-py."""

import functools
import re
from pathlib import Path
from typing import Any

from kdlquery import CSTNode, CSTPropEntry, KDL2CSTParser, KDLParseError

from runner.spec.node import Node, Value
from runner.spec.place import Place
from runner.util.text import read_text

LARGEST_FILE = 1 << 20
DEEPEST_NESTING = 64

_REMEMBERED = 256
_TOO_DEEP = f"nested more than {DEEPEST_NESTING} levels deep"


def read_kdl(path: Path) -> Node:
    """The file as a nameless node whose children are its top-level nodes."""
    return parse_kdl(read_text(path, LARGEST_FILE), path)


@functools.lru_cache(maxsize=_REMEMBERED)
def parse_kdl(text: str, path: Path) -> Node:
    """Parsing is slow, and a night reads each cell at its preflight, its run and its report."""
    source = _Source(text, path)
    try:
        try:
            children = tuple(source.node(each, 1) for each in KDL2CSTParser().parse(text).nodes)
        except KDLParseError as error:
            children = _version_1(source, error)
    except RecursionError:
        raise source.at(1, 1).error(_TOO_DEEP) from None
    except (ValueError, OverflowError) as error:
        raise source.at(1, 1).error(f"not valid KDL: {str(error).partition(';')[0]}") from None
    return Node("", (), {}, children, Place(path))


class _Source:
    def __init__(self, text: str, path: Path) -> None:
        self.text = text
        self.path = path
        self.lines = text.split("\n")

    def at(self, line: int, column: int) -> Place:
        shown = self.lines[line - 1] if 0 < line <= len(self.lines) else ""
        return Place(self.path, line, column, shown)

    def at_offset(self, offset: int) -> Place:
        line = self.text.count("\n", 0, offset) + 1
        return self.at(line, offset - self.text.rfind("\n", 0, offset))

    def node(self, parsed: CSTNode, depth: int) -> Node:
        place = self.at(parsed.name.span.start.line, parsed.name.span.start.column)
        if depth > DEEPEST_NESTING:
            raise place.error(_TOO_DEEP)
        args: list[Value] = []
        props: dict[str, Value] = {}
        for entry in parsed.entries:
            value = _repaired(entry.value.raw, entry.value.value)
            if isinstance(entry, CSTPropEntry):
                props[entry.key.value] = value
            else:
                args.append(value)
        children = tuple(self.node(child, depth + 1) for child in parsed.children)
        span = (parsed.span.start.offset, parsed.span.end.offset)
        return Node(parsed.name.value, tuple(args), props, children, place, span)


def _repaired(raw: str, value: Value) -> Value:
    """kdlquery keeps the indent after an escaped line break in a multi-line string."""
    if not raw.startswith('"""') or "\\\n" not in raw:
        return value
    joined = re.sub(r"\\(?:\s+|(.))", lambda match: match[0] if match[1] else "", raw)
    repaired: Value = KDL2CSTParser().parse(f"node {joined}").nodes[0].entries[0].value.value
    return repaired


def _version_1(source: _Source, newer: KDLParseError) -> tuple[Node, ...]:
    import kdl

    starts: dict[int, Place] = {}

    def note_place(node: Any, fragment: Any) -> Any:
        starts[id(node)] = source.at_offset(fragment._i)
        kept_alive.append(node)
        return node

    def convert(node: Any, depth: int) -> Node:
        if depth > DEEPEST_NESTING:
            raise starts[id(node)].error(_TOO_DEEP)
        return Node(
            node.name,
            tuple(_value_1(value) for value in node.args),
            {key: _value_1(value) for key, value in node.props.items()},
            tuple(convert(child, depth + 1) for child in node.nodes),
            starts[id(node)],
        )

    kept_alive: list[Any] = []
    config = kdl.ParseConfig(
        nativeUntaggedValues=False,
        nativeTaggedValues=False,
        nodeConverters={(..., ...): note_place},
    )
    try:
        document = kdl.parse(source.text, config)
    except kdl.ParseError as older:
        # The parser that got further is the one for the version that the author meant.
        if (older.line, older.col) > (newer.line, newer.col) and 'r#"' in source.text:
            reason = older.msg.partition("parse error: ")[2]
            raise source.at(older.line, older.col).error(f"not valid KDL: {reason}") from None
        place = source.at(newer.line, newer.col)
        hint = newer.hint or "check the quotes and braces on this line and above it"
        raise place.error(f"not valid KDL: {newer.msg}", hint) from None
    return tuple(convert(node, 1) for node in document.nodes)


def _value_1(parsed: Any) -> Value:
    if isinstance(getattr(parsed, "mantissa", None), int) and not parsed.exponent:
        return int(parsed.mantissa)
    value: Value = parsed.value
    return value
