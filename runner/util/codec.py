"""Frozen dataclasses to JSON and back, by their annotations.

A field whose key cannot be its name, such as `class`, gives the key in its metadata.
"""

from __future__ import annotations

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
    if dataclasses.is_dataclass(value):
        derived = {name: name for name in getattr(value, "DERIVED", ())}
        names = _keys(value.__class__) | derived
        return {key: encode(getattr(value, name)) for name, key in names.items()}
    if isinstance(value, Mapping):
        return {str(key): encode(item) for key, item in value.items()}
    if isinstance(value, tuple | list):
        return [encode(item) for item in value]
    if isinstance(value, Path):
        return str(value)
    return value.value if isinstance(value, enum.Enum) else value


def decode(kind: type[T], data: object) -> T:
    """Unknown keys are ignored and missing ones take their defaults. Raises ValueError."""
    return typing.cast("T", _decode(kind, data, kind.__name__))


def _decode(kind: Any, data: Any, where: str) -> Any:
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    if origin in (types.UnionType, typing.Union):
        return (
            None if data is None and type(None) in arguments else _decode(arguments[0], data, where)
        )
    if origin is tuple and isinstance(data, list):
        return tuple(_decode(arguments[0], item, where) for item in data)
    if origin in (Mapping, dict) and isinstance(data, dict):
        return {key: _decode(arguments[1], item, f"{where}.{key}") for key, item in data.items()}
    if isinstance(kind, type) and dataclasses.is_dataclass(kind) and isinstance(data, dict):
        hints, given = _hints(kind), ((n, key) for n, key in _keys(kind).items() if key in data)
        try:
            return kind(**{n: _decode(hints[n], data[key], f"{where}.{key}") for n, key in given})
        except TypeError as error:
            raise ValueError(f"{where} is incomplete: {error}") from None
    if isinstance(kind, type) and issubclass(kind, enum.Enum | Path):
        return kind(data)
    if kind is Any or type(data) is kind or (kind is float and type(data) is int):
        return data
    raise ValueError(f"{where} cannot be {data!r:.60}")


_hints = functools.cache(typing.get_type_hints)


def _keys(kind: Any, /) -> dict[str, str]:
    return {each.name: each.metadata.get("key", each.name) for each in dataclasses.fields(kind)}
