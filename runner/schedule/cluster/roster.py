"""Which workers may be given which cells. Workers come and go all night."""

import math
import threading
import time
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from runner.schedule.cluster.checkup import TIME_FOR_THE_DOCTOR
from runner.schedule.cluster.demands import Demands
from runner.schedule.cluster.link import DaskLink, UnreachableError
from runner.util.errors import UserError
from runner.util.text import one_line, plural

_MOST_FAULTS = 3
_WAITS_FOR_A_WORKER = 4
"""How many times its patience a night waits for a worker to come, or to come back."""
_MOST_NAMED = 5


@dataclass(eq=False)
class Member:
    """A worker that has passed its checks."""

    address: str
    threads: int
    unfit: dict[str, str]
    """By label, why it cannot run a cell."""
    free_memory: int

    @property
    def host(self) -> str:
        return self.address.partition("://")[2].rpartition(":")[0]


@dataclass
class Roster:
    """Any thread may call these methods."""

    link: DaskLink
    demands: Mapping[str, Demands]
    log: Callable[[str], None]
    _members: dict[str, Member] = field(default_factory=dict)
    _examining: set[str] = field(default_factory=set)
    _turned_away: dict[str, str] = field(default_factory=dict)
    _faults: Counter[str] = field(default_factory=Counter)
    _last_loss: float = -math.inf
    _lock: threading.RLock = field(default_factory=threading.RLock)

    def members(self) -> list[Member]:
        """Asking is what notices a worker that has left, and begins a new one's checks."""
        with self._lock:
            present = self.link.workers
            for address in self._members.keys() - present:
                self.drop(address, "left the cluster")
            self._turned_away = {at: why for at, why in self._turned_away.items() if at in present}
            for address in present.keys() - {*self._members, *self._examining, *self._turned_away}:
                self._examining.add(address)
                arguments = (address, present[address])
                threading.Thread(target=self._examine, args=arguments, daemon=True).start()
            return list(self._members.values())

    def require_workers(self) -> None:
        """Raises a `UserError` unless each cell has a worker that can run it."""
        deadline = time.monotonic() + self.link.patience
        while not self.link.workers and time.monotonic() < deadline:
            time.sleep(0.1)
        self.members()
        while self._examining and not all(map(self._fit_for, self.demands)):
            time.sleep(0.05)
        if not self.members():
            raise UserError(
                f"the cluster has no worker that can be used{self._reasons(None)}",
                "start `dask worker` in an environment with this same cellrun[cluster]",
            )
        if lacking := [label for label in self.demands if not self._fit_for(label)]:
            others = f"\nnor {plural(len(lacking) - 1, 'more cell')}" if lacking[1:] else ""
            raise UserError(f"no worker can run {lacking[0]}{self._reasons(lacking[0])}{others}")

    def why_none_for(self, label: str) -> str | None:
        """None while some worker can run it, or one may yet come."""
        with self._lock:
            if self._fit_for(label) or self._may_change or not self._members:
                return None
            return f"no worker can run it{self._reasons(label)}"

    def why_lost(self) -> str | None:
        """Why the night cannot go on, if it cannot."""
        with self._lock:
            if self.link.is_lost:
                return "Dask's scheduler does not answer"
            if self.members() or self._may_change:
                return None
            return f"the cluster has no worker left{self._reasons(None)}"

    def drop(self, address: str, why: str) -> None:
        """One that is still in the cluster is examined again, unless this keeps happening."""
        with self._lock:
            if self._members.pop(address, None):
                self._last_loss = time.monotonic()
                self.log(f"warning: the worker {address} {why}")
                self._faults[address] += address in self.link.workers
                if self._faults[address] >= _MOST_FAULTS:
                    self._turn_away(address, f"it has failed {_MOST_FAULTS} times in a row")

    def note_success(self, address: str) -> None:
        with self._lock:
            del self._faults[address]

    def note_memory(self, address: str, free: int) -> None:
        if member := self._members.get(address):
            member.free_memory = free

    def note_refusal(self, address: str, label: str, why: str) -> None:
        if member := self._members.get(address):
            member.unfit[label] = why
        self.log(f"the worker {address} refused {label}: {one_line(why)}")

    @property
    def _may_change(self) -> bool:
        waited = time.monotonic() - self._last_loss
        return bool(self._examining) or waited < _WAITS_FOR_A_WORKER * self.link.patience

    def _fit_for(self, label: str) -> bool:
        return any(label not in member.unfit for member in self.members())

    def _examine(self, address: str, threads: int) -> None:
        try:
            found = self.link.ask(address, "examine", self.demands, within=TIME_FOR_THE_DOCTOR)
        except (UserError, UnreachableError) as error:
            why = error.message if isinstance(error, UserError) else f"it {error}"
            with self._lock:
                self._turn_away(address, why)
                self._examining.remove(address)
            return
        unfit = found.unfit
        with self._lock:
            self.log(f"the worker {address} is ready for {plural(threads, 'run')} at once")
            for why, count in Counter(unfit.values()).items():
                first = next(label for label in unfit if unfit[label] == why)
                cells = first + (f" and {plural(count - 1, 'more cell')}" if count > 1 else "")
                self.log(f"warning: the worker {address} cannot run {cells}: {one_line(why)}")
            self._members[address] = Member(address, threads, unfit, found.free_memory)
            self._examining.remove(address)

    def _turn_away(self, address: str, why: str) -> None:
        self._turned_away[address] = why
        self.log(f"warning: the worker {address} gets no work: {one_line(why)}")

    def _reasons(self, label: str | None) -> str:
        with self._lock:
            unfit = {at: it.unfit.get(label or "", "") for at, it in self._members.items()}
            found = sorted((self._turned_away | unfit).items())
        lines = [f"\n  {address}: {one_line(why)}" for address, why in found[:_MOST_NAMED]]
        more = f"\n  and {len(found) - _MOST_NAMED} more" if found[_MOST_NAMED:] else ""
        return f":{''.join(lines)}{more}" if found else ""
