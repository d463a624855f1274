"""A reusable wake-up between tasks."""

import anyio


class Cue:
    """Tells one waiting task to look again. A cue given while it was not waiting is kept."""

    def __init__(self) -> None:
        self._event = anyio.Event()

    def give(self) -> None:
        self._event.set()

    async def wait(self, at_most: float | None = None) -> None:
        with anyio.move_on_after(at_most):
            await self._event.wait()
        self._event = anyio.Event()
