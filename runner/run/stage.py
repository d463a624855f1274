"""The mask and the pty host that a team runs in, and the recordings of its terminals."""

from __future__ import annotations

import compileall
import contextlib
import socket
from collections.abc import AsyncIterator, Callable
from pathlib import Path

import anyio

from runner.evidence.verdict import Reason
from runner.run.capture import Recording, tail_of
from runner.run.heldout import team_mask
from runner.run.rig import Rig
from runner.system.channel import Channel
from runner.system.jobs import Command, Job, Spawner
from runner.system.mask import Isolation
from runner.system.python import PACKAGE, own_command
from runner.terminal.link import Exited, HostLink, News, Output, Started


class Stage:
    def __init__(self, rig: Rig, link: HostLink, spawner: Spawner) -> None:
        self.link = link
        self.spawner = spawner
        """Starts commands inside the mask."""
        self.audience: Callable[[News], None] | None = None
        self.running: dict[str, Started] = {}
        self._rig = rig
        self._recordings: dict[str, Recording] = {}

    def hear(self, news: News) -> None:
        rig = self._rig
        match news:
            case Started(terminal, columns, rows):
                self.running[terminal] = news
                if terminal not in self._recordings:
                    path = rig.folder.recordings / f"{terminal.replace('/', '_')}.cast"
                    recording = Recording(path, (columns, rows), rig.started_at, rig.redactor)
                    self._recordings[terminal] = recording
                self._recordings[terminal].mark("started")
            case Output(terminal, data):
                self._recordings[terminal].capture.feed(data)
            case Exited(terminal, code):
                del self.running[terminal]
                self._recordings[terminal].mark(f"exited {code}")
        if self.audience:
            self.audience(news)

    async def listen(self, host: Job, log: Path) -> None:
        await self.link.listen(self.hear)
        code, rig = await host.wait(), self._rig
        # Only as pid 1 is the host out of the team's reach. Elsewhere, a kill is the team's act.
        if code < 0 and rig.plan.isolation is not Isolation.BUBBLEWRAP and self.audience:
            rig.notice("host-killed", "the pty host was killed, and every seat with it")
            for terminal in list(self.running):
                self.hear(Exited(terminal, 128 - code, killed=True, restarting=False))
        else:
            detail = f"the pty host stopped with exit code {code}: {tail_of(log.read_bytes())}"
            rig.abort(Reason.RUNNER_ERROR, detail)

    def close(self) -> None:
        for terminal, recording in self._recordings.items():
            recording.close()
            if cut := recording.capture.left_out:
                text = f"the recording of {terminal} is truncated: {cut:,} bytes are left out"
                self._rig.notice("recording-truncated", text, terminal)


@contextlib.asynccontextmanager
async def open_stage(rig: Rig) -> AsyncIterator[Stage]:
    """The host holds the pty root from before the first step, so no unmasked one can take it."""
    # Inside the mask the runner is read-only, so Python could not cache what it compiles there.
    compileall.compile_dir(PACKAGE, quiet=2)
    root, log = rig.catalog / "pty", rig.scratch.root / "host.log"
    root.mkdir(exist_ok=True)
    argv = own_command("runner.terminal.daemon", str(root), "--supervised")
    masked = team_mask(rig.plan, rig.scratch).wrap(rig.plan.isolation, argv, as_init=True)
    (control, hosts_control), (keeper, hosts_keeper) = socket.socketpair(), socket.socketpair()
    stage = Stage(rig, HostLink(Channel(control)), Spawner(keeper))
    with control, keeper, contextlib.closing(stage):
        with hosts_control, hosts_keeper, log.open("wb") as errors:
            host = await rig.keeper.start(
                Command(masked, {}, Path("/")),
                stdin=hosts_control.fileno(),
                stdout=hosts_keeper.fileno(),
                stderr=errors.fileno(),
            )
        try:
            async with anyio.create_task_group() as tasks:
                tasks.start_soon(stage.listen, host, log)
                yield stage
                tasks.cancel_scope.cancel()
        finally:
            stage.spawner.release()
