"""Files that are both test configuration and a part of the product."""

import json
import tomllib
from collections.abc import Callable
from typing import Any

LARGEST_MANIFEST = 1 << 24

_PARSERS: dict[str, Callable[[str], Any]] = {
    "package.json": json.loads,
    "pyproject.toml": tomllib.loads,
}
_THE_PRODUCTS = (
    "main",
    "module",
    "browser",
    "exports",
    "imports",
    "type",
    "types",
    "bin",
    "version",
)
"""The keys of package.json that say what the package offers, and not how it is tested."""


def is_manifest(name: str) -> bool:
    return name.rpartition("/")[2] in _PARSERS


def manifest_for_tests(name: str, trusted: bytes, teams: bytes) -> bytes:
    """`trusted`, with the team's part. A file that the team broke stays broken."""
    ours, theirs = _fields(name, trusted), _fields(name, teams)
    if ours is None or theirs is None:
        return trusted if ours is None else teams
    if not name.endswith(".json"):
        return trusted
    merged = {key: value for key, value in ours.items() if key not in _THE_PRODUCTS}
    merged |= {key: theirs[key] for key in _THE_PRODUCTS if key in theirs}
    return trusted if merged == ours else json.dumps(merged, indent=2).encode()


def _fields(name: str, content: bytes) -> dict[str, Any] | None:
    try:
        found = _PARSERS[name.rpartition("/")[2]](content.decode("utf-8-sig"))
    except (ValueError, RecursionError):
        return None
    return found if isinstance(found, dict) else None
