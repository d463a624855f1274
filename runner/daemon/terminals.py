"""Tasks in terminals, reached only through the `pty` on PATH, which a cell may substitute."""

from __future__ import annotations

import contextlib
import json
import os
import shutil
import signal
import subprocess
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from runner.daemon.catalog import Catalog
from runner.daemon.reconcile import Observed
from runner.sandbox.systemd import in_scope
from runner.spec.agent import DING_TASK, MAIN_TASK, Agent, AgentTask, TaskKind
from runner.spec.labels import Presentation
from runner.util.errors import UserError
from runner.util.text import one_line

TIME_TO_LIST = 2.0

_TIME_TO_ACT = 40.0
_SCHEMA_TAG = "agent.presentation.schema"


class Terminals:
    def __init__(self, env: Mapping[str, str]) -> None:
        self._env = env

    @classmethod
    def of(cls, catalog: Catalog) -> Terminals:
        """Raises a `UserError` if the catalog does not say where its terminals are."""
        return cls({**catalog.environment, "PTY_ROOT": str(catalog.pty_root)})

    def observe(self) -> dict[str, Observed]:
        output = self._pty("list", "--json", limit=TIME_TO_LIST)
        try:
            rows = json.loads(output)
            if isinstance(rows, list):
                return {row["name"]: _observed(row) for row in rows}
        except (ValueError, KeyError, TypeError, RecursionError):
            pass
        raise UserError(f"`pty list --json` printed no list of sessions: {one_line(output, 200)}")

    def launch(
        self,
        agent: Agent,
        task: AgentTask,
        argv: list[str],
        cwd: Path,
        tags: Mapping[str, str],
        variables: Mapping[str, str],
    ) -> None:
        args = ["run", "-d", "--force", "--id", task.id]
        args += ["--name", name] if (name := _display_name(agent, task)) else ["--no-display-name"]
        args += ["--cwd", str(cwd)]
        if task.name == MAIN_TASK and "NO_COLOR" not in task.env:
            args += ["--unset-env", "NO_COLOR"]
        # Without this tag, pty deletes the record of a command that ends by itself.
        kept = {"keep": "true"} if task.keep or task.name in (MAIN_TASK, DING_TASK) else {}
        for key, value in {**tags, **kept, **_presentation_tags(agent)}.items():
            args += [] if value is None else ["--tag", f"{key}={value}"]
        for key, value in {"TERM": "xterm-256color", **variables}.items():
            args += ["--env", f"{key}={value}"]
        self._pty(*args, "--", *argv, scope=f"st2-{task.id}")

    def relabel(self, agent: Agent, task: AgentTask, seen: Observed) -> None:
        """A terminal that was started by hand is left as it is, until its agent gets a label."""
        if _SCHEMA_TAG not in seen.tags and agent.shown == Presentation():
            return
        name, tags = _display_name(agent, task), _presentation_tags(agent)
        if name != seen.display_name or any(seen.tags.get(key) != it for key, it in tags.items()):
            patch = json.dumps({"displayName": name, "tags": tags})
            self._pty("metadata", "patch", "--id", task.id, given=patch)

    def stop(self, task: str) -> None:
        self._pty("kill", task)

    def forget(self, task: str) -> None:
        self._pty("rm", task)

    def _pty(
        self,
        *args: str,
        limit: float = _TIME_TO_ACT,
        scope: str | None = None,
        given: str | None = None,
    ) -> str:
        name = f"`pty {' '.join(args) if len(args) <= 2 else args[0]}`"
        if not (program := shutil.which("pty")):
            raise UserError("`pty` is not on PATH", "`cellrun up` and `cellrun down` supply one")
        with subprocess.Popen(
            in_scope(scope, [program, *args]) if scope else [program, *args],
            stdin=subprocess.DEVNULL if given is None else subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            env=self._env,
            errors="replace",
            start_new_session=True,
        ) as process:
            try:
                output, complaint = process.communicate(given, timeout=limit)
            except subprocess.TimeoutExpired:
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
                raise UserError(f"{name} timed out after {limit}s") from None
        if process.returncode:
            raise UserError(f"{name} exited {process.returncode}: {one_line(complaint, 500)}")
        return output


def _display_name(agent: Agent, task: AgentTask) -> str | None:
    name = (agent.shown.name if task.name == MAIN_TASK else None) or agent.bus_id
    return None if name == task.id else name


def _presentation_tags(agent: Agent) -> dict[str, str | None]:
    return {
        _SCHEMA_TAG: "1",
        "agent.actor.path": agent.bus_id,
        "agent.presentation.description": agent.shown.description,
    }


def _observed(row: Mapping[str, Any]) -> Observed:
    status, pid, tags = row["status"], row.get("pid"), row.get("tags")
    return Observed(
        TaskKind.PTY,
        status == "running",
        pid if type(pid) is int and pid > 1 else None,
        created_at=row.get("createdAt"),
        vanished=status == "vanished",
        display_name=row.get("displayName"),
        tags=tags if isinstance(tags, dict) else {},
    )
