"""Observing, launching, stopping and collecting tasks of either kind."""

from collections.abc import Sequence

from runner.daemon.catalog import TASK_MARK, Catalog
from runner.daemon.execs import Execs
from runner.daemon.reconcile import Observations, TaskStep
from runner.daemon.terminals import Terminals
from runner.sandbox import processes
from runner.spec.agent import TaskKind

_STOPS_AT_ONCE = 8


class Runtime:
    def __init__(self, catalog: Catalog) -> None:
        """Raises a `UserError` if the catalog does not say where its terminals are."""
        self._catalog = catalog
        self._execs = Execs(catalog.target)
        self._terminals = Terminals.of(catalog)

    def snapshot(self) -> Observations:
        """The records of this host's declared tasks. Raises a `UserError` if `pty` cannot say."""
        terminals, found = self._terminals.observe(), {}
        for task in (task for agent in self._catalog.local for task in agent.tasks):
            # A task whose kind was edited is still the same task, and must not be started twice.
            records = list(filter(None, (terminals.get(task.id), self._execs.observe(task.id))))
            if records:
                found[task.id] = max(records, key=lambda each: (each.alive, each.kind is task.kind))
        return found

    def launch(self, step: TaskStep) -> None:
        catalog, agent, task = self._catalog, step.agent, step.task
        argv = ["sh", "-c", task.command] if task.command else [*map(catalog.expand, task.argv)]
        cwd = catalog.folder(agent, task.cwd or agent.workspace)
        variables = catalog.task_variables(agent, task)
        if task.kind is TaskKind.EXEC:
            self._execs.launch(task.id, argv, cwd, {**catalog.environment, **variables})
        else:
            tags = {key: catalog.expand(value) for key, value in task.tags.items()}
            self._terminals.launch(agent, task, argv, cwd, tags, variables)

    def relabel(self, step: TaskStep) -> None:
        """Bring a live terminal's display name and tags up to date, without a restart."""
        if step.observed and step.observed.alive and not _is_exec(step):
            self._terminals.relabel(step.agent, step.task, step.observed)

    def stop(self, steps: Sequence[TaskStep]) -> dict[str, str]:
        """Stop live tasks together, and wait for them. Returns why, for each that failed."""
        from concurrent.futures import ThreadPoolExecutor

        with ThreadPoolExecutor(_STOPS_AT_ONCE) as pool:
            in_terminals = (step.task.id for step in steps if not _is_exec(step))
            kills = {task: pool.submit(self._terminals.stop, task) for task in in_terminals}
            processes.end_groups([step.pid for step in steps if step.pid and _is_exec(step)])
        self.sweep(steps)
        failures = {}
        for step in steps:
            # A task may end by itself just before it is told to, and then the telling fails.
            alive = not step.pid or processes.birth(step.pid)
            error = "it is still running" if _is_exec(step) else kills[step.task.id].exception()
            if alive and error:
                failures[step.task.id] = str(error)
        return failures

    def stop_undeclared(self) -> list[str]:
        """Stop the tasks that were started here and are declared no more. Gives their ids."""
        declared = {task.id for agent in self._catalog.agents for task in agent.tasks}
        started = processes.environments_with({"CATALOG": str(self._catalog.root)})
        tasks = {pid: env[TASK_MARK] for pid, env in started.items() if TASK_MARK in env}
        strays = {pid: task for pid, task in tasks.items() if task not in declared}
        processes.end_groups(strays)
        return sorted(set(strays.values()))

    def sweep(self, steps: Sequence[TaskStep]) -> None:
        """End what these tasks left in their process groups, such as one that outlived its pty."""
        groups = ((step.pid, self._marks(step)) for step in steps if step.pid)
        processes.end_groups([pid for pid, marks in groups if processes.group_has(pid, marks)])

    def collect(self, step: TaskStep) -> None:
        """Delete a dead record. The logs go too, unless the task is about to come back."""
        if _is_exec(step):
            self._execs.forget(step.task.id, logs=not step.launches)
        else:
            self._terminals.forget(step.task.id)

    def _marks(self, step: TaskStep) -> dict[str, str]:
        variables = self._catalog.task_variables(step.agent, step.task)
        return {name: variables[name] for name in ("CATALOG", TASK_MARK)}


def _is_exec(step: TaskStep) -> bool:
    return bool(step.observed and step.observed.kind is TaskKind.EXEC)
