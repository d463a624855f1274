"""An agent's `render` block, turned into operations. Sources are read, and nothing is written."""

import enum
import errno
import json
import math
import os
import re
import stat
from collections import ChainMap, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path, PurePath
from typing import Any

from runner.daemon.catalog import Catalog
from runner.spec.agent import Agent
from runner.spec.declaration import explain
from runner.spec.expand import expand
from runner.spec.kdl import DEEPEST_NESTING
from runner.spec.node import Node
from runner.util.errors import UserError, suggestion
from runner.util.files import is_inside, read_regular

LARGEST_FILE = 64 << 20

_HOOKS = re.compile(r"\$(ST_HOOKS\b|\{ST_HOOKS\})")


class Directive(enum.StrEnum):
    COPY = "copy"
    FILE = "file"
    JSON_UPSERT = "json-upsert"
    ENSURE_LINE = "ensure-line"
    GIT_EXCLUDE = "git-exclude"


@dataclass(frozen=True)
class Operation:
    directive: Directive
    subject: str
    """The destination as written and expanded, or the pattern to exclude."""
    path: Path | None = None
    """The destination with every link followed."""
    data: bytes = b""
    mode: int | None = None

    @property
    def effect(self) -> tuple[Directive, bytes]:
        """Equal for two operations that do the same to a file."""
        if self.directive is Directive.JSON_UPSERT:
            return self.directive, json.dumps(json.loads(self.data), sort_keys=True).encode()
        return Directive.FILE if self.directive is Directive.COPY else self.directive, self.data


@dataclass(frozen=True)
class Rendering:
    agent: Agent
    operations: tuple[Operation, ...]
    errors: tuple[str, ...]
    needs_hooks: bool


@dataclass(frozen=True)
class Conflict:
    path: Path
    owners: tuple[str, ...]

    def __str__(self) -> str:
        return (
            f"conflicting render ownership for '{self.path}': active agents "
            f"{', '.join(self.owners)} declare different content for it"
        )


def prepare(catalog: Catalog, agent: Agent) -> Rendering:
    if not agent.render:
        return Rendering(agent, (), (), needs_hooks=False)
    reader, operations = _Reader(catalog, agent), list[Operation]()
    errors = [] if agent.workspace else ["`render` needs a `workspace` to write into"]
    for node in agent.render:
        try:
            operations += reader.read(node)
        except UserError as error:
            errors.append(explain(error, agent.path))
    return Rendering(agent, tuple(operations), tuple(errors), reader.needs_hooks)


def conflicts(renderings: Iterable[Rendering]) -> list[Conflict]:
    """The files to which two agents would do different things."""
    effects = defaultdict[Path, dict[str, list[tuple[Directive, bytes]]]](dict)
    for rendering in renderings:
        for each in rendering.operations:
            if each.path and rendering.agent.workspace:
                effects[each.path].setdefault(rendering.agent.bus_id, []).append(each.effect)
    differing = (at for at, owners in effects.items() if len({*map(tuple, owners.values())}) > 1)
    return [Conflict(path, tuple(sorted(effects[path]))) for path in sorted(differing)]


def read_json(text: str | bytes) -> Any:
    """Raises a `ValueError` for anything that could not be written back as JSON."""

    def finite(word: str) -> float:
        if not math.isfinite(number := float(word)):
            raise ValueError(f"{word[:20]} is not a finite number")
        return number

    def depth(value: object) -> int:
        inner = list(value.values()) if isinstance(value, dict) else value
        return 1 + max(map(depth, inner), default=0) if isinstance(inner, list) else 0

    try:
        value = json.loads(text, parse_float=finite, parse_constant=finite)
        if depth(value) <= DEEPEST_NESTING:
            return value
    except RecursionError:
        pass
    raise ValueError(f"nested more than {DEEPEST_NESTING} levels deep")


def read_file(path: Path) -> tuple[bytes, int]:
    """A file's bytes and its mode."""
    if len(data := read_regular(path, LARGEST_FILE + 1)) > LARGEST_FILE:
        raise OSError(errno.EFBIG, f"larger than the limit of {LARGEST_FILE >> 20} MiB", str(path))
    return data, stat.S_IMODE(path.stat().st_mode) & 0o777


class _Reader:
    def __init__(self, catalog: Catalog, agent: Agent) -> None:
        self.needs_hooks = False
        self._catalog = catalog
        self._agent = agent
        self._workspace = catalog.folder(agent, agent.workspace)
        declared = agent.main_task.env if agent.main_task else {}
        self._variables: Mapping[str, str] = ChainMap(
            {**catalog.variables, "ST_AGENT": agent.bus_id},
            {name: catalog.expand(value) for name, value in declared.items()},
            os.environ,
        )

    def read(self, node: Node) -> Iterator[Operation]:
        if node.name not in (known := [each.value for each in Directive]):
            hint = suggestion(node.name, known)
            raise node.error(f"unknown render directive `{node.name}`", hint)
        match directive := Directive(node.name):
            case Directive.GIT_EXCLUDE:
                for pattern in map(self._expand, node.texts()):
                    yield Operation(directive, pattern, data=os.fsencode(pattern))
            case Directive.COPY:
                source, destination = node.shape(2).texts()
                target = self._destination(node, destination)
                if found := self._source(node, source):
                    yield Operation(directive, *target, *found)
            case _:
                destination, text = _destination_and_text(node)
                text = self._json(node, text) if node.name == "json-upsert" else self._expand(text)
                yield Operation(directive, *self._destination(node, destination), os.fsencode(text))

    def _expand(self, text: str) -> str:
        self.needs_hooks |= _mentions_hooks(text)
        return expand(text, self._variables)

    def _destination(self, node: Node, written: str) -> tuple[str, Path]:
        relative = PurePath(text := self._expand(written))
        if not relative.parts or relative.is_absolute() or ".." in relative.parts:
            raise node.error(f"unsafe destination '{text}'", "give a relative path without `..`")
        if not is_inside(self._workspace / relative, self._workspace):
            raise node.error(f"unsafe destination '{text}': a link leads it out of the workspace")
        return text, Path(os.path.realpath(self._workspace / relative))

    def _source(self, node: Node, written: str) -> tuple[bytes, int] | None:
        """None for a hook script that is not installed, which only a real rendering minds."""
        text = self._expand(written)
        for folder in (self._catalog.root, self._agent.path.parent):
            if os.path.exists(folder / text):
                try:
                    return read_file(Path(os.path.realpath(folder / text)))
                except OSError as error:
                    raise node.error(f"cannot copy '{text}': {error.strerror}") from None
        if _mentions_hooks(written) and self._catalog.target.hooks.problem():
            return None
        raise node.error(
            f"the copy source '{text}' does not exist",
            "it is looked for in the catalog, then beside the declaration",
        )

    def _json(self, node: Node, text: str) -> str:
        """Where it can, this expands inside strings, so that a quote in a value stays text."""
        try:
            try:
                patch = self._expand_strings(read_json(text))
            except ValueError:
                patch = read_json(self._expand(text))
        except ValueError as error:
            raise node.error(f"`json-upsert` has invalid JSON: {error}") from None
        if not isinstance(patch, dict):
            raise node.error("`json-upsert` takes a JSON object")
        return json.dumps(patch)

    def _expand_strings(self, value: object) -> object:
        match value:
            case str():
                return self._expand(value)
            case list():
                return [self._expand_strings(each) for each in value]
            case dict():
                return {self._expand(key): self._expand_strings(v) for key, v in value.items()}
        return value


def _destination_and_text(node: Node) -> tuple[str, str]:
    if node.name != "ensure-line" and (content := node.allow("content").optional("content")):
        return node.label(), content.text()
    destination, text = node.shape(2).texts()
    return destination, text


def _mentions_hooks(text: str) -> bool:
    return bool(_HOOKS.search(text.replace("$$", "")))
