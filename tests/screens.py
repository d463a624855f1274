"""cellrun in a real terminal, whose screen a test can read."""

import contextlib
import os
import select
import termios

from runner.terminal.screen import Screen
from tests.support import CELLRUN, wait_for

# A session's leader takes the first terminal that it opens as its own.
_TAKE_TERMINAL = ["/bin/sh", "-c", 'exec "$@" <>"$0" >&0 2>&0']


class Window:
    def __init__(self, lab, *args, env=None, size=(130, 45)):
        self.master, self._slave = os.openpty()
        self.screen = Screen(*size)
        self.received = b""
        termios.tcsetwinsize(self.master, size[::-1])
        self.process = lab.popen(
            [*_TAKE_TERMINAL, os.ttyname(self._slave), *CELLRUN, *args],
            env={"TERM": "xterm-256color"} | (env or {}),
            stdout=self._slave,
            stderr=self._slave,
        )

    @property
    def is_cooked(self):
        return bool(termios.tcgetattr(self._slave)[3] & termios.ICANON)

    def text(self):
        while select.select([self.master], [], [], 0)[0]:
            data = os.read(self.master, 1 << 16)
            self.received += data
            if answer := self.screen.feed(data):
                self.type(answer)
        return self.screen.text()

    def shows(self, *wanted):
        """Wait until the screen shows all of these at once, and return it."""

        def screen():
            text = self.text()
            return all(each in text for each in wanted) and text

        try:
            return wait_for(screen, limit=60)
        except AssertionError:
            raise AssertionError(f"{wanted} never showed:\n{self.text()}") from None

    def type(self, keys):
        os.write(self.master, keys if isinstance(keys, bytes) else keys.encode())

    def exit_code(self):
        wait_for(lambda: self.text() is not None and self.process.poll() is not None, "its exit")
        self.text()
        return self.process.returncode

    def close(self):
        """As when its window is closed."""
        for descriptor in (self.master, self._slave):
            with contextlib.suppress(OSError):
                os.close(descriptor)
