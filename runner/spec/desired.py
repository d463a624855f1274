"""Whether an agent is meant to run."""

import difflib
import enum
import re
from dataclasses import dataclass

from runner.spec.labels import reason_problem
from runner.spec.node import Node

DESIRED_STATE = "desired-state"
LIFECYCLE_NODES = (DESIRED_STATE, "retired")

_SPELT_OUT = ("desiredstate", "retired", "suspended", "lifecycle")
_ABOUT_RUNNING = re.compile(
    r"desired.*|lifecycle.*|suspen[ds].*|retire.*|paused?|(dis|en)abled?|stop(ped)?|(in)?active"
    r"|running|(run)?state|autostart|h[eo]ld|parked|archived|decommissioned"
)


class RunState(enum.StrEnum):
    RUNNING = "running"
    SUSPENDED = "suspended"
    RETIRED = "retired"


@dataclass(frozen=True)
class Desired:
    state: RunState = RunState.RUNNING
    reason: str | None = None

    def __str__(self) -> str:
        return f"{self.state}: {self.reason}" if self.reason else self.state

    @property
    def collects_kept_tasks(self) -> bool:
        """`retired #true`, the one way to retire without a reason, has always spared them."""
        return self.state is RunState.RETIRED and self.reason is not None

    @property
    def problem(self) -> str | None:
        """Why `desired-state` cannot say this, if it cannot."""
        if self.state is RunState.RUNNING:
            return None if self.reason is None else "a running agent takes no `reason`"
        if self.reason is None:
            return f"a {self.state} agent needs a `reason`"
        return reason_problem(self.reason)


def read_desired_state(agent: Node) -> Desired | None:
    """None if the agent has no `desired-state`."""
    if not (node := agent.optional(DESIRED_STATE)):
        return None
    for older in agent.all("retired"):
        raise older.error("`retired` cannot be combined with a desired state", "remove `retired`")
    word = node.one_of(node.text("reason"), [*map(str, RunState)], "desired state")
    desired = Desired(RunState(word), node.option("reason"))
    if desired.problem:
        raise node.error(desired.problem)
    return desired


def is_about_running(name: str) -> bool:
    """Whether the author of a field with this name probably meant to start or stop something."""
    letters = re.sub("[^a-z]", "", name.lower())
    is_a_slip = difflib.get_close_matches(letters, _SPELT_OUT, cutoff=0.85)
    return bool(_ABOUT_RUNNING.fullmatch(letters) or is_a_slip)
