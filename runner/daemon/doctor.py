"""Whether a catalog's agents are well on this host. Nothing is changed."""

import os
import shutil
from collections.abc import Iterator
from dataclasses import dataclass

from runner.bus import presence
from runner.daemon.catalog import Catalog
from runner.daemon.locking import HostLock
from runner.daemon.reconcile import Observations
from runner.daemon.runtime import Runtime
from runner.ding.holds import noted_hold
from runner.spec.agent import DING_TASK, Agent
from runner.util.errors import UserError

_SUPERVISOR = "supervisor (st2 up) running"


@dataclass(frozen=True)
class Check:
    label: str
    problem: str | None = None

    def __str__(self) -> str:
        return f"✗ {self.label} — {self.problem}" if self.problem else f"✓ {self.label}"


def examine(catalog: Catalog, *, require_supervisor: bool) -> Iterator[Check]:
    yield Check("`pty` on PATH", None if shutil.which("pty") else "not found")
    yield _supervision(HostLock(catalog.target), required=require_supervisor)
    for issue in (*catalog.declared.unreadable, *catalog.duplicates):
        yield Check(f"catalog file {issue.path}", issue.message)
    try:
        snapshot = Runtime(catalog).snapshot()
    except (UserError, OSError) as error:
        yield Check("task runtime readable", str(error))
        return
    for agent in catalog.local:
        if not agent.should_run:
            yield (_retirement if agent.retired else _suspension)(agent, snapshot)
            continue
        for task in agent.tasks:
            alive = task.id in snapshot and snapshot[task.id].alive
            label = f"{agent.bus_id} task '{task.name}' alive"
            yield Check(label, None if alive else "session dead/missing")
        if not agent.flat or any(task.generated for task in agent.tasks):
            yield _presence(catalog, agent)
    yield from (Check("notices delivered", held) for held in held_dings(catalog, snapshot))


def held_dings(catalog: Catalog, snapshot: Observations) -> Iterator[str]:
    """A line for each agent whose mail waits until a person answers its dialog."""
    for agent in catalog.active:
        alive = {task.name for task in agent.tasks if (it := snapshot.get(task.id)) and it.alive}
        if DING_TASK in alive and (why := noted_hold(catalog.box(agent))):
            yield f"holding a DING for {agent.bus_id}: {why}; see it with `st2 pty attach`"


def _supervision(lock: HostLock, *, required: bool) -> Check:
    if lock.holder():
        return Check(_SUPERVISOR)
    if os.path.lexists(lock.path):
        return Check("supervision host-lock healthy", "stale host-lock from a dead supervisor")
    if required:
        return Check(_SUPERVISOR, "required but no live host-lock; start one with `st2 up`")
    return Check("supervision mode manual/--once (no live host-lock)")


def _presence(catalog: Catalog, agent: Agent) -> Check:
    box = catalog.box(agent)
    if not os.path.lexists(box.status):
        return Check(f"{agent.bus_id} presence missing", "no status file; its `ding` writes one")
    word = presence.read_status(box)
    stale = f"not renewed for {presence.STALE_AFTER // 60} minutes"
    label = f"{agent.bus_id} presence fresh (is `{word}`)"
    return Check(label, stale if word == presence.UNKNOWN else None)


def _suspension(agent: Agent, snapshot: Observations) -> Check:
    present = [
        f"{task.id} ({'alive' if seen.alive else 'dead non-keep'})"
        for task in agent.tasks
        if (seen := snapshot.get(task.id)) and (seen.alive or not task.keep)
    ]
    label = f"{agent.bus_id} suspension effective (no live tasks)"
    return Check(label, f"still present: {', '.join(present)}" if present else None)


def _retirement(agent: Agent, snapshot: Observations) -> Check:
    found = ((task.id, snapshot[task.id]) for task in agent.tasks if task.id in snapshot)
    present = [f"{name} ({'alive' if seen.alive else 'dead'})" for name, seen in found]
    label = f"{agent.bus_id} retirement complete (all declared tasks absent)"
    return Check(label, f"still present: {', '.join(present)}" if present else None)
