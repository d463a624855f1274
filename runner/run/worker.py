"""Workers: processes that each run one request, with their own signals, loop and watchdog.

As a program, this forks a worker for each socket that it is sent, which spares each the time of
the imports. `runner.schedule.executor` is the other side.
"""

import contextlib
import gc
import importlib
import os
import queue
import signal
import socket
import threading
import traceback
from dataclasses import replace
from typing import Any

from runner.evidence.events import Observer
from runner.evidence.receipt import Receipt
from runner.git.operator import runner_commit
from runner.run.allowance import Allowance
from runner.run.lifecycle import execute
from runner.run.plan import make_plan
from runner.run.request import Order
from runner.run.supervisor import run_cell
from runner.sandbox.confine import best_isolation
from runner.sandbox.family import reap
from runner.util import codec
from runner.util.aio.interrupts import Interrupts
from runner.util.bell import readable
from runner.util.errors import UserError
from runner.util.wire import Wire

_WARMED = ("anyio._backends._asyncio", "tree_sitter", "runner.run.team.team", "runner.judge.rules")


def perform(
    order: Order,
    interrupts: Interrupts,
    observer: Observer | None = None,
    allowance: Allowance | None = None,
) -> Receipt:
    """Run a request in this process. Raises a `UserError` for one that must not start."""
    with order.snapshot.naming_originals():
        if (plan := make_plan(order)).cell.canonical:
            from runner.run.canonical.foresight import plan_for_the_team

            plan = plan_for_the_team(plan, interrupts)
        plan = replace(plan, allowance=allowance)
        if order.request.regrade:
            from runner.run.regrade import regrade

            return regrade(plan, interrupts, observer)
        return execute(run_cell, plan, interrupts, observer)


def main(_: list[str]) -> int:
    control = socket.socket(fileno=os.dup(0))
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    for module in _WARMED:
        importlib.import_module(module)
    best_isolation()
    runner_commit()
    gc.freeze()
    while descriptors := socket.recv_fds(control, 1, 1)[1]:
        with socket.socket(fileno=descriptors[0]) as connection:
            reap()
            if os.fork() == 0:
                try:
                    control.close()
                    connection.set_inheritable(False)
                    _work(Wire(connection))
                except Exception:
                    traceback.print_exc()
                finally:
                    os._exit(0)
    return 0


def _work(wire: Wire) -> None:
    order = codec.decode(Order, wire.receive()[0])
    news: queue.SimpleQueue[dict[str, Any]] = queue.SimpleQueue()

    def listen() -> None:
        """Do as the scheduler says, and die with it. The reaper then ends all the rest."""
        patience = None
        with contextlib.suppress(EOFError, OSError):
            while True:
                if not (wire.buffer or readable(wire.socket, timeout=patience)):
                    signal.pthread_kill(main_thread, signal.SIGTERM)  # It lives, but is frozen.
                match wire.receive()[0]:
                    case {"more_within": seconds}:
                        patience = seconds
                    case {"signal": number}:
                        signal.pthread_kill(main_thread, number)
                    case {"budget": usd}:
                        allowance.change(usd)
        os.kill(os.getpid(), signal.SIGKILL)

    def speak() -> None:
        """From a thread, so that a scheduler that is stopped or slow cannot stall the run."""
        with contextlib.suppress(OSError):
            while frame := news.get():
                wire.send(frame)

    main_thread, speaker = threading.get_ident(), threading.Thread(target=speak)
    with Interrupts() as interrupts, Allowance(order.request.budget) as allowance:
        threading.Thread(target=listen, daemon=True).start()
        speaker.start()
        try:
            receipt = perform(order, interrupts, lambda it: news.put(it.to_row()), allowance)
            news.put({"receipt": codec.encode(receipt)})
        except UserError as error:
            news.put({"refused": str(error)})
        except OSError as error:
            news.put({"failed": str(error)})
        finally:
            news.put({})
            speaker.join()
