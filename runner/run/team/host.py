"""The sandbox and the pty host that a team runs in, and the recordings of its terminals."""

import compileall
import contextlib
import socket
from collections.abc import AsyncIterator, Callable
from pathlib import Path

import anyio

from runner.evidence.verdict import Reason
from runner.run.capture import Recording, tail_of
from runner.run.log import Faults, RunLog
from runner.sandbox.confine import Isolation, Sandbox
from runner.sandbox.jobs import Command, Job, Spawner
from runner.terminal.link import Exited, HostLink, News, Output, Started
from runner.util.aio.channel import Channel
from runner.util.python import PACKAGE, own_command
from runner.world.scratch import Scratch


class TerminalHost:
    def __init__(self, link: HostLink, spawner: Spawner, recordings: Path, log: RunLog) -> None:
        self.link = link
        self.spawner = spawner
        """Starts commands inside the sandbox."""
        self.listener: Callable[[News], None] | None = None
        self.running: dict[str, Started] = {}
        self._folder, self._log = recordings, log
        self._recordings: dict[str, Recording] = {}

    def on_news(self, news: News) -> None:
        log = self._log
        match news:
            case Started(terminal, columns, rows):
                self.running[terminal] = news
                if terminal not in self._recordings:
                    path = self._folder / f"{terminal.replace('/', '_')}.cast"
                    recording = Recording(path, (columns, rows), log.started_at, log.redactor)
                    self._recordings[terminal] = recording
                self._recordings[terminal].mark("started")
            case Output(terminal, data):
                self._recordings[terminal].capture.feed(data)
            case Exited(terminal, code):
                del self.running[terminal]
                self._recordings[terminal].mark(f"exited {code}")
        if self.listener:
            self.listener(news)

    async def listen(self, host: Job, errors: Path, isolation: Isolation, faults: Faults) -> None:
        await self.link.listen(self.on_news)
        code = await host.wait()
        # Only as pid 1 is the host out of the team's reach. Elsewhere, a kill is the team's act.
        if code < 0 and isolation is not Isolation.BUBBLEWRAP and self.listener:
            self._log.notice("host-killed", "the pty host was killed, and every seat with it")
            for terminal in list(self.running):
                self.on_news(Exited(terminal, 128 - code, killed=True, restarting=False))
        else:
            detail = f"the pty host stopped with exit code {code}: {tail_of(errors.read_bytes())}"
            faults.abort(Reason.RUNNER_ERROR, detail)

    def close(self) -> None:
        for terminal, recording in self._recordings.items():
            recording.close()
            if cut := recording.capture.left_out:
                text = f"the recording of {terminal} is truncated: {cut:,} bytes are left out"
                self._log.notice("recording-truncated", text, terminal)


@contextlib.asynccontextmanager
async def open_host(
    scratch: Scratch,
    recordings: Path,
    reaper: Spawner,
    sandbox: Sandbox,
    isolation: Isolation,
    log: RunLog,
    faults: Faults,
) -> AsyncIterator[TerminalHost]:
    """The host holds the pty root from before the first step, so no unsandboxed one can take it."""
    # Inside the sandbox the runner is read-only, so Python could not cache what it compiles there.
    compileall.compile_dir(PACKAGE, quiet=2)
    root, errors_file = scratch.catalog / "pty", scratch.root / "host.log"
    root.mkdir(exist_ok=True)
    argv = own_command("runner.terminal.daemon", str(root), "--supervised")
    sandboxed = sandbox.wrap(isolation, argv, as_init=True)
    (control, hosts_control), (jobs, hosts_reaper) = socket.socketpair(), socket.socketpair()
    terminals = TerminalHost(HostLink(Channel(control)), Spawner(jobs), recordings, log)
    with control, jobs, contextlib.closing(terminals):
        with hosts_control, hosts_reaper, errors_file.open("wb") as errors:
            host = await reaper.start(
                Command(sandboxed, {}, Path("/")),
                stdin=hosts_control.fileno(),
                stdout=hosts_reaper.fileno(),
                stderr=errors.fileno(),
            )
        try:
            async with anyio.create_task_group() as tasks:
                tasks.start_soon(terminals.listen, host, errors_file, isolation, faults)
                yield terminals
                tasks.cancel_scope.cancel()
        finally:
            terminals.spawner.release()
