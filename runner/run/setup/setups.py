"""Finding each setup's result in the cache, or making it, and laying it into the world."""

import os
import re
import time
from dataclasses import replace
from pathlib import Path
from typing import NoReturn

import anyio
from anyio.to_thread import run_sync

from runner.cell.model import SetupStep
from runner.evidence.events import SetupEnded, SetupStarted
from runner.evidence.folder import RunFolder
from runner.evidence.verdict import Reason
from runner.run.capture import Capture
from runner.run.log import Faults, RunLog
from runner.run.network.failures import lacks_network
from runner.run.plan import Plan
from runner.run.setup.installing import install
from runner.sandbox.confine import Isolation
from runner.util.durations import format_duration
from runner.util.errors import UserError
from runner.util.files import is_inside, remove_tree
from runner.util.text import decode, one_line
from runner.world.build import build_world, fixture_files
from runner.world.overlay import hide_new_files
from runner.world.setup.cache import SetupCache, key_of, name_of
from runner.world.setup.harvest import harvest, listing
from runner.world.setup.installed import Installed
from runner.world.store import some_of

_PAUSE = 0.1


class Setups:
    def __init__(self, plan: Plan, folder: RunFolder, log: RunLog, faults: Faults) -> None:
        self.installed: list[Installed] = []
        self._plan, self._folder, self._log, self._faults = plan, folder, log, faults
        self._cache = SetupCache()
        self._is_the_worlds_own = True

    @property
    def folders(self) -> list[Path]:
        """What a sandbox must show of the cache."""
        return [each.folder for each in self.installed]

    async def provide(self, catalog: Path) -> None:
        """For a fresh world."""
        await self._obtain_all()
        await run_sync(self._lay_out, catalog)
        hide_new_files(catalog, (catalog / name for it in self.installed for name in it.outputs))

    async def recall(self, source: RunFolder) -> None:
        """For a stored world: the results that it links to, or else those of the cell today."""
        names = source.origin().setups
        found = [await run_sync(self._cache.named, name) for name in names]
        if all(found):
            self.installed += filter(None, found)
            self._note_use()
            return
        self._is_the_worlds_own = False
        text = "what this run's setup made is no longer cached, so today's stands in for it"
        self._log.notice("setup-replaced", text)
        await self._obtain_all()

    def mend(self, catalog: Path) -> None:
        """Make a copy of the stored world link to what `recall` found."""
        if not self._is_the_worlds_own:
            self._lay_out(catalog)

    def release(self) -> None:
        self._cache.release()

    def _lay_out(self, catalog: Path) -> None:
        for each in self.installed:
            each.lay_out(catalog)

    async def _obtain_all(self) -> None:
        cell = self._plan.cell
        files = await run_sync(fixture_files, cell) if cell.setups else {}
        for setup in cell.setups:
            began, after = time.monotonic(), " ".join(map(name_of, self.installed))
            key = await run_sync(key_of, setup, files, os.environ, after)
            try:
                installed, cached = await self._obtain(setup, key)
            except PermissionError as error:
                raise UserError(
                    f"cannot write to {self._cache.root}: {error.strerror}",
                    "point XDG_CACHE_HOME at a folder of yours",
                ) from error
            self.installed.append(installed)
            self._log.emit(SetupEnded(setup.label, cached, round(time.monotonic() - began, 3)))
            if installed.dropped:
                changed = some_of([*installed.dropped])
                text = f"the setup `{setup.label}` changed {changed}, and only new files are kept"
                self._log.notice("setup-changed-fixture", text)
        self._note_use()

    def _note_use(self) -> None:
        if not self.installed:
            return
        names = tuple(map(name_of, self.installed))
        self._folder.write_origin(replace(self._folder.origin(), setups=names))
        # The steps of a cell without a team have no sandbox.
        if self._plan.isolation is Isolation.NONE or not self._plan.cell.seats:
            for each in self.installed:
                self._cache.distrust(each)

    async def _obtain(self, setup: SetupStep, key: str) -> tuple[Installed, bool]:
        """And whether it was cached. Of several runs that want it at once, only one makes it."""
        deadline = time.monotonic() + setup.timeout
        while not (found := await run_sync(self._cache.find, key)):
            if claim := self._cache.try_to_claim(key):
                with claim:
                    found = await run_sync(self._cache.find, key)
                    return (found, True) if found else (await self._make(setup, key), False)
            if time.monotonic() > deadline:
                self._fail(setup, f"another run was still at it after {_limit(setup)}")
            await anyio.sleep(_PAUSE)
        return found, True

    async def _make(self, setup: SetupStep, key: str) -> Installed:
        self._log.emit(SetupStarted(setup.label))
        world = await run_sync(self._cache.begin, key)
        try:
            await run_sync(build_world, self._plan.cell, world)
            await run_sync(self._lay_out, world)
            if not is_inside(world / setup.workspace, world):
                self._fail(setup, "a link leads its workspace out of the catalog")
            (world / setup.workspace).mkdir(parents=True, exist_ok=True)
            before = await run_sync(listing, world)
            await self._run(setup, world)
            installed = await run_sync(harvest, world, before, setup)
            if not installed.outputs:
                self._fail(
                    setup,
                    "it added nothing to the world, and all else is thrown away; install into "
                    "the workspace, as `python3 -m venv .venv && .venv/bin/pip install ...` does",
                )
            self._cache.finish(installed)
        except BaseException:
            remove_tree(world.parent)
            raise
        return installed

    async def _run(self, setup: SetupStep, world: Path) -> None:
        self._folder.setup_output.mkdir(exist_ok=True)
        with (log := self._folder.setup_output / f"{setup.label}.log").open("wb") as file:
            output = Capture(file.write, self._log.redactor)
            code = await install(self._plan, setup, world, self.folders, output.feed)
            output.finish()
        if code != 0:
            ending = f"timed out after {_limit(setup)}" if code is None else f"exit {code}"
            cause = ", for want of a network" if lacks_network(output.tail()) else ""
            said = _cause_in(decode(log.read_bytes()).replace(str(world), "$CATALOG"))
            self._fail(setup, f"{ending}{cause}: {said}" if said else ending)

    def _fail(self, setup: SetupStep, why: str) -> NoReturn:
        self._faults.fail(Reason.STEP_FAILED, f"the setup `{setup.label}` failed: {why}")


def _cause_in(output: str) -> str:
    """An installer gives the cause in its first lines of error, and then pages of advice."""
    lines = [line for line in output.splitlines() if line.strip()]
    errors = [line for line in lines if re.match(r"(?i)(?:npm )?(?:error|fatal)\b.*\w", line)]
    return " | ".join(one_line(line, 200) for line in errors[:4] or lines[-4:])


def _limit(setup: SetupStep) -> str:
    return format_duration(setup.timeout)
