"""What happens in a run. Each event is a line of `events.jsonl`, with its fields as keys."""

from __future__ import annotations

import json
import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar, dataclass_transform

from runner.cell.variant import BASE, label
from runner.evidence.folder import RunFolder
from runner.evidence.verdict import EndedBy, JudgeState, Mode, Reason, Verdict
from runner.sandbox.confine import Isolation
from runner.util import codec
from runner.util.errors import UserError, refuse_newer
from runner.util.text import decode

SCHEMA = 1
"""A line without one is from release 0.1.0, and has the same keys."""

_KINDS: dict[str, list[type[Event]]] = {}


@dataclass_transform(frozen_default=True, field_specifiers=(field,))
class _Record:
    def __init_subclass__(cls) -> None:
        # Only mypy holds them frozen: each further method would cost every command's start.
        cls.__doc__ = cls.__doc__ or cls.__name__
        dataclass(eq=False, repr=False)(cls)


class Event(_Record):
    kind: ClassVar[str]
    at: float = field(default=0.0, kw_only=True)
    """Unix seconds."""
    elapsed: float = field(default=0.0, kw_only=True)
    """Seconds since the run began."""
    job: int = field(default=0, kw_only=True)
    """Tells the runs of a queue apart, for those who watch it. It is not stored."""

    def __init_subclass__(cls, kind: str) -> None:
        super().__init_subclass__()
        cls.kind = kind
        _KINDS.setdefault(kind, []).append(cls)

    @property
    def details(self) -> dict[str, Any]:
        return {key: value for key, value in codec.encode(self).items() if key not in _NO_DETAILS}

    def to_row(self) -> dict[str, Any]:
        frame = (self.kind, self.at, self.elapsed, SCHEMA)
        return self.details | dict(zip(_FRAME, frame, strict=True))


_FRAME = ("event", "at", "elapsed", "schema")
_NO_DETAILS = (*_FRAME, "job")
Observer = Callable[[Event], None]


class RunStarted(Event, kind="started"):
    run_id: str
    cell: str
    mode: Mode
    isolation: Isolation
    timeout: float
    pid: int | None = None
    worker: str | None = None
    """Its address, on a cluster."""


class Payer(Event, kind="payer"):
    """Whose login pays for a harness."""

    harness: str
    login: str
    source: str


class WorkspaceCreated(Event, kind="workspace-created"):
    owner: str
    path: str


class SetupStarted(Event, kind="setup-started"):
    """Its result is not in the cache."""

    label: str


class SetupEnded(Event, kind="setup"):
    label: str
    cached: bool
    seconds: float


class StepRetried(Event, kind="step-retry"):
    label: str
    exit: int


class StepEnded(Event, kind="step"):
    label: str
    exit: int
    allow_nonzero: bool


class Booting(Event, kind="boot"):
    seats: tuple[str, ...]


class Launched(Event, kind="launch"):
    owner: str
    harness: str
    model: str | None
    one_shot: bool


class SeatChanged(Event, kind="seat"):
    seat: str
    state: str


class KickedOff(Event, kind="kickoff"):
    to: str
    sender: str


class Waiting(Event, kind="wait"):
    timeout: float


class MessageSent(Event, kind="message"):
    sender: str | None
    to: str
    subject: str | None
    name: str


class Dinged(Event, kind="ding"):
    seat: str
    heard: bool
    notice: str


class SeatExited(Event, kind="exit"):
    seat: str
    code: int


class TaskExited(Event, kind="exit"):
    task: str
    code: int


class CrashReported(Event, kind="crash"):
    seat: str
    to: str


class Respawned(Event, kind="respawn"):
    id: str


class Spent(Event, kind="spend"):
    """Dollars so far, in all and by owner."""

    usd: float | None
    seats: Mapping[str, float | None]


class ProviderFailed(Event, kind="provider-error"):
    owner: str
    reason: Reason
    text: str
    provider: str
    resets_at: str | None


class Delayed(Event, kind="delayed"):
    """A provider has made a CLI wait and try again, for the first time in this run."""


class Noticed(Event, kind="notice"):
    about: str
    text: str
    owner: str | None


class Aborted(Event, kind="aborted"):
    """Why a run is INVALID."""

    reason: Reason
    detail: str
    seat: str | None = None


class TeamEnded(Event, kind="ended"):
    by: EndedBy
    steps: int
    timeout: float


class JudgeStarted(Event, kind="judging"):
    id: str
    name: str


class JudgeEnded(Event, kind="judge"):
    id: str
    name: str
    state: JudgeState
    detail: str


class ScriptEnded(Event, kind="script"):
    """A script that a probe runs in a stored world."""

    name: str
    exit: int | None


class ShellOpened(Event, kind="visit"):
    pass


class RunnerCrashed(Event, kind="traceback"):
    text: str


class RunFinished(Event, kind="finished"):
    verdict: Verdict
    reason: Reason | None


class NextInQueue(Event, kind="night"):
    """Like `Remark`, it comes from the scheduler, and is in no run's log."""

    index: int
    total: int
    cell: str
    seconds_left: float | None
    spent_usd: float | None
    variant: str = BASE
    trial: int | None = None
    """None if there is only one."""
    jobs: int = 1

    @property
    def name(self) -> str:
        return label(self.cell, self.variant, self.trial)


class LeftQueue(Event, kind="left"):
    """A run that `NextInQueue` announced is over, though it may have died without a word."""

    spent_usd: float | None


class Remark(Event, kind="note"):
    text: str


class UnknownEvent(Event, kind=""):
    """One that a later release, or another program, wrote."""

    row: Mapping[str, Any]

    @property
    def details(self) -> dict[str, Any]:
        return {key: value for key, value in self.row.items() if key not in _FRAME[1:]}


def event_of(row: dict[str, Any]) -> Event:
    """Raises ValueError, KeyError or TypeError for a row that is no event."""
    if not math.isfinite(row["elapsed"]):
        raise ValueError(row["elapsed"])
    if not (kinds := _KINDS.get(row["event"])):
        return codec.decode(UnknownEvent, row | {"row": row})
    return codec.decode(kinds[-1] if "task" in row else kinds[0], row)


def read_events(run: RunFolder) -> Iterator[Event]:
    """A last line that is still being written, or that a killed run tore, is left out."""
    lines = decode(run.events.read_bytes()).split("\n") if run.events.exists() else []
    for number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        try:
            row = json.loads(line)
            refuse_newer(row.get("schema"), SCHEMA, run.events)
            yield event_of(row)
        except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
            if number < len(lines):
                hint = "each line is a JSON object with `event`, and seconds in `elapsed`"
                raise UserError(f"{run.events}:{number}: not an event", hint) from error
