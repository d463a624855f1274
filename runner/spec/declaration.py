"""From an `agent` node to an `Agent`.

Unknown nodes are ignored, so that other tools can keep their own in a declaration, but one that
seems meant to start or stop the agent gets a warning. Of most repeated nodes the last counts,
because scripts edit declarations by inserting lines.
"""

from __future__ import annotations

import enum
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from runner.spec.agent import (
    DING_TASK,
    MAIN_TASK,
    Agent,
    AgentTask,
    Code,
    Issue,
    IssueSeverity,
    Lifecycle,
    Restart,
    RestartMode,
    TaskKind,
    ding_task,
)
from runner.spec.desired import (
    LIFECYCLE_NODES,
    Desired,
    RunState,
    is_about_running,
    read_desired_state,
)
from runner.spec.labels import read_presentation
from runner.spec.node import Node
from runner.spec.place import SourceError
from runner.spec.resources import read_resources
from runner.util.errors import UserError, suggestion

_Word = TypeVar("_Word", bound=enum.StrEnum)
_ID = re.compile(r"[A-Za-z0-9_][A-Za-z0-9._-]{0,127}")


class NoIdentityError(SourceError):
    pass


@dataclass(frozen=True)
class Defaults:
    """What a file's place in the catalog says of the agent in it."""

    identity: str | None
    host: str | None

    @classmethod
    def of(cls, path: Path, catalog: Path) -> Defaults:
        folders = path.relative_to(catalog).parent.parts
        names = [*(folders[1:] if folders[:1] == ("agents",) else folders)]
        if path.stem != "agent":
            names.append(path.stem)
        return cls(names[-1] if names else None, names[-2] if len(names) > 1 else None)


def read_agent(node: Node, defaults: Defaults, selected_host: str) -> tuple[Agent, list[Issue]]:
    """The agent, and what is wrong with it short of making it unreadable."""
    argument = node.string(node.args[0]) if node.args else None
    if not (identity := _text(node, "identity") or argument or defaults.identity):
        raise NoIdentityError(node.place, "the agent has no identity", 'write agent "NAME"')
    host = _text(node, "host") or defaults.host
    bus_id = _id(node, f"{_id(node, host or selected_host)}.{_id(node, identity)}")
    tasks = list(_authored_tasks(node, bus_id))
    if _flag(node, "ding"):
        tasks.append(_ding(node, bus_id, tasks, None if host else selected_host))
    agent = Agent(
        identity=identity,
        host=host or selected_host,
        path=node.place.path,
        tasks=tuple(sorted(tasks, key=lambda task: task.name)),
        workspace=_text(node, "workspace"),
        supervisor=_text(node, "supervisor"),
        desired=read_desired(node),
        shown=read_presentation(node),
        service=_text(node, "type") in (None, "service"),
        restart=_restart(node),
        resources=read_resources(node),
        render=tuple(directive for block in node.all("render") for directive in block.children),
    )
    return agent, list(_flaws(node, agent, defaults))


def read_desired(agent: Node) -> Desired:
    """By either spelling."""
    if desired := read_desired_state(agent):
        return desired
    return Desired(RunState.RETIRED if _flag(agent, "retired") else RunState.RUNNING)


def explain(error: UserError, path: Path) -> str:
    """An error about the file `path` on one line, for a report that names the file itself."""
    text = error.message.removeprefix(f"{path}: ").replace(f"{path}:", "line ", 1)
    if isinstance(error, SourceError) and error.place.source:
        text = f"line {error.place.line}, column {error.place.column}: {text}"
    return f"{text} ({error.hint})" if error.hint else text


def _flaws(node: Node, agent: Agent, defaults: Defaults) -> Iterator[Issue]:
    if not agent.service:
        message = f"unknown type '{_text(node, 'type')}': the only type is 'service'"
        yield agent.issue(Code.UNKNOWN_TYPE, message)
    if node.all("schedule"):
        yield agent.issue(Code.UNSUPPORTED_SCHEDULE, "`schedule` is reserved, and has no effect")
    if node.all("render") and agent.path.suffix != ".kdl":
        yield agent.issue(Code.RENDER_ERROR, "`render` can only be declared in KDL")
    for task in node.all(*TaskKind):
        if not _is_named(task):
            error = task.error(f"a `{task.name}` task has no name", f'write {task.name} "NAME"')
            yield agent.issue(Code.UNKNOWN_TASK_KIND, explain(error, agent.path))
    for error in _unknown_lifecycle_fields(node):
        message = explain(error, agent.path)
        yield agent.issue(Code.UNKNOWN_LIFECYCLE_FIELD, message, IssueSeverity.WARN)
    for code, what, declared, implied in (
        (Code.ID_PATH_MISMATCH, "identity", agent.identity, defaults.identity),
        (Code.HOST_PATH_MISMATCH, "host", agent.host, defaults.host),
    ):
        if implied not in (None, declared):
            message = f"{what} mismatch: the file says '{declared}' and its path '{implied}'"
            yield agent.issue(code, message, IssueSeverity.WARN)


def _unknown_lifecycle_fields(agent: Node) -> Iterator[SourceError]:
    hint = "to stop an agent, give the agent itself a desired state"
    for owner in (agent, *agent.all(*TaskKind)):
        known = ("lifecycle", *(LIFECYCLE_NODES if owner is agent else ()))
        fields = [(key, owner) for key in owner.props]
        fields += [(child.name, child) for child in owner.children if child.name not in known]
        for name, node in fields:
            if is_about_running(name):
                where = "as a property" if node is owner else f"in `{owner.name}`"
                yield node.error(f"`{name}` has no effect {where}", hint)


def _authored_tasks(agent: Node, bus_id: str) -> Iterator[AgentTask]:
    keep, env, lifecycle = _flag(agent, "keep"), _env(agent, {}), _lifecycle(agent)
    command, argv = _launch(agent)
    if command or argv:
        tags = {"role": "agent"}
        yield AgentTask(
            MAIN_TASK, bus_id, TaskKind.PTY, command, argv, None, keep, lifecycle, tags, env
        )
    for node in filter(_is_named, agent.all(*TaskKind)):
        name = node.string(node.args[0])
        if (command or argv) and (node.name, name) == (TaskKind.PTY, MAIN_TASK):
            raise node.error('`pty "agent"` repeats the agent\'s own `command` or `argv`')
        yield AgentTask(
            name,
            _id(node, _text(node, "id") or f"{bus_id}.{name}"),
            TaskKind(node.name),
            *_launch(node),
            cwd=_text(node, "cwd"),
            keep=keep or _flag(node, "keep"),
            lifecycle=_lifecycle(node),
            tags=_tags(node),
            env=_env(node, env),
        )


def _ding(agent: Node, bus_id: str, tasks: list[AgentTask], host: str | None) -> AgentTask:
    more = ["--host", host] if host else []
    for task in tasks:
        if (task.kind, task.name) == (TaskKind.EXEC, DING_TASK):
            raise agent.all("ding")[-1].error('`ding` repeats `exec "ding"`', "keep one of them")
        if (task.kind, task.name) == (TaskKind.PTY, MAIN_TASK) and task.id != bus_id:
            more.append(task.id)
    return ding_task(bus_id, _env(agent, {}), *more, keep=_flag(agent, "keep"))


def _launch(parent: Node) -> tuple[str | None, tuple[str, ...]]:
    command, argv = _last(parent, "command"), _last(parent, "argv")
    if command and argv:
        raise argv.error("`command` and `argv` cannot both be given", "keep one of them")
    if command and not command.text().strip():
        raise command.error("the command is empty")
    if argv and not (argv.args and argv.texts()[0]):
        raise argv.error("`argv` is empty, or its program is", 'write argv "PROGRAM" "ARGUMENT"')
    return command.text() if command else None, argv.texts() if argv else ()


def _restart(agent: Node) -> Restart:
    if not (node := _last(agent, "restart")):
        return Restart()
    attempts = node.shape(0).allow("attempts", "interval", "delay", "mode").optional("attempts")
    return Restart(
        attempts=attempts.integer(1, 10_000) if attempts else Restart.attempts,
        interval=node.duration_of("interval", Restart.interval),
        delay=node.duration_of("delay", Restart.delay),
        mode=_word(node, "mode", RestartMode.DELAY),
    )


def _lifecycle(parent: Node) -> Lifecycle:
    return _word(parent, "lifecycle", Lifecycle.SERVICE)


def _word(parent: Node, name: str, default: _Word) -> _Word:
    if not (node := _last(parent, name)):
        return default
    known = [each.value for each in type(default)]
    if node.text() not in known:
        raise node.error(f"unknown {name} '{node.text()}'", suggestion(node.text(), known))
    return type(default)(node.text())


def _env(parent: Node, inherited: Mapping[str, str]) -> Mapping[str, str]:
    nodes = [node for block in parent.all("env") for node in block.shape(0).children]
    return {**inherited, **{_key(node, node.name): node.text() for node in nodes}}


def _tags(task: Node) -> Mapping[str, str]:
    nodes = [node.allow().shape(0, *node.props) for node in task.all("tags")]
    return {_key(n, key): n.string(value) for n in nodes for key, value in n.props.items()}


def _key(node: Node, text: str) -> str:
    if not text or "=" in text or not text.isprintable():
        raise node.error(f"{text!r} cannot name a variable or a tag")
    return text


def _id(node: Node, text: str) -> str:
    """Ids become the names of files and of terminals."""
    if not _ID.fullmatch(text):
        raise node.error(f"{text!r} is not a safe id", "use up to 128 of A-Z a-z 0-9 . _ -")
    return text


def _is_named(task: Node) -> bool:
    return bool(task.args) and task.args[0] != ""


def _last(parent: Node, name: str) -> Node | None:
    return next(reversed(parent.all(name)), None)


def _text(parent: Node, name: str) -> str | None:
    node = _last(parent, name)
    return node.text() if node else None


def _flag(parent: Node, name: str) -> bool:
    if not (node := _last(parent, name)):
        return False
    if node.allow().shape(None).args and not isinstance(node.shape(1).args[0], bool):
        raise node.error(f"`{name}` takes true or false", "in KDL, write #true or #false")
    return not node.args or node.args[0] is True
