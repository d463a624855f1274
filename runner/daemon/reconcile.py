"""What to do about each task: a pure function of what is declared and what is observed."""

import enum
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from runner.spec.agent import Agent, AgentTask, Lifecycle, TaskKind
from runner.spec.desired import Desired, RunState


@dataclass(frozen=True)
class Observed:
    """A task's record. An absent task has none."""

    kind: TaskKind
    alive: bool
    pid: int | None = None
    created_at: str | None = None
    vanished: bool = False
    doubt: str | None = None
    """Why the record cannot be taken at its word."""
    display_name: str | None = None
    tags: Mapping[str, str] = field(default_factory=dict)


Observations = Mapping[str, Observed]
"""By task id, which is all that adoption goes by."""


class TaskAction(enum.Enum):
    LEAVE = enum.auto()
    LAUNCH = enum.auto()
    RELAUNCH = enum.auto()
    """Collect the dead record, then launch."""
    HOLD = enum.auto()
    STOP = enum.auto()
    COLLECT = enum.auto()


@dataclass(frozen=True)
class TaskStep:
    agent: Agent
    task: AgentTask
    observed: Observed | None
    action: TaskAction

    @property
    def launches(self) -> bool:
        return self.action in (TaskAction.LAUNCH, TaskAction.RELAUNCH)

    @property
    def pid(self) -> int | None:
        return self.observed.pid if self.observed else None


@dataclass(frozen=True)
class PassPlan:
    """Each list is in discovery order."""

    steps: tuple[TaskStep, ...]
    adopted: tuple[Agent, ...] = ()
    other_host: tuple[Agent, ...] = ()
    unrunnable: tuple[Agent, ...] = ()


def decide(task: AgentTask, observed: Observed | None, desired: Desired) -> TaskAction:
    should_run = desired.state is RunState.RUNNING
    if observed and observed.alive:
        return TaskAction.LEAVE if should_run else TaskAction.STOP
    if not should_run:
        is_kept = task.keep and not desired.collects_kept_tasks
        return TaskAction.COLLECT if observed and not is_kept else TaskAction.LEAVE
    if task.lifecycle is Lifecycle.ADOPT_ONLY:
        return TaskAction.HOLD
    if not task.launchable or (observed and task.keep):
        return TaskAction.LEAVE
    return TaskAction.RELAUNCH if observed else TaskAction.LAUNCH


def reconcile(
    agents: Iterable[Agent], host: str, snapshot: Observations, only: AgentTask | None = None
) -> PassPlan:
    """A task that no agent declares is never touched, so a broken file can stop nothing."""
    steps, adopted, other_host, unrunnable = [], [], [], []
    for agent in agents:
        if agent.host != host:
            other_host.append(agent)
        elif agent.should_run and not (agent.runnable and agent.service):
            unrunnable.append(agent)
        else:
            own = [
                TaskStep(agent, task, seen, decide(task, seen, agent.desired))
                for task, seen in ((each, snapshot.get(each.id)) for each in agent.tasks)
                if only in (None, task)
            ]
            steps += own
            if agent.should_run and all(step.action is TaskAction.LEAVE for step in own):
                adopted.append(agent)
    return PassPlan(tuple(steps), tuple(adopted), tuple(other_host), tuple(unrunnable))


def teardown(agents: list[Agent], host: str, snapshot: Observations) -> PassPlan:
    """Stop every live task of the host, and keep every record."""
    steps = [
        TaskStep(agent, task, observed, TaskAction.STOP)
        for agent in agents
        for task in agent.tasks
        if agent.host == host and (observed := snapshot.get(task.id)) and observed.alive
    ]
    return PassPlan(tuple(steps), other_host=tuple(each for each in agents if each.host != host))
