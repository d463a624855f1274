"""One pass: render, take a snapshot, reconcile, act."""

from __future__ import annotations

import contextlib
import enum
import time
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from runner.bus.box import Box
from runner.bus.directory import TEAM_ROSTER, write_index, write_roster
from runner.daemon.catalog import Catalog
from runner.daemon.doctor import held_dings
from runner.daemon.pacing import Pace, Pacing
from runner.daemon.reconcile import PassPlan, TaskAction, TaskStep, reconcile, teardown
from runner.daemon.render import render
from runner.daemon.runtime import Runtime
from runner.spec.agent import Agent, AgentTask
from runner.util.durations import format_duration
from runner.util.errors import UserError, suggestion

_FAILURES = (UserError, OSError)


class Section(enum.StrEnum):
    """In the order of the report."""

    LAUNCHED = "launched"
    TORN_DOWN = "torn down"
    GC = "gc"
    HELD = "held"
    FLAPPING = "flapping"
    ADOPTED = "adopted"
    OTHER_HOST = "other-host"
    UNRUNNABLE = "unrunnable"


@dataclass
class PassReport:
    groups: defaultdict[Section, list[str]] = field(default_factory=lambda: defaultdict(list))
    warnings: list[str] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)
    pids: list[int] | None = None
    """Of the tasks that were alive. None if the snapshot failed."""
    attempted: bool = False
    """Whether it tried to launch a task."""

    @property
    def tasks(self) -> dict[str, list[str]]:
        return {section.value: ids for section in Section if (ids := self.groups.get(section))}

    def is_news_after(self, last: PassReport) -> bool:
        acted = any(self.groups[each] for each in (Section.LAUNCHED, Section.TORN_DOWN, Section.GC))
        standing = (Section.HELD, Section.FLAPPING, Section.UNRUNNABLE)
        return acted or any(self.groups[each] != last.groups[each] for each in standing)

    def list_agents(self, plan: PassPlan) -> None:
        self.groups[Section.ADOPTED] = [agent.identity for agent in plan.adopted]
        self.groups[Section.OTHER_HOST] = [agent.identity for agent in plan.other_host]
        self.groups[Section.UNRUNNABLE] = [agent.identity for agent in plan.unrunnable]


def task_lines(tasks: Mapping[str, list[str]]) -> list[str]:
    return [f"  {section} ({len(ids)}): {', '.join(ids)}" for section, ids in tasks.items()]


def find_agent(catalog: Catalog, name: str) -> Agent:
    if (agent := catalog.find(name)) and agent.host == catalog.host:
        return agent
    known = [each.bus_id for each in catalog.local]
    raise _not_found(catalog, f"no agent '{name}'", suggestion(name, known) if known else None)


def find_task(catalog: Catalog, name: str) -> tuple[Agent, AgentTask]:
    tasks = [(agent, task) for agent in catalog.local for task in agent.tasks]
    found = [(a, task) for a, task in tasks if name in (task.id, f"{a.bus_id}.{task.name}")]
    if len(found) > 1:
        ids = ", ".join(task.id for _, task in found)
        raise UserError(f"the task '{name}' is ambiguous: it matches {ids}")
    if not found:
        known = [task.id for _, task in tasks]
        raise _not_found(catalog, f"no task '{name}'", suggestion(name, known) if known else None)
    return found[0]


def run_pass(
    catalog: Catalog,
    pacing: Pacing,
    only: tuple[Agent, AgentTask] | None = None,
    interrupted: Callable[[], object] = bool,
) -> PassReport:
    """The caller has the catalog's turn. Once `interrupted`, nothing more is launched."""
    agents, task = ([only[0]], only[1]) if only else (catalog.agents, None)
    rendered = render(catalog, agents)
    paths = {agent.path for agent in agents if agent.host == catalog.host}
    flaws = [str(flaw) for flaw in catalog.declared.flaws if flaw.path in paths]
    report = PassReport(warnings=flaws + rendered.warnings, errors=catalog.errors + rendered.errors)
    with contextlib.suppress(OSError):
        _list_agents_for_the_bus(catalog)
    try:
        runtime = Runtime(catalog)
        snapshot = runtime.snapshot()
    except _FAILURES as error:
        report.errors.append(f"no task was touched, for want of a snapshot: {error}")
        return report

    fit = [agent for agent in agents if agent.bus_id not in rendered.failed]
    plan = reconcile(fit, catalog.host, snapshot, task)
    report.list_agents(plan)
    pacing.observe(snapshot, time.monotonic())
    steps = [step for step in _safe(catalog, plan) if _may_go(catalog, step, pacing, report)]
    report.warnings += held_dings(catalog, snapshot)
    report.pids = [each.pid for each in snapshot.values() if each.alive and each.pid]
    _stop(runtime, [step for step in steps if step.action is TaskAction.STOP], report)
    dead = [step for step in steps if step.launches or step.action is TaskAction.COLLECT]
    runtime.sweep(dead)
    for step in dead:
        if not interrupted():
            _replace(runtime, step, pacing, report)
    for step in (step for step in steps if step.action is TaskAction.LEAVE):
        try:
            runtime.relabel(step)
        except _FAILURES as error:
            report.warnings.append(f"cannot update the name and tags of {step.task.id}: {error}")
    report.groups[Section.HELD] = [step.task.id for step in steps if step.action is TaskAction.HOLD]
    return report


def run_teardown(catalog: Catalog) -> PassReport:
    """The caller has the catalog's turn. All tasks in a cell's world are its team's."""
    is_cell = catalog.target.is_cell
    left = "" if is_cell else "its tasks are left running: "
    report = PassReport(warnings=[f"{left}{each}" for each in catalog.errors])
    runtime = Runtime(catalog)
    plan = teardown(catalog.agents, catalog.host, runtime.snapshot())
    report.list_agents(plan)
    _stop(runtime, plan.steps, report)
    report.groups[Section.TORN_DOWN] += runtime.stop_undeclared() if is_cell else []
    return report


def _list_agents_for_the_bus(catalog: Catalog) -> None:
    root, roster = str(catalog.root), catalog.root / TEAM_ROSTER
    if not catalog.target.team:
        roster.unlink(missing_ok=True)
        write_index(root, catalog.host, catalog.declared)
    elif catalog.agents:
        write_roster(str(roster), root, [catalog.box(agent) for agent in catalog.agents])


def _safe(catalog: Catalog, plan: PassPlan) -> list[TaskStep]:
    """A stray copy of a declaration that is retired or suspended must not stop the agent itself."""
    active = (each for each in catalog.declared.agents if each.should_run)
    wanted = {task.id for agent in active if agent.host == catalog.host for task in agent.tasks}
    return [step for step in plan.steps if step.agent.should_run or step.task.id not in wanted]


def _may_go(catalog: Catalog, step: TaskStep, pacing: Pacing, report: PassReport) -> bool:
    pace = pacing.pace(step, time.monotonic())
    if pace in (Pace.PARK, Pace.PARKED):
        report.groups[Section.FLAPPING].append(step.task.id)
    if pace is Pace.PARK and step.agent.supervisor:
        try:
            _report_crash_loop(catalog, step, step.agent.supervisor)
        except _FAILURES as error:
            report.errors.append(f"cannot report the crash loop of {step.task.id}: {error}")
    return pace is Pace.GO


def _report_crash_loop(catalog: Catalog, step: TaskStep, supervisor: str) -> None:
    declared, policy = catalog.find(supervisor), step.agent.restart
    box = catalog.box(declared) if declared else Box.flat(catalog.root, supervisor)
    body = (
        f"The task {step.task.id} died after each of {policy.attempts} launches within "
        f"{format_duration(policy.interval)}. It stays down until its declaration changes, it is "
        "started by hand, or the supervisor is restarted."
    )
    subject = f"crash-loop: {step.agent.bus_id} parked"
    box.deliver(f"st2.{catalog.host}", body, subject=subject, tags=["crash-loop"])


def _stop(runtime: Runtime, steps: Sequence[TaskStep], report: PassReport) -> None:
    failures = runtime.stop(steps) if steps else {}
    report.errors += [f"cannot stop {name}: {why}" for name, why in failures.items()]
    report.groups[Section.TORN_DOWN] = [s.task.id for s in steps if s.task.id not in failures]


def _replace(runtime: Runtime, step: TaskStep, pacing: Pacing, report: PassReport) -> None:
    """Collect what is dead, and launch what should be alive."""
    try:
        if step.launches:
            report.attempted = True
            pacing.launching(step, time.monotonic())
        if step.observed:
            runtime.collect(step)
            report.groups[Section.GC].append(step.task.id)
        if step.launches:
            runtime.launch(step)
            report.groups[Section.LAUNCHED].append(step.task.id)
    except _FAILURES as error:
        verb = "launch" if step.launches else "collect"
        report.errors.append(f"cannot {verb} {step.task.id}: {error}")


def _not_found(catalog: Catalog, what: str, hint: str | None) -> UserError:
    unread = "".join(f"\n  not read: {each}" for each in catalog.errors)
    return UserError(f"{what} is declared for host '{catalog.host}'{unread}", hint)
