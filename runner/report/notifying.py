"""Telling someone how a night stands, through a command of theirs."""

import contextlib
import enum
import os
import signal
import subprocess
import tempfile
import threading
from collections.abc import Callable
from typing import Self

from runner.schedule.night.request import NightRequest
from runner.util.text import decode, one_line

TIME_TO_NOTIFY = 60


class Occasion(enum.StrEnum):
    ENDED = "ended"
    STOPPED = "stopped"
    WAITING = "waiting"
    REFUSED = "refused"


class Notifier:
    """The command runs beside the night, and nothing that it does can change the night."""

    def __init__(
        self, command: str | None, request: NightRequest, log: Callable[[str], None]
    ) -> None:
        self.log = log
        self._command, self._request = command, request
        self._last: threading.Thread | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.wait()

    def wait(self) -> None:
        if self._last:
            self._last.join()

    def tell(self, occasion: Occasion, headline: str, text: str, exit_code: int | None) -> None:
        if not self._command:
            return
        env = {
            "CELLRUN_EVENT": str(occasion),
            "CELLRUN_HEADLINE": one_line(headline, 500),
            "CELLRUN_EXIT_CODE": "" if exit_code is None else str(int(exit_code)),
            "CELLRUN_MODE": str(self._request.mode),
            "CELLRUN_STATE_DIR": str(self._request.state.path),
        }
        earlier, command = self._last, self._command

        def in_turn() -> None:
            if earlier:
                earlier.join()
            if problem := self._run(command, text, env):
                self.log(f"warning: the notify command {problem}")

        self._last = threading.Thread(target=in_turn, daemon=True)
        self._last.start()

    def _run(self, command: str, text: str, env: dict[str, str]) -> str | None:
        """Files, and not pipes, so that a program that it leaves running holds nothing up."""
        try:
            with tempfile.TemporaryFile() as given, tempfile.TemporaryFile() as said:
                given.write(text.encode(errors="replace"))
                given.seek(0)
                process = subprocess.Popen(
                    ["/bin/sh", "-c", command],
                    stdin=given,
                    stdout=said,
                    stderr=said,
                    cwd=self._request.corpus.root,
                    env=os.environ | env,
                    start_new_session=True,
                )
                try:
                    code = process.wait(TIME_TO_NOTIFY)
                except subprocess.TimeoutExpired:
                    with contextlib.suppress(ProcessLookupError):
                        os.killpg(process.pid, signal.SIGKILL)
                    process.wait()
                    return f"was ended after {TIME_TO_NOTIFY} s"
                said.seek(0)
                return f"exited {code}: {one_line(decode(said.read(4096)), 300)}" if code else None
        except OSError as error:
            return f"could not be started: {error.strerror}"
