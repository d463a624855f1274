"""Finding the agents that a catalog declares, far enough to know each one's id and folder."""

from __future__ import annotations

import json
import os
import tomllib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from runner.spec.kdl import LARGEST_FILE, read_kdl
from runner.spec.listing import declaration_files
from runner.system.errors import UserError
from runner.system.text import read_text

# `type` is not among these: every package.json has one.
_SIGNS_OF_AN_AGENT = ("identity", "command", "argv", "ding", "resource", "pty", "exec")


@dataclass(frozen=True)
class Declared:
    identity: str
    host: str
    path: Path
    retired: bool

    @property
    def bus_id(self) -> str:
        return f"{self.host}.{self.identity}"


def discover(catalog: Path, host: str) -> list[Declared]:
    """Declarations in path order. A file that does not parse is passed over."""
    found = []
    for path in map(Path, declaration_files(os.fspath(catalog))):
        try:
            found += [_declared(fields, path, catalog, host) for fields in _candidates(path)]
        except (UserError, ValueError, RecursionError):
            continue
    return found


def _candidates(path: Path) -> Iterator[Mapping[str, Any]]:
    documents: list[Any]
    if path.suffix == ".kdl":
        documents = [
            ({"identity": node.args[0]} if node.args else {})
            | {child.name: next(iter(child.args), True) for child in node.children}
            for node in read_kdl(path).all("agent")
        ]
    else:
        text = read_text(path, LARGEST_FILE)
        documents = [tomllib.loads(text) if path.suffix == ".toml" else json.loads(text)]
    for fields in documents:
        if isinstance(fields, dict) and (
            fields.get("type") == "service" or any(key in fields for key in _SIGNS_OF_AN_AGENT)
        ):
            yield fields


def _declared(fields: Mapping[str, Any], path: Path, catalog: Path, host: str) -> Declared:
    folders = path.relative_to(catalog).parent.parts
    names = [*(folders[1:] if folders[:1] == ("agents",) else folders)]
    if path.stem != "agent":
        names.append(path.stem)
    identity = fields.get("identity") or (names[-1] if names else None)
    if not isinstance(identity, str):
        raise UserError(f"{path}: no identity")
    declared_host = fields.get("host") or (names[-2] if len(names) > 1 else host)
    return Declared(identity, str(declared_host), path, fields.get("retired") is True)
