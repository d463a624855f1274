"""Doing some work in several processes, for work that needs a main thread of its own."""

import contextlib
import multiprocessing
import multiprocessing.connection
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

T = TypeVar("T")


def in_forks(tasks: Sequence[Callable[[], T]], jobs: int) -> dict[int, T]:
    """The results by place. That of a task whose process died is missing.

    Each task has a process of its own. Unlike a pool's, it ends by itself if this one is killed.
    """
    context, results = multiprocessing.get_context("fork"), {}
    waiting = list(enumerate(tasks))[::-1]
    running: dict[Any, tuple[int, Any]] = {}
    while waiting or running:
        while waiting and len(running) < jobs:
            place, task = waiting.pop()
            ours, theirs = context.Pipe(duplex=False)
            process = context.Process(target=_answer, args=(task, theirs, [ours, *running]))
            process.start()
            theirs.close()
            running[ours] = (place, process)
        finished: list[Any] = multiprocessing.connection.wait(running)
        for ready in finished:
            place, process = running.pop(ready)
            with ready, contextlib.suppress(EOFError):
                results[place] = ready.recv()
            process.join()
    return results


def _answer(task: Callable[[], object], pipe: Any, inherited: list[Any]) -> None:
    for each in inherited:
        each.close()
    with contextlib.suppress(KeyboardInterrupt, BrokenPipeError):
        pipe.send(task())
