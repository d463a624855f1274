"""Commands as a judge runs them: in the judges' sandbox, from the cell's folder."""

import functools
import math
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from runner.cell.owner import Owner
from runner.harness.table import HARNESSES
from runner.run.heldout import judge_sandbox, other_runs
from runner.run.launch.logins import Logins
from runner.run.plan import Plan
from runner.run.setup.setups import Setups
from runner.sandbox.confine import Isolation, Sandbox
from runner.sandbox.jobs import KILLED, Command, Spawner
from runner.util.errors import UserError
from runner.util.files import is_inside
from runner.util.text import decode, one_line
from runner.world.environment import Environment, make_home

_STARTED = b"\0"
_ANNOUNCE = ("/bin/sh", "-c", 'printf "\\0"; exec "$@"', "sh")
_TRIES_TO_START = 200
"""A sandbox covers the other runs' folders, and fails to start if one is removed just then.

All the other jobs of a night may end together, so this is more than there can be.
"""


class NoSandboxError(UserError):
    pass


class _Announced:
    """Output whose first byte says that the sandbox started. The team's code runs only later."""

    def __init__(self, output: Callable[[bytes], None]) -> None:
        self.before = b""
        self.has_started = False
        self._output = output

    def feed(self, data: bytes) -> None:
        if not self.has_started:
            before, mark, data = data.partition(_STARTED)
            self.before, self.has_started = self.before + before, bool(mark)
        if data:
            self._output(data)


@dataclass
class JudgeShell:
    _plan: Plan
    _environment: Environment
    _spawner: Spawner
    _logins: Logins
    _evidence: Path
    _step_exits: Mapping[str, int]
    setups: Setups

    @property
    def path(self) -> str:
        return self._environment.common["PATH"]

    @property
    def workshop(self) -> Path:
        return self._environment.scratch.judging

    def command(self, script: str, owner: Owner, home: Path, prefix: Sequence[str] = ()) -> Command:
        """A judge works at the corpus's own paths, unless only the snapshot is still right."""
        plan, catalog = self._plan, self._environment.catalog
        overlays = plan.snapshot.overlays() if plan.isolation is Isolation.BUBBLEWRAP else None
        folder = plan.snapshot.origin(plan.cell.folder)
        if overlays is None and not plan.snapshot.is_current():
            plan.snapshot.link_the_rest()
            folder = plan.cell.folder
        given = {
            "ST_ROOT": catalog,
            "SPEC_DIR": folder,
            "LOGS_DIR": catalog / "logs",
            "RUNS_DIR": catalog / ".runs",
            "TMPDIR": self._environment.scratch.judging / "tmp",
            "CELLRUN_EVIDENCE": self._evidence,
            **self._step_exits,
            **(self._environment.withheld if plan.request.live_judges else {}),
        }
        variables = {name: str(value) for name, value in given.items()}
        bare = self._environment.command(script, owner, home, cwd=folder, given=variables)
        hidden = (*self._sandbox.hidden, *other_runs(plan, self._environment.scratch))
        sandbox = replace(self._sandbox, hidden=hidden, overlays=overlays or {})
        return replace(bare, argv=sandbox.wrap(plan.isolation, [*prefix, *bare.argv]))

    async def run(self, script: str, owner: Owner, output: Callable[[bytes], None]) -> int:
        code = await self._run(script, owner, self.home, math.inf, output)
        return KILLED if code is None else code

    async def output_of(self, script: str, limit: float) -> tuple[int | None, bytes]:
        output, home = bytearray(), self._environment.scratch.judging
        code = await self._run(script, Owner.judge(""), home, limit, output.extend)
        return code, self._logins.redactor.data(bytes(output))

    async def _run(
        self, script: str, owner: Owner, home: Path, limit: float, output: Callable[[bytes], None]
    ) -> int | None:
        for _ in range(_TRIES_TO_START):
            command, heard = self.command(script, owner, home, _ANNOUNCE), _Announced(output)
            code = await self._spawner.run(command, limit, heard.feed)
            if heard.has_started or code is None:
                return code
        raise NoSandboxError(f"its sandbox did not start: {one_line(decode(heard.before), 300)}")

    @functools.cached_property
    def home(self) -> Path:
        """One that the team never touched, which shows the skills and plugins in the seats' own."""
        scratch = self._environment.scratch
        home = make_home(scratch.judging / "home", "judge", os.environ)
        for shown in (name for each in HARNESSES.values() for name in each.shown_to_judges):
            for entry in sorted(scratch.homes.glob(f"*/{shown}/*")):
                link = home / shown / entry.name
                if is_inside(entry.parent, scratch.homes) and not link.is_symlink():
                    link.parent.mkdir(parents=True, exist_ok=True)
                    link.symlink_to(entry)
        return home

    @functools.cached_property
    def _sandbox(self) -> Sandbox:
        scratch = self._environment.scratch
        return judge_sandbox(self._plan, scratch, self._logins.files, self.setups.folders)
