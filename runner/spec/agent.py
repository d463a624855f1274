"""What a catalog declares."""

import enum
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from runner.spec.desired import Desired, RunState
from runner.spec.labels import Presentation
from runner.spec.node import Node
from runner.spec.resources import Resource
from runner.util.text import one_line

MAIN_TASK = "agent"
DING_TASK = "ding"


class TaskKind(enum.StrEnum):
    PTY = "pty"
    EXEC = "exec"


class Lifecycle(enum.StrEnum):
    SERVICE = "service"
    ADOPT_ONLY = "adopt-only"


class RestartMode(enum.StrEnum):
    DELAY = "delay"
    FAIL = "fail"


class IssueSeverity(enum.StrEnum):
    ERROR = "error"
    WARN = "warn"


class Code(enum.StrEnum):
    PARSE_ERROR = "parse-error"
    NO_IDENTITY = "no-identity"
    CATALOG_CONFIG = "catalog-config"
    UNKNOWN_TYPE = "unknown-type"
    UNSUPPORTED_SCHEDULE = "unsupported-schedule"
    UNKNOWN_TASK_KIND = "unknown-task-kind"
    UNKNOWN_LIFECYCLE_FIELD = "unknown-lifecycle-field"
    DUP_ID = "dup-id"
    NOT_RUNNABLE = "not-runnable"
    BAD_PATH = "bad-path"
    RENDER_ERROR = "render-error"
    RENDER_OWNER_CONFLICT = "render-owner-conflict"
    ID_PATH_MISMATCH = "id-path-mismatch"
    HOST_PATH_MISMATCH = "host-path-mismatch"
    DANGLING_SUPERVISOR = "dangling-supervisor"
    DANGLING_IMPORT = "dangling-import"


@dataclass(frozen=True)
class Issue:
    code: Code
    path: Path
    message: str
    agent: str | None = None
    severity: IssueSeverity = IssueSeverity.ERROR

    def __str__(self) -> str:
        return one_line(f"{self.path}: {self.message}")


@dataclass(frozen=True)
class Restart:
    attempts: int = 3
    interval: float = 60.0
    delay: float = 0.0
    mode: RestartMode = RestartMode.DELAY

    def next_launch(self, launches: Sequence[float], now: float) -> float | None:
        """The earliest time that this policy allows, or None if it says to give up."""
        recent = [at for at in launches if at + self.interval > now]
        spaced = launches[-1] + self.delay if launches else now
        if len(recent) < self.attempts:
            return max(now, spaced)
        if self.mode is RestartMode.FAIL:
            return None
        return max(spaced, recent[-self.attempts] + self.interval)


@dataclass(frozen=True)
class AgentTask:
    name: str
    id: str
    kind: TaskKind
    command: str | None = None
    argv: tuple[str, ...] = ()
    cwd: str | None = None
    keep: bool = False
    lifecycle: Lifecycle = Lifecycle.SERVICE
    tags: Mapping[str, str] = field(default_factory=dict)
    env: Mapping[str, str] = field(default_factory=dict)
    """The agent's and the task's own merged, and not yet expanded."""
    generated: bool = False

    @property
    def launchable(self) -> bool:
        return bool(self.command or self.argv)


@dataclass(frozen=True)
class Agent:
    identity: str
    host: str
    path: Path
    tasks: tuple[AgentTask, ...]
    workspace: str | None = None
    supervisor: str | None = None
    desired: Desired = field(default_factory=Desired)
    service: bool = True
    """False for a `type` that is unknown."""
    restart: Restart = field(default_factory=Restart)
    resources: tuple[Resource, ...] = ()
    render: tuple[Node, ...] = ()
    """Directives as written: a bad one fails the rendering, not the declaration."""
    flat: bool = False
    """A seat of a team file, which the bus knows by its identity alone."""
    shown: Presentation = field(default_factory=Presentation)

    @property
    def should_run(self) -> bool:
        return self.desired.state is RunState.RUNNING

    @property
    def retired(self) -> bool:
        return self.desired.state is RunState.RETIRED

    @property
    def bus_id(self) -> str:
        return self.identity if self.flat else f"{self.host}.{self.identity}"

    @property
    def runnable(self) -> bool:
        return any(task.launchable and not task.generated for task in self.tasks)

    @property
    def main_task(self) -> AgentTask | None:
        return next((task for task in self.tasks if task.name == MAIN_TASK), None)

    def issue(
        self, code: Code, message: str, severity: IssueSeverity = IssueSeverity.ERROR
    ) -> Issue:
        return Issue(code, self.path, message, self.identity, severity)


def ding_task(bus_id: str, env: Mapping[str, str], *more: str, keep: bool = False) -> AgentTask:
    """What a bare `ding` stands for, with `more` arguments."""
    command = f'exec st2 ding --identity {bus_id} --root "$ST_ROOT" {shlex.join(more)}'.rstrip()
    return AgentTask(
        DING_TASK,
        f"{bus_id}.{DING_TASK}",
        TaskKind.EXEC,
        command,
        keep=keep,
        env=env,
        generated=True,
    )
