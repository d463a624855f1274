"""Writing into workspaces. An agent's whole result is worked out and checked before any write."""

import json
import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePath

from runner.daemon.catalog import Catalog
from runner.daemon.directives import (
    Directive,
    Operation,
    Rendering,
    conflicts,
    prepare,
    read_file,
    read_json,
)
from runner.git.operator import git
from runner.git.repository import Repository
from runner.harness.table import HARNESSES
from runner.spec import shell
from runner.spec.agent import Agent
from runner.util.errors import UserError
from runner.util.files import write_atomic

_NOTES = {
    Directive.COPY: "copied",
    Directive.FILE: "wrote",
    Directive.JSON_UPSERT: "upserted",
    Directive.ENSURE_LINE: "ensured",
    Directive.GIT_EXCLUDE: "excluded",
}


@dataclass
class Rendered:
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)
    failed: set[str] = field(default_factory=set)
    """Bus ids."""


@dataclass(frozen=True)
class _Content:
    data: bytes | None = None
    mode: int | None = None


def render(catalog: Catalog, selected: Sequence[Agent]) -> Rendered:
    """Render the active ones among `selected`. One that fails does not stop the others."""
    result, wanted = Rendered(), {agent.bus_id for agent in selected}
    renderings = [prepare(catalog, agent) for agent in catalog.active]
    for conflict in conflicts(renderings):
        if wanted.intersection(conflict.owners):
            result.errors.append(str(conflict))
            result.failed.update(conflict.owners)
    for rendering in renderings:
        agent = rendering.agent
        if agent.bus_id in wanted and agent.bus_id not in result.failed:
            try:
                _apply(catalog, rendering, result)
            except (UserError, OSError) as error:
                result.errors.append(f"cannot render {agent.bus_id}: {error}")
                result.failed.add(agent.bus_id)
    return result


def merged(base: object, patch: object) -> object:
    """Objects merge, and everything else is replaced."""
    if isinstance(base, dict) and isinstance(patch, dict):
        return base | {key: merged(base.get(key), value) for key, value in patch.items()}
    return patch


def with_line(data: bytes, line: bytes) -> bytes:
    """The file keeps its own line ends."""
    plain = data.removeprefix(b"\xef\xbb\xbf").replace(b"\r\n", b"\n")
    plain += b"" if plain[-1:] in (b"", b"\n") else b"\n"
    if b"\n" + line.replace(b"\r\n", b"\n") + b"\n" in b"\n" + plain:
        return data
    end = b"\r\n" if b"\r\n" in data else b"\n"
    return data + (b"" if data[-1:] in (b"", b"\n") else end) + line + end


def _apply(catalog: Catalog, rendering: Rendering, result: Rendered) -> None:
    agent = rendering.agent
    uses_hooks = rendering.needs_hooks or _trusts_hooks(agent)
    if uses_hooks and (error := catalog.target.hooks.problem()):
        raise UserError(f"it needs a verified hook set: {error.message}", error.hint)
    if rendering.errors:
        raise UserError("; ".join(rendering.errors))
    workspace = catalog.folder(agent, agent.workspace)
    if rendering.operations and not workspace.is_dir():
        raise UserError(f"the workspace {workspace} does not exist")
    for path, content in _changes(rendering.operations).items():
        _write(path, content)
    for operation in rendering.operations:
        if operation.directive is Directive.GIT_EXCLUDE and not _exclude(workspace, operation):
            result.warnings.append(
                f"{agent.identity}: cannot exclude {operation.subject}: "
                f"{workspace} is in no git repository that can be written to"
            )
        else:
            done = _NOTES[operation.directive]
            result.notes.append(f"{agent.identity}: {done} {operation.subject}")


def _changes(operations: Sequence[Operation]) -> dict[Path, _Content]:
    before = {each.path: _current(each.path) for each in operations if each.path}
    after = dict(before)
    for each in operations:
        if each.path:
            after[each.path] = _edited(after[each.path], each)
    changes = {}
    for path, content in after.items():
        if above := next((parent for parent in path.parents if parent in after), None):
            raise UserError(f"{above} would be both a file and a folder")
        if content == before[path]:
            continue
        if not _is_tracked(path):
            changes[path] = content
        elif content.data != before[path].data:
            raise UserError(
                f"refusing to change the git-tracked file {path}",
                "render to a file that git does not track, or commit this content",
            )
    return changes


def _edited(content: _Content, operation: Operation) -> _Content:
    data = operation.data
    if operation.directive is Directive.ENSURE_LINE:
        data = with_line(content.data or b"", data)
    elif operation.directive is Directive.JSON_UPSERT:
        try:
            old = read_json(content.data) if content.data and content.data.strip() else None
        except ValueError as error:
            raise UserError(f"{operation.path} is not valid JSON: {error}") from None
        new = merged(old, json.loads(data))
        # A harness rewrites its settings in a layout of its own, which is no reason to write.
        if json.dumps(new) == json.dumps(old):
            return content
        data = f"{json.dumps(new, indent=2, ensure_ascii=False)}\n".encode(
            errors="backslashreplace"
        )
    return _Content(data, content.mode if operation.mode is None else operation.mode)


def _current(path: Path) -> _Content:
    try:
        return _Content(*read_file(path))
    except FileNotFoundError:
        return _Content()


def _write(path: Path, content: _Content) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    write_atomic(path, content.data or b"", mode=0o666 if content.mode is None else content.mode)
    if content.mode is not None:
        path.chmod(content.mode)


def _is_tracked(path: Path) -> bool:
    repository = next((each for each in path.parents if os.path.lexists(each / ".git")), None)
    if not repository:
        return False
    name = str(path.relative_to(repository))
    listed = Repository.at(repository).maybe("--literal-pathspecs", "ls-files", "--", name)
    if listed is None:
        raise UserError(f"cannot inspect the git repository at {repository} for tracked files")
    return bool(listed)


def _exclude(workspace: Path, operation: Operation) -> bool:
    if not (found := git(workspace, "rev-parse", "--git-path", "info/exclude")):
        return False
    try:
        before = _current(path := Path(os.path.realpath(workspace / found)))
        if (data := with_line(before.data or b"", operation.data)) != before.data:
            _write(path, _Content(data, before.mode))
    except OSError:
        return False
    return True


def _trusts_hooks(agent: Agent) -> bool:
    """Whether it runs a CLI that is told to trust its hooks, which must then be verified."""
    task, names = agent.main_task, [n for n, each in HARNESSES.items() if each.contract.trust_flag]
    if task and task.command and any(name in task.command for name in names):
        return any(call.program in names for call in shell.calls(task.command))
    return bool(task and task.argv and PurePath(task.argv[0]).name in names)
