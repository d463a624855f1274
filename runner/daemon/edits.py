"""Editing an agent's declaration: its desired state, its name and its description."""

import contextlib
import enum
import os
import stat
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from runner.daemon.catalog import Catalog, CatalogTarget
from runner.spec.agent import Agent
from runner.spec.declaration import Defaults, read_agent
from runner.spec.desired import DESIRED_STATE, LIFECYCLE_NODES, Desired
from runner.spec.documents import is_an_agent
from runner.spec.editing import UnsafeEditError, parse_source, with_child
from runner.spec.kdl import LARGEST_FILE
from runner.spec.labels import label_problem
from runner.spec.listing import stamps
from runner.spec.node import Node, kdl_string
from runner.util.errors import UserError, suggestion
from runner.util.files import read_regular, write_new
from runner.util.locks import lock_file
from runner.util.text import encoding_of

LOCK = ".st2/catalog-authoring.lock"


class EditCode(enum.StrEnum):
    """Why an edit is refused, in the order of the checks."""

    INVALID_DESIRED_STATE = "invalid-desired-state"
    LOCK_FAILED = "catalog-lock-failed"
    MALFORMED = "catalog-malformed"
    NOT_FOUND = "target-not-found"
    AMBIGUOUS = "target-ambiguous"
    STATE_NOT_AUTHORIZED = "desired-state-not-authorized"
    PRESENTATION_NOT_AUTHORIZED = "presentation-not-authorized"
    INVALID_PRESENTATION = "invalid-presentation"
    UNSUPPORTED_FORMAT = "unsupported-declaration-format"
    NIX_MANAGED = "nix-managed-declaration"
    UNSAFE_SHAPE = "unsafe-source-shape"
    SOURCE_CHANGED = "source-changed"
    WRITE_FAILED = "declaration-write-failed"


class EditRefusedError(UserError):
    def __init__(self, code: EditCode, message: str, hint: str | None = None) -> None:
        super().__init__(message, hint)
        self.code = code


@dataclass(frozen=True)
class Edited:
    agent: Agent
    """As it was before."""
    changed: bool


def set_desired_state(target: CatalogTarget, name: str, actor: str, desired: Desired) -> Edited:
    """`actor` is the agent that asks, and is empty for a person."""
    if desired.problem:
        raise EditRefusedError(EditCode.INVALID_DESIRED_STATE, desired.problem)
    node = desired.reason and (
        f'{DESIRED_STATE} "{desired.state}" reason={kdl_string(desired.reason)}'
    )
    with _opened(target, name, actor, EditCode.STATE_NOT_AUTHORIZED) as (catalog, agent):
        is_so = bool(node) and agent.desired == desired
        return Edited(agent, _edit(catalog, agent, LIFECYCLE_NODES, node, is_so=is_so))


def set_label(target: CatalogTarget, name: str, actor: str, field: str, text: str | None) -> Edited:
    """`field` is `name` or `description`, and None clears it."""
    with _opened(target, name, actor, EditCode.PRESENTATION_NOT_AUTHORIZED) as (catalog, agent):
        if text is not None and (problem := label_problem(field, text)):
            raise EditRefusedError(EditCode.INVALID_PRESENTATION, problem)
        node, is_so = text and f"{field} {kdl_string(text)}", getattr(agent.shown, field) == text
        return Edited(agent, _edit(catalog, agent, [field], node, is_so=is_so))


@contextlib.contextmanager
def _opened(
    target: CatalogTarget, name: str, actor: str, denied: EditCode
) -> Iterator[tuple[Catalog, Agent]]:
    try:
        (target.root / LOCK).parent.mkdir(exist_ok=True)
        lock = lock_file(target.root / LOCK)
    except OSError as error:
        message = f"cannot lock {target.root / LOCK}: {error.strerror}"
        raise EditRefusedError(EditCode.LOCK_FAILED, message) from None
    with lock:
        catalog = target.read()
        for issue in catalog.declared.unreadable:
            raise EditRefusedError(EditCode.MALFORMED, str(issue), "mend that file first")
        agent = _find(catalog, name)
        if actor and actor not in _may_edit(catalog, agent):
            message = f"'{actor}' is neither {agent.bus_id} nor one of its supervisors"
            raise EditRefusedError(denied, message)
        yield catalog, agent


def _find(catalog: Catalog, name: str) -> Agent:
    agents = catalog.declared.agents
    found = [it for it in agents if it.bus_id == name] or [
        it for it in agents if it.identity == name
    ]
    if not found:
        hint = suggestion(name, [it.bus_id for it in agents]) if agents else None
        message = f"no agent '{name}' is declared in {catalog.root}"
        raise EditRefusedError(EditCode.NOT_FOUND, message, hint)
    if len(found) > 1:
        each = ", ".join(f"{it.bus_id} in {it.path.relative_to(catalog.root)}" for it in found)
        raise EditRefusedError(EditCode.AMBIGUOUS, f"'{name}' is ambiguous: it matches {each}")
    return found[0]


def _may_edit(catalog: Catalog, agent: Agent) -> list[str]:
    """An agent, its supervisor, that one's supervisor, and so on. A bare name stays on its host."""
    chain = [agent.bus_id]
    while name := agent.supervisor:
        named = [it for it in catalog.agents if name in (it.bus_id, it.identity)]
        named = [it for it in named if it.bus_id == name or it.host == agent.host] or named
        if len(named) != 1 or named[0].bus_id in chain:
            return chain if named else [*chain, name]
        chain.append((agent := named[0]).bus_id)
    return chain


def _edit(
    catalog: Catalog, agent: Agent, names: Sequence[str], new: str | None, *, is_so: bool
) -> bool:
    """Whether the file has changed."""
    if (path := agent.path).suffix != ".kdl":
        message = f"{path} is not KDL"
        raise EditRefusedError(EditCode.UNSUPPORTED_FORMAT, message, "edit it by hand")

    def require_unchanged() -> None:
        if stamps([str(path)]).get(str(path)) != catalog.declared.stamps[str(path)]:
            message = f"{path} was changed by another program meanwhile"
            raise EditRefusedError(EditCode.SOURCE_CHANGED, message, "try again")

    try:
        data = read_regular(path, LARGEST_FILE)
        require_unchanged()
        source = data.decode(encoding := encoding_of(data))
        index, node = _node_of(catalog, agent, parse_source(source, path))
        if any(it.args == ("nix",) for meta in node.all("meta") for it in meta.all("managed-by")):
            message = f"{path} is managed by Nix"
            raise EditRefusedError(EditCode.NIX_MANAGED, message, "edit its Nix source")
        if is_so or (edited := with_child(source, path, index, names, new)) == source:
            return False
        if not is_an_agent(parse_source(edited, path).children[index]):
            raise UnsafeEditError(f"{path} would no longer declare {agent.bus_id}", "add a task")
        if len(data := edited.encode(encoding)) > LARGEST_FILE:
            raise UnsafeEditError(f"{path} would pass the limit of {LARGEST_FILE:,} bytes")
        _replace(path, data, require_unchanged)
    except UnsafeEditError as error:
        raise EditRefusedError(EditCode.UNSAFE_SHAPE, error.message, error.hint) from None
    except OSError as error:
        require_unchanged()
        message = f"cannot write {path}: {error.strerror}"
        raise EditRefusedError(EditCode.WRITE_FAILED, message) from None
    return True


def _node_of(catalog: Catalog, agent: Agent, document: Node) -> tuple[int, Node]:
    defaults = Defaults.of(agent.path, catalog.root)
    return next(
        (index, node)
        for index, node in enumerate(document.children)
        if is_an_agent(node) and read_agent(node, defaults, catalog.host)[0].bus_id == agent.bus_id
    )


def _replace(path: Path, data: bytes, last_check: Callable[[], None]) -> None:
    """An editor takes no lock, so the check comes after the slow part, just before the rename."""
    draft = path.with_name(f".{path.name[:64]}.tmp-{os.urandom(4).hex()}")
    write_new(draft, data, mode=0o600, sync=True)
    try:
        draft.chmod(stat.S_IMODE(path.stat().st_mode))
        last_check()
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
