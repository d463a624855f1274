"""Which worker a run goes to. A run starts only when one has room, so no stop comes too late."""

from collections.abc import Callable

from runner.schedule.capacity import Capacity, Jobs, Needs, Obstacle, Slot
from runner.schedule.cluster.roster import Member, Roster


class Placement(Capacity):
    """The night's own limits hold as ever. Memory and exclusive cells are each machine's affair."""

    def __init__(self, jobs: Jobs, roster: Roster, log: Callable[[str], None]) -> None:
        super().__init__(jobs, log)
        self._roster = roster
        self._machines: dict[str, Capacity] = {}
        self._places: dict[Slot, tuple[Capacity, Slot]] = {}
        self._chosen: Member | None = None

    @property
    def width(self) -> int:
        return min(self.jobs.count, max(2, sum(self._roster.link.workers.values())))

    def obstacle(self, needs: Needs) -> Obstacle | None:
        if found := super().obstacle(needs):
            return found
        idle = [it for it in self._roster.members() if self._load(it) < 1]
        fit = [it for it in idle if needs.label not in it.unfit]
        roomy = (it for it in fit if not self._machine(it.host).obstacle(needs))
        self._chosen = min(roomy, key=self._load, default=None)
        if self._chosen:
            return None
        return Obstacle.EVERYONE if not idle or (fit and needs.exclusive) else Obstacle.WORKER

    def take(self, needs: Needs) -> Slot:
        """On the worker that `obstacle` has just found."""
        assert self._chosen is not None
        slot, machine = super().take(needs), self._machine(self._chosen.host)
        slot.worker = self._chosen.address
        self._places[slot] = (machine, machine.take(needs))
        return slot

    def free(self, slot: Slot) -> None:
        super().free(slot)
        machine, there = self._places.pop(slot)
        machine.free(there)

    def _load(self, member: Member) -> float:
        return sum(slot.worker == member.address for slot in self._places) / member.threads

    def _machine(self, host: str) -> Capacity:
        def free_memory() -> float:
            here = (it.free_memory for it in self._roster.members() if it.host == host)
            return min(here, default=0)

        if host not in self._machines:
            self._machines[host] = Capacity(
                Jobs(self.jobs.count), lambda text: self._log(f"on {host}, {text}"), free_memory
            )
        return self._machines[host]
