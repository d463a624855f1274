"""How many runs may go on at once."""

from __future__ import annotations

import contextlib
import enum
import heapq
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field

from runner.cell.model import Cell
from runner.cell.policy import Policy
from runner.evidence.verdict import Mode
from runner.harness.base import Launch
from runner.schedule.memory import available_memory

_MEMORY_FOR_A_RUN = 100 << 20
_MEMORY_FOR_A_CLI = 350 << 20
_TIME_TO_GROW = 20.0
"""Seconds after which a run is taken to have the memory that it needs."""


@dataclass(frozen=True)
class Jobs:
    count: int = 1
    by_provider: Mapping[str, int] = field(default_factory=dict)
    on_this_machine: bool = True
    """If not, memory and exclusive cells are a matter for each machine of a cluster."""


@dataclass(frozen=True)
class Needs:
    providers: frozenset[str] = frozenset()
    exclusive: bool = False
    memory: int = _MEMORY_FOR_A_RUN
    label: str = ""
    """The cell in its arm, by which a cluster knows the workers that can run it."""

    @classmethod
    def of(cls, cell: Cell, launches: Iterable[Launch], policy: Policy, mode: Mode) -> Needs:
        providers = [launch.cli.provider.name for launch in launches]
        real_clis = 0 if mode is Mode.STAND_IN else len(providers)
        return cls(
            frozenset(providers),
            policy.is_exclusive(cell),
            _MEMORY_FOR_A_RUN + _MEMORY_FOR_A_CLI * real_clis,
            cell.label,
        )


class Obstacle(enum.Enum):
    EVERYONE = enum.auto()
    """No later run may start either: they would keep this one waiting for ever."""
    PROVIDER = enum.auto()
    WORKER = enum.auto()
    """Those of a cluster that have room cannot run this cell."""


@dataclass(eq=False)
class Slot:
    needs: Needs
    since: float = field(default_factory=time.monotonic)
    was_pushed_back: bool = False
    worker: str | None = None


class Capacity:
    """A run can always start if no other is going on. Any thread may call these methods."""

    def __init__(
        self,
        jobs: Jobs,
        log: Callable[[str], None],
        free_memory: Callable[[], float] = available_memory,
    ) -> None:
        self.jobs = jobs
        self._log, self._free_memory = log, free_memory
        self._slots: list[Slot] = []
        self._lowered: dict[str, tuple[int, float]] = {}
        """By provider, its cap while it pushes back, and when that was last lowered."""
        self._was_short_of_memory = False
        self._changed = threading.Condition()

    @property
    def width(self) -> int:
        """The most runs that could go on at once, as things stand."""
        return self.jobs.count

    def obstacle(self, needs: Needs) -> Obstacle | None:
        with self._changed:
            if not self._slots:
                return None
            if len(self._slots) >= self.jobs.count:
                return Obstacle.EVERYONE
            if any(self._using(name) >= self._cap(name) for name in needs.providers):
                return Obstacle.PROVIDER
            if not self.jobs.on_this_machine:
                return None
            alone = needs.exclusive or any(slot.needs.exclusive for slot in self._slots)
            return Obstacle.EVERYONE if alone or self._is_short_of_memory(needs) else None

    def take(self, needs: Needs) -> Slot:
        with self._changed:
            self._slots.append(slot := Slot(needs))
            return slot

    def free(self, slot: Slot) -> None:
        """A run that began after a cap was lowered, and met no resistance, raises it by one."""
        with self._changed:
            self._slots.remove(slot)
            for name in () if slot.was_pushed_back else slot.needs.providers & set(self._lowered):
                cap, at = self._lowered[name]
                self._lowered[name] = (cap + (slot.since > at), at)
            self._changed.notify_all()

    @contextlib.contextmanager
    def slot(self, needs: Needs) -> Iterator[Slot]:
        """Waits until there is room."""
        with self._changed:
            while self.obstacle(needs):
                self._changed.wait(1.0)
            slot = self.take(needs)
        try:
            yield slot
        finally:
            self.free(slot)

    def push_back(self, slot: Slot) -> None:
        """Halve its providers' jobs. The runs that were already under way count as one report."""
        with self._changed:
            slot.was_pushed_back = True
            for name in sorted(slot.needs.providers):
                cap = max(1, self._using(name) // 2)
                if slot.since > self._lowered.get(name, (0, 0.0))[1] and cap < self._cap(name):
                    self._lowered[name] = (cap, time.monotonic())
                    self._log(f"{name} is pushing back, so it gets at most {cap} at once for now")

    def _cap(self, provider: str) -> int:
        asked = min(self.jobs.count, self.jobs.by_provider.get(provider, self.jobs.count))
        return min(asked, self._lowered.get(provider, (asked, 0.0))[0])

    def _using(self, provider: str) -> int:
        return sum(provider in slot.needs.providers for slot in self._slots)

    def _is_short_of_memory(self, needs: Needs) -> bool:
        young = (it for it in self._slots if time.monotonic() - it.since < _TIME_TO_GROW)
        is_short = self._free_memory() < needs.memory + sum(it.needs.memory for it in young)
        if is_short and not self._was_short_of_memory:
            self._was_short_of_memory = True
            self._log("memory is short, so fewer runs may go on at once")
        return is_short


def time_for(runs: Iterable[tuple[float, Needs]], jobs: Jobs) -> list[float]:
    """When each run would end, if they took these seconds and started in this order."""
    free = [0.0] * jobs.count
    by_provider = {name: [0.0] * count for name, count in jobs.by_provider.items()}
    ends = []
    for seconds, needs in runs:
        lanes = [free, *(by_provider[name] for name in needs.providers & by_provider.keys())]
        alone = needs.exclusive and jobs.on_this_machine
        ends.append((max(free) if alone else max(lane[0] for lane in lanes)) + seconds)
        for lane in lanes:
            heapq.heapreplace(lane, ends[-1])
        free[:] = [ends[-1]] * jobs.count if alone else free
    return ends
