"""The loop's memory: how soon a dead task may come back, and when it is given up on."""

import enum
import math
from dataclasses import dataclass, field, replace

from runner.daemon.reconcile import Observations, TaskAction, TaskStep
from runner.spec.agent import AgentTask, Restart, RestartMode


class Pace(enum.Enum):
    GO = enum.auto()
    WAIT = enum.auto()
    PARK = enum.auto()
    """It has just used up its attempts."""
    PARKED = enum.auto()


@dataclass
class _History:
    launches: list[float] = field(default_factory=list)
    died: float = -math.inf
    parked_as: tuple[AgentTask, Restart] | None = None


class Pacing:
    """A new one remembers nothing, and so holds nothing back."""

    def __init__(self, grace: float) -> None:
        self.due = math.inf
        """When the first task that is waiting may go."""
        self._grace = grace
        self._alive: set[str] = set()
        self._histories: dict[str, _History] = {}

    def observe(self, snapshot: Observations, now: float) -> None:
        """An exit brings on a pass at once, so a task has just died when one finds it dead."""
        alive = {name for name, observed in snapshot.items() if observed.alive}
        for name in self._alive - alive:
            self._history(name).died = now
        for name in alive & self._histories.keys():
            self._histories[name].parked_as = None
        self._alive, self.due = alive, math.inf

    def pace(self, step: TaskStep, now: float) -> Pace:
        if not step.agent.should_run and (past := self._histories.get(step.task.id)):
            past.parked_as, past.launches = None, []  # When it resumes, it starts afresh.
        if step.action is TaskAction.STOP:
            self._alive.discard(step.task.id)  # That is no death, so no grace follows it.
        if not (step.launches or step.action is TaskAction.COLLECT):
            return Pace.GO
        # A ding leaves with its agent, and giving up on it would leave that agent deaf.
        mode = RestartMode.DELAY if step.task.generated else step.agent.restart.mode
        policy = replace(step.agent.restart, mode=mode)
        history, declared = self._history(step.task.id), (step.task, policy)
        earliest = history.died + self._grace
        if step.launches and history.parked_as:
            if history.parked_as == declared:
                return Pace.PARKED
            history.parked_as, history.launches = None, []
        if step.launches and earliest <= now:
            if (allowed := policy.next_launch(history.launches, now)) is None:
                history.parked_as = declared
                return Pace.PARK
            earliest = allowed
        if earliest <= now:
            return Pace.GO
        self.due = min(self.due, earliest)
        return Pace.WAIT

    def launching(self, step: TaskStep, now: float) -> None:
        """An attempt counts whether or not it works."""
        history = self._history(step.task.id)
        history.launches = [*history.launches, now][-step.agent.restart.attempts :]
        self._alive.add(step.task.id)

    def _history(self, task: str) -> _History:
        return self._histories.setdefault(task, _History())
