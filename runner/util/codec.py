"""Frozen dataclasses to JSON and back, by their annotations.

A field whose key cannot be its name, such as `class`, gives the key in its metadata.
"""

import dataclasses
import enum
import functools
import json
import types
import typing
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar

from runner.util.errors import UserError, refuse_newer
from runner.util.files import write_atomic
from runner.util.text import read_text

T = TypeVar("T")

_LARGEST_FILE = 1 << 30


def to_json(value: object, indent: int | None = 2) -> str:
    return json.dumps(encode(value), indent=indent) + "\n"


def write(path: Path, value: object, *, indent: int | None = None, sync: bool = False) -> None:
    write_atomic(path, to_json(value, indent), sync=sync)


def read(kind: type[T], path: Path, what: str, schema: int, hint: str | None = None) -> T:
    """A stored file of version `schema` or earlier. Raises a `UserError` if it is not `what`."""
    try:
        data = json.loads(read_text(path, _LARGEST_FILE))
        if not isinstance(data, dict) or "schema" not in data:
            raise ValueError("it has no `schema`")
        refuse_newer(data["schema"], schema, path)
        return decode(kind, data)
    except (ValueError, RecursionError) as error:
        raise UserError(f"{path} is not {what}: {error}", hint) from error


def encode(value: object) -> Any:
    """A class's `DERIVED` names properties that are written too, and not read back."""
    if isinstance(value, enum.Enum):
        return value.value
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, Mapping):
        return {str(key): encode(item) for key, item in value.items()}
    if isinstance(value, tuple | list):
        return [encode(item) for item in value]
    if not dataclasses.is_dataclass(value):
        return str(value)
    keys = _keys(value) | {name: name for name in getattr(value, "DERIVED", ())}
    return {key: encode(getattr(value, name)) for name, key in keys.items()}


def decode(kind: type[T], data: object) -> T:
    """Unknown keys are ignored and missing ones take their defaults. Raises ValueError."""
    return typing.cast("T", _decode(kind, data, kind.__name__))


def _decode(kind: Any, data: Any, where: str) -> Any:
    if kind is Any or type(data) is kind or (kind is float and type(data) is int):
        return data
    origin, arguments = _parts(kind)
    if origin in (types.UnionType, typing.Union):
        absent = data is None and type(None) in arguments
        return None if absent else _decode(arguments[0], data, where)
    if origin is tuple and isinstance(data, list):
        return tuple(_decode(arguments[0], item, where) for item in data)
    if origin in (Mapping, dict) and isinstance(data, dict):
        return {key: _decode(arguments[1], item, f"{where}.{key}") for key, item in data.items()}
    if origin is dataclasses.dataclass and isinstance(data, dict):
        given = ((name, key, hint) for name, key, hint in arguments if key in data)
        try:
            return kind(**{n: _decode(hint, data[key], f"{where}.{key}") for n, key, hint in given})
        except TypeError as error:
            raise ValueError(f"{where} is incomplete: {error}") from None
    if isinstance(kind, enum.EnumType) or (kind is Path and isinstance(data, str)):
        return kind(data)
    raise ValueError(f"{where} cannot be {data!r:.60}")


@functools.cache
def _parts(kind: Any) -> tuple[Any, tuple[Any, ...]]:
    """Those of a generic type; or for a dataclass, each field's name, key and type."""
    if not dataclasses.is_dataclass(kind):
        return typing.get_origin(kind), typing.get_args(kind)
    hints = typing.get_type_hints(kind)
    fields = tuple((name, key, hints[name]) for name, key in _keys(kind).items())
    return dataclasses.dataclass, fields


def _keys(record: Any) -> dict[str, str]:
    return {each.name: each.metadata.get("key", each.name) for each in dataclasses.fields(record)}
