"""Tasks in terminals, reached only through the `pty` on PATH, which a cell may substitute."""

import contextlib
import json
import os
import shutil
import signal
import subprocess
from collections.abc import Mapping
from pathlib import Path

from runner.daemon.reconcile import Observed
from runner.sandbox.systemd import in_scope
from runner.spec.agent import DING_TASK, MAIN_TASK, Agent, AgentTask, TaskKind
from runner.util.errors import UserError
from runner.util.text import one_line

TIME_TO_LIST = 2.0

_TIME_TO_ACT = 40.0


class Terminals:
    def __init__(self, env: Mapping[str, str]) -> None:
        self._env = env

    def observe(self) -> dict[str, Observed]:
        output = self._pty("list", "--json", limit=TIME_TO_LIST)
        try:
            rows = json.loads(output)
            if isinstance(rows, list):
                return {row["name"]: _observed(row["status"], row.get("pid")) for row in rows}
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
        args += ["--no-display-name"] if task.id == agent.bus_id else ["--name", agent.bus_id]
        args += ["--cwd", str(cwd)]
        # Without this tag, pty deletes the record of a command that ends by itself.
        kept = {"keep": "true"} if task.keep or task.name in (MAIN_TASK, DING_TASK) else {}
        for key, value in {**tags, **kept}.items():
            args += ["--tag", f"{key}={value}"]
        for key, value in {"TERM": "xterm-256color", **variables}.items():
            args += ["--env", f"{key}={value}"]
        self._pty(*args, "--", *argv, scope=f"st2-{task.id}")

    def stop(self, task: str) -> None:
        self._pty("kill", task)

    def forget(self, task: str) -> None:
        self._pty("rm", task)

    def _pty(self, *args: str, limit: float = _TIME_TO_ACT, scope: str | None = None) -> str:
        name = f"`pty {' '.join(args) if len(args) <= 2 else args[0]}`"
        if not (program := shutil.which("pty")):
            raise UserError("`pty` is not on PATH", "`cellrun up` and `cellrun down` supply one")
        with subprocess.Popen(
            in_scope(scope, [program, *args]) if scope else [program, *args],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            env=self._env,
            errors="replace",
            start_new_session=True,
        ) as process:
            try:
                output, complaint = process.communicate(timeout=limit)
            except subprocess.TimeoutExpired:
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
                raise UserError(f"{name} timed out after {limit}s") from None
        if process.returncode:
            raise UserError(f"{name} exited {process.returncode}: {one_line(complaint, 500)}")
        return output


def _observed(status: object, pid: object) -> Observed:
    pid = pid if type(pid) is int and pid > 1 else None
    return Observed(TaskKind.PTY, status == "running", pid)
