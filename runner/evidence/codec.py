"""Frozen dataclasses to JSON values and back, by their annotations."""

from __future__ import annotations

import dataclasses
import enum
import functools
import types
import typing
from collections.abc import Mapping
from typing import Any, TypeVar

T = TypeVar("T")


def encode(value: object) -> Any:
    """A class's `DERIVED` names properties that are written too, and not read back."""
    if dataclasses.is_dataclass(value):
        names = [field.name for field in dataclasses.fields(value)]
        return {
            name: encode(getattr(value, name)) for name in (*names, *getattr(value, "DERIVED", ()))
        }
    if isinstance(value, Mapping):
        return {str(key): encode(item) for key, item in value.items()}
    if isinstance(value, tuple | list):
        return [encode(item) for item in value]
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
        known = {name: hint for name, hint in _hints(kind).items() if name in data}
        try:
            return kind(**{n: _decode(hint, data[n], f"{where}.{n}") for n, hint in known.items()})
        except TypeError as error:
            raise ValueError(f"{where} is incomplete: {error}") from None
    if isinstance(kind, type) and issubclass(kind, enum.Enum):
        return kind(data)
    if kind is Any or type(data) is kind or (kind is float and type(data) is int):
        return data
    raise ValueError(f"{where} cannot be {data!r:.60}")


@functools.cache
def _hints(kind: Any) -> dict[str, Any]:
    hints = typing.get_type_hints(kind)
    return {field.name: hints[field.name] for field in dataclasses.fields(kind)}
