"""What each declared task of a host is doing, for programs to read. Nothing is changed."""

import enum
import hashlib
import os
from collections.abc import Mapping
from dataclasses import dataclass

from runner.daemon.catalog import Catalog
from runner.daemon.execs import Execs
from runner.daemon.reconcile import Observed
from runner.daemon.terminals import Terminals
from runner.spec.agent import Agent, AgentTask, TaskKind
from runner.spec.listing import current_stamps, stamps
from runner.terminal.registry import Registry
from runner.util.errors import UserError

SCHEMA = "st2.task-inventory.v1"


class TaskState(enum.StrEnum):
    RUNNING = "running"
    EXITED = "exited"
    VANISHED = "vanished"
    ABSENT = "absent"
    INDETERMINATE = "indeterminate"


@dataclass(frozen=True)
class TaskRow:
    agent: Agent
    task: AgentTask
    state: TaskState
    live: Observed | None = None
    error: str | None = None

    def to_json(self) -> dict[str, object]:
        agent, task, live = self.agent, self.task, self.live
        launch = live and f"{live.kind} {task.id} {live.pid} {live.created_at}".encode()
        return {
            "agent": agent.bus_id,
            "task": task.name,
            "runtimeId": task.id,
            "kind": task.kind,
            "lifecycle": task.lifecycle,
            "retired": agent.retired,
            "desiredState": "running" if agent.should_run else "absent",
            "agentDesiredState": agent.desired.state,
            "agentDesiredStateReason": agent.desired.reason,
            "runtime": {
                "state": self.state,
                "pid": live and live.pid,
                "createdAt": live and live.created_at,
                "generationId": launch and f"sha256:{hashlib.sha256(launch).hexdigest()}",
                "error": self.error,
            },
        }


def take_inventory(catalog: Catalog) -> tuple[list[TaskRow], list[str]]:
    """The rows, and the errors that make them incomplete."""
    if not catalog.root.is_dir():
        return [], [f"there is no catalog at {catalog.root}"]
    tasks = [
        (agent, task)
        for agent in catalog.declared.agents
        for task in agent.tasks
        if agent.host == catalog.host and (task.launchable or not agent.should_run)
    ]
    tasks.sort(key=lambda pair: (pair[0].bus_id, pair[1].name))
    errors: list[str] = []
    try:
        terminals = _terminals(catalog, [task.id for _, task in tasks])
    except (UserError, OSError) as error:
        terminals, errors = {}, [f"the terminals cannot be listed: {error}"]
    execs, records = Execs(catalog.target), {}
    for _, task in tasks:
        if found := list(filter(None, (terminals.get(task.id), execs.observe(task.id)))):
            records[task.id] = max(found, key=lambda it: (it.alive, it.kind is task.kind))
    errors += [f"{name}: {seen.doubt}" for name, seen in records.items() if seen.doubt]
    rows = [_row(agent, task, records.get(task.id), errors) for agent, task in tasks]
    declared, team = catalog.declared, catalog.target.team
    now = stamps([str(team)]) if team else current_stamps(str(catalog.root), declared.workspaces)
    if now != declared.stamps:
        errors.append("a declaration changed while the tasks were listed")
    return rows, catalog.errors + errors


def _terminals(catalog: Catalog, ids: list[str]) -> Mapping[str, Observed]:
    """`pty list` leaves out a record that it cannot read, so those are looked for by name."""
    if not os.path.lexists(catalog.pty_root):
        return {}
    registry = Registry(catalog.pty_root)
    stored = [name for name in ids if os.path.lexists(registry.path(name, ".json"))]
    listed = Terminals.of(catalog).observe()
    for name in stored:
        if name not in listed and os.path.lexists(path := registry.path(name, ".json")):
            listed[name] = Observed(TaskKind.PTY, False, doubt=f"its record {path} is corrupt")
    return listed


def _row(agent: Agent, task: AgentTask, seen: Observed | None, errors: list[str]) -> TaskRow:
    if seen is None and errors:
        doubt = f"it has no record, but not every record could be read: {errors[0]}"
        return TaskRow(agent, task, TaskState.INDETERMINATE, error=doubt)
    if seen is None:
        return TaskRow(agent, task, TaskState.ABSENT)
    if seen.doubt:
        return TaskRow(agent, task, TaskState.INDETERMINATE, error=seen.doubt)
    if seen.alive:
        return TaskRow(agent, task, TaskState.RUNNING, seen)
    return TaskRow(agent, task, TaskState.VANISHED if seen.vanished else TaskState.EXITED)
