"""A KDL node, with the strict accessors that every grammar here is written in."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

from runner.spec.place import Place, SourceError
from runner.util.durations import parse_duration
from runner.util.errors import UserError, suggestion

T = TypeVar("T")
Value = str | int | float | bool | None


@dataclass(frozen=True)
class Node:
    name: str
    args: tuple[Value, ...]
    props: Mapping[str, Value]
    children: tuple[Node, ...]
    place: Place = field(compare=False)
    span: tuple[int, int] | None = field(default=None, compare=False)
    """Where the node starts and ends in the text, if the parser says."""

    def error(self, message: str, hint: str | None = None) -> SourceError:
        return self.place.error(message, hint)

    def allow(self, *names: str) -> Node:
        """Refuse any child that is not one of `names`."""
        for child in self.children:
            if child.name not in names:
                where = f"in `{self.name}`" if self.name else "at the top level"
                hint = suggestion(child.name, names)
                raise child.error(f"unknown node `{child.name}` {where}", hint)
        return self

    def shape(self, args: int | None, *props: str) -> Node:
        """Require exactly `args` arguments (None for any number) and no property but `props`."""
        for key in self.props:
            if key not in props:
                hint = suggestion(key, props)
                raise self.error(f"unknown property `{key}` on `{self.name}`", hint)
        if args is not None and len(self.args) != args:
            wanted = {0: "no value", 1: "one value"}.get(args, f"{args} values")
            raise self.error(
                f"`{self.name}` takes {wanted}, and has {len(self.args)}",
                "put `;` or a line break between two nodes"
                if len(self.args) > args
                else f'write {self.name} "..."',
            )
        return self

    def all(self, *names: str) -> list[Node]:
        return [child for child in self.children if child.name in names]

    def optional(self, name: str) -> Node | None:
        found = self.all(name)
        if len(found) > 1:
            raise found[1].error(
                f"`{name}` is repeated", f"keep this one or the one on line {found[0].place.line}"
            )
        return found[0] if found else None

    def required(self, name: str, example: str = '"..."') -> Node:
        if found := self.optional(name):
            return found
        where = f"`{self.name}`" if self.name else "the file"
        raise self.error(f"{where} has no `{name}`", f"add {name} {example}")

    def label(self, *props: str) -> str:
        """The one string of a node that may have children."""
        return self.shape(1, *props).string(self.args[0])

    def text(self, *props: str) -> str:
        """The one string of a node that has no children."""
        return self.allow().label(*props)

    def texts(self, *props: str) -> tuple[str, ...]:
        """The strings of a node that has at least one, and no children."""
        self.allow().shape(len(self.args) or 1, *props)
        return tuple(self.string(value) for value in self.args)

    def string(self, value: Value) -> str:
        if not isinstance(value, str):
            raise self.error(f"`{self.name}` takes a string", f'put it in quotes: "{value}"')
        if "\0" in value:
            raise self.error(f"`{self.name}` holds a NUL character", "remove it")
        return value

    def integer(self, least: int, most: int) -> int:
        return self.whole_number(self.allow().shape(1).args[0], least, most)

    def whole_number(self, value: Value, least: int, most: int) -> int:
        if type(value) is not int or not least <= value <= most:
            key = next((key for key, it in self.props.items() if it is value), None)
            name = f"`{key}` on `{self.name}`" if key else f"`{self.name}`"
            raise self.error(f"{name} takes a whole number from {least} to {most}")
        return value

    def duration(self) -> float:
        """Seconds."""
        value = self.allow().shape(1).args[0]
        try:
            return parse_duration(str(value))
        except UserError as error:
            raise self.error(error.message, error.hint) from None

    def flag(self, name: str) -> bool:
        """Whether the child `name` is there, bare or with #true."""
        if not (node := self.optional(name)):
            return False
        if node.allow().shape(None).args and isinstance(node.args[0], bool):
            return node.shape(1).args[0] is True
        node.shape(0)
        return True

    def option(self, key: str) -> str | None:
        return self.read(key, Node.string)

    def read(self, key: str, reader: Callable[[Node, Value], T]) -> T | None:
        """What `reader` makes of a property, if it is there."""
        return reader(self, self.props[key]) if key in self.props else None

    def one_of(self, value: Value, known: Sequence[str], kind: str) -> str:
        if (word := self.string(value)) not in known:
            raise self.error(f"there is no {kind} `{word}`", suggestion(word, list(known)))
        return word

    def texts_of(self, name: str) -> tuple[str, ...]:
        return tuple(text for node in self.all(name) for text in node.texts())

    def text_of(self, name: str) -> str | None:
        node = self.optional(name)
        return node.text() if node else None

    def duration_of(self, name: str, default: float) -> float:
        node = self.optional(name)
        return node.duration() if node else default


def kdl_string(text: str) -> str:
    """As JSON would quote it, but KDL forbids some invisible characters unless they are escaped."""
    escaped = re.sub(r'["\\]', r"\\\g<0>", text)
    return '"' + "".join(c if c.isprintable() else f"\\u{{{ord(c):x}}}" for c in escaped) + '"'
