"""The night's connection to Dask. No call through it waits for ever."""

from __future__ import annotations

import asyncio
import concurrent.futures
import contextlib
import logging
import math
import os
import threading
import time
import warnings
from collections.abc import Awaitable, Callable, Iterator
from typing import Any

from distributed import Client, Future

from runner.schedule.cluster import keys, station
from runner.util.errors import UserError
from runner.util.text import one_line

PATIENCE = "CELLRUN_CLUSTER_PATIENCE"

_USUAL_PATIENCE = 30.0
_LOOK_EVERY = 1.0
_TICK = 0.25


class UnreachableError(Exception):
    """Says what became of a worker, in words that follow its name."""


class DaskLink:
    """Any thread may call these methods."""

    def __init__(self, client: Client, patience: float) -> None:
        self.patience = patience
        """Seconds of silence after which either side takes the other for lost."""
        self.key_files = keys.key_files(client.security)
        self.workers: dict[str, int] = {}
        """Each one's threads, by its address."""
        self._client: Any = client
        self._heard = time.monotonic()

    @classmethod
    @contextlib.contextmanager
    def open(cls, address: str) -> Iterator[DaskLink]:
        # Dask would write each broken connection over the live view. The night says what it costs.
        logging.disable()
        warnings.filterwarnings("ignore", module="distributed")
        patience = _patience()
        client: Any = Client.__new__(Client)
        try:
            client.__init__(address, timeout=patience, set_as_default=False, name="cellrun")
        except (OSError, ValueError, RuntimeError, TypeError, AssertionError) as error:
            client.status = "closed"  # Or its destructor would wait for a start that never came.
            missing = keys.missing_files() if address.startswith("tls") else []
            cause = (
                f"; there is no {missing[0]}"
                if missing
                else f": {error.__cause__ or ''}".rstrip(": ")
            )
            raise UserError(
                f"cannot connect to {one_line(address)}: {one_line(f'{error}{cause}', 600)}",
                "give the address that `dask scheduler` prints; for tls://, set Dask's "
                "`distributed.comm.tls` settings",
            ) from error
        link, closed = cls(client, patience), threading.Event()
        link._look()
        threading.Thread(target=link._keep_looking, args=(closed,), daemon=True).start()
        try:
            yield link
        finally:
            closed.set()
            with contextlib.suppress(OSError):
                client.close(timeout=2)

    @property
    def is_lost(self) -> bool:
        """Whether Dask's scheduler is."""
        return time.monotonic() - self._heard > self.patience

    def ask(self, worker: str, method: str, *args: Any, within: float = 0.0) -> Any:
        """Call a method of a worker's `Station`. `within` is the time that the work itself needs.

        Raises a `UserError` if the worker says no, and an `UnreachableError` if it says nothing.
        """
        deadline = time.monotonic() + within + self.patience
        while True:
            call = self._begin(
                lambda: self._client.run(
                    station.answer,
                    station.BUILD,
                    method,
                    *args,
                    workers=[worker],
                    on_error="return",
                )
            )
            while not concurrent.futures.wait([call], _TICK).done:
                self._require(worker, deadline, call)
            if not (call.cancelled() or call.exception()):
                match result := call.result()[worker]:
                    case OSError():
                        pass
                    case UserError():
                        raise result
                    case Exception():
                        raise UserError(f"cellrun[cluster] does not work there: {result!r:.300}")
                    case _:
                        return result
            self._require(worker, deadline, call)
            time.sleep(_TICK)

    def submit(self, worker: str, run_id: str) -> Future[None]:
        """The task can run nowhere else, and the station begins it only once."""
        try:
            task: Future[None] = self._client.submit(
                station.perform, run_id, key=f"cellrun-{run_id}", workers=[worker], pure=False
            )
        except Exception as error:  # Dask raises this very class while it is reconnecting.
            raise UnreachableError("was cut off with Dask's scheduler") from error
        return task

    def _require(self, worker: str, deadline: float, call: concurrent.futures.Future[Any]) -> None:
        troubles = {
            "was cut off with Dask's scheduler": self.is_lost,
            "left the cluster": worker not in self.workers,
            "or Dask's scheduler stopped answering": time.monotonic() > deadline,
        }
        for trouble in filter(troubles.get, troubles):
            call.cancel()
            raise UnreachableError(trouble)

    def _begin(self, call: Callable[[], Awaitable[Any]]) -> concurrent.futures.Future[Any]:
        """In its own loop, a client's methods are coroutines, which can be given up on."""

        async def in_the_loop() -> Any:
            return await call()

        if not self._client.loop or self._client.status == "closed":
            raise UnreachableError("was cut off with Dask's scheduler")
        return asyncio.run_coroutine_threadsafe(in_the_loop(), self._client.loop.asyncio_loop)

    def _look(self) -> None:
        with contextlib.suppress(Exception):
            self.workers = self._begin(self._client.nthreads).result(self.patience)
            self._heard = time.monotonic()

    def _keep_looking(self, closed: threading.Event) -> None:
        while not closed.wait(_LOOK_EVERY):
            self._look()


def _patience() -> float:
    written = os.environ.get(PATIENCE) or str(_USUAL_PATIENCE)
    with contextlib.suppress(ValueError):
        if 2 * _LOOK_EVERY <= float(written) < math.inf:
            return float(written)
    raise UserError(f"{PATIENCE} is `{one_line(written)}`", "give a number of seconds, at least 2")
