"""What to do about each task: a pure function of what is declared and what is observed."""

from __future__ import annotations

import enum
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from runner.spec.agent import Agent, Kind, Lifecycle, Task


@dataclass(frozen=True)
class Observed:
    """A task's record. An absent task has none."""

    kind: Kind
    alive: bool
    pid: int | None = None


Snapshot = Mapping[str, Observed]
"""By task id, which is all that adoption goes by."""


class Action(enum.Enum):
    LEAVE = enum.auto()
    LAUNCH = enum.auto()
    RELAUNCH = enum.auto()
    """Collect the dead record, then launch."""
    HOLD = enum.auto()
    STOP = enum.auto()
    COLLECT = enum.auto()


@dataclass(frozen=True)
class Step:
    agent: Agent
    task: Task
    observed: Observed | None
    action: Action

    @property
    def launches(self) -> bool:
        return self.action in (Action.LAUNCH, Action.RELAUNCH)

    @property
    def pid(self) -> int | None:
        return self.observed.pid if self.observed else None


@dataclass(frozen=True)
class Plan:
    """Each list is in discovery order."""

    steps: tuple[Step, ...]
    adopted: tuple[Agent, ...] = ()
    other_host: tuple[Agent, ...] = ()
    unrunnable: tuple[Agent, ...] = ()


def decide(task: Task, observed: Observed | None, *, retired: bool) -> Action:
    if observed and observed.alive:
        return Action.STOP if retired else Action.LEAVE
    if retired:
        return Action.COLLECT if observed and not task.keep else Action.LEAVE
    if task.lifecycle is Lifecycle.ADOPT_ONLY:
        return Action.HOLD
    if not task.launchable or (observed and task.keep):
        return Action.LEAVE
    return Action.RELAUNCH if observed else Action.LAUNCH


def reconcile(
    agents: Iterable[Agent], host: str, snapshot: Snapshot, only: Task | None = None
) -> Plan:
    """A task that no agent declares is never touched, so a broken file can stop nothing."""
    steps, adopted, other_host, unrunnable = [], [], [], []
    for agent in agents:
        if agent.host != host:
            other_host.append(agent)
        elif not agent.retired and not (agent.runnable and agent.service):
            unrunnable.append(agent)
        else:
            own = [
                Step(agent, task, seen, decide(task, seen, retired=agent.retired))
                for task, seen in ((each, snapshot.get(each.id)) for each in agent.tasks)
                if only in (None, task)
            ]
            steps += own
            if not agent.retired and all(step.action is Action.LEAVE for step in own):
                adopted.append(agent)
    return Plan(tuple(steps), tuple(adopted), tuple(other_host), tuple(unrunnable))


def teardown(agents: list[Agent], host: str, snapshot: Snapshot) -> Plan:
    """Stop every live task of the host, and keep every record."""
    steps = [
        Step(agent, task, observed, Action.STOP)
        for agent in agents
        for task in agent.tasks
        if agent.host == host and (observed := snapshot.get(task.id)) and observed.alive
    ]
    return Plan(tuple(steps), other_host=tuple(each for each in agents if each.host != host))
