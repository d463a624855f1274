"""The sandbox and the pty host that a team runs in, and the recordings of its terminals."""

from __future__ import annotations

import compileall
import contextlib
import socket
from collections.abc import AsyncIterator, Callable
from pathlib import Path

import anyio

from runner.evidence.verdict import Reason
from runner.run.capture import Recording, tail_of
from runner.run.heldout import team_sandbox
from runner.run.rig import Rig
from runner.sandbox.confine import Isolation
from runner.sandbox.jobs import Command, Job, Spawner
from runner.terminal.link import Exited, HostLink, News, Output, Started
from runner.util.aio.channel import Channel
from runner.util.python import PACKAGE, own_command


class TerminalHost:
    def __init__(self, rig: Rig, link: HostLink, spawner: Spawner) -> None:
        self.link = link
        self.spawner = spawner
        """Starts commands inside the sandbox."""
        self.listener: Callable[[News], None] | None = None
        self.running: dict[str, Started] = {}
        self._rig = rig
        self._recordings: dict[str, Recording] = {}

    def on_news(self, news: News) -> None:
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
        if self.listener:
            self.listener(news)

    async def listen(self, host: Job, log: Path) -> None:
        await self.link.listen(self.on_news)
        code, rig = await host.wait(), self._rig
        # Only as pid 1 is the host out of the team's reach. Elsewhere, a kill is the team's act.
        if code < 0 and rig.plan.isolation is not Isolation.BUBBLEWRAP and self.listener:
            rig.notice("host-killed", "the pty host was killed, and every seat with it")
            for terminal in list(self.running):
                self.on_news(Exited(terminal, 128 - code, killed=True, restarting=False))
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
async def open_host(rig: Rig) -> AsyncIterator[TerminalHost]:
    """The host holds the pty root from before the first step, so no unsandboxed one can take it."""
    # Inside the sandbox the runner is read-only, so Python could not cache what it compiles there.
    compileall.compile_dir(PACKAGE, quiet=2)
    root, log = rig.catalog / "pty", rig.scratch.root / "host.log"
    root.mkdir(exist_ok=True)
    argv = own_command("runner.terminal.daemon", str(root), "--supervised")
    sandboxed = team_sandbox(rig.plan, rig.scratch).wrap(rig.plan.isolation, argv, as_init=True)
    (control, hosts_control), (reaper, hosts_reaper) = socket.socketpair(), socket.socketpair()
    terminals = TerminalHost(rig, HostLink(Channel(control)), Spawner(reaper))
    with control, reaper, contextlib.closing(terminals):
        with hosts_control, hosts_reaper, log.open("wb") as errors:
            host = await rig.reaper.start(
                Command(sandboxed, {}, Path("/")),
                stdin=hosts_control.fileno(),
                stdout=hosts_reaper.fileno(),
                stderr=errors.fileno(),
            )
        try:
            async with anyio.create_task_group() as tasks:
                tasks.start_soon(terminals.listen, host, log)
                yield terminals
                tasks.cancel_scope.cancel()
        finally:
            terminals.spawner.release()
