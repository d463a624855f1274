"""Commands as a judge runs them: in the judges' sandbox, from the cell's folder."""

import functools
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from runner.cell.owner import Owner
from runner.harness.table import HARNESSES
from runner.run.heldout import judge_sandbox, other_runs
from runner.run.launch.logins import Logins
from runner.run.plan import Plan
from runner.sandbox.confine import Isolation, Sandbox
from runner.sandbox.jobs import KILLED, Command, Spawner
from runner.util.files import is_inside
from runner.world.environment import Environment


@dataclass
class JudgeShell:
    _plan: Plan
    _environment: Environment
    _spawner: Spawner
    _logins: Logins
    _evidence: Path
    _step_exits: Mapping[str, int]

    @property
    def path(self) -> str:
        return self._environment.common["PATH"]

    def command(self, script: str, owner: Owner, home: Path) -> Command:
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
        }
        variables = {name: str(value) for name, value in given.items()}
        bare = self._environment.command(script, owner, home, cwd=folder, given=variables)
        hidden = (*self._sandbox.hidden, *other_runs(plan, self._environment.scratch))
        sandbox = replace(self._sandbox, hidden=hidden, overlays=overlays or {})
        return replace(bare, argv=sandbox.wrap(plan.isolation, bare.argv))

    async def run(self, script: str, owner: Owner, output: Callable[[bytes], None]) -> int:
        code = await self._spawner.run(self.command(script, owner, self.home), math.inf, output)
        return KILLED if code is None else code

    async def output_of(self, script: str, limit: float) -> tuple[int | None, bytes]:
        command = self.command(script, Owner.judge(""), self._environment.scratch.judging)
        code, output = await self._spawner.output_of(command, limit)
        return code, self._logins.redactor.data(output)

    @functools.cached_property
    def home(self) -> Path:
        """One that the team never touched, which shows the skills and plugins in the seats' own."""
        scratch = self._environment.scratch
        home = self._environment.make_home(scratch.judging / "home", "judge")
        for shown in (name for each in HARNESSES.values() for name in each.shown_to_judges):
            for entry in sorted(scratch.homes.glob(f"*/{shown}/*")):
                link = home / shown / entry.name
                if is_inside(entry.parent, scratch.homes) and not link.is_symlink():
                    link.parent.mkdir(parents=True, exist_ok=True)
                    link.symlink_to(entry)
        return home

    @functools.cached_property
    def _sandbox(self) -> Sandbox:
        return judge_sandbox(self._plan, self._environment.scratch, self._logins.files)
