"""One run on a worker: sending it, following it, and fetching its folder."""

import contextlib
import json
import threading
from collections.abc import Iterator
from dataclasses import dataclass

from runner.cell.variant import label
from runner.evidence.events import Observer, Remark
from runner.evidence.folder import RunFolder
from runner.evidence.receipt import Receipt, read_receipt
from runner.run.request import Order
from runner.schedule.cluster import parcels
from runner.schedule.cluster.link import UnreachableError
from runner.schedule.cluster.recall import fetch, locked
from runner.schedule.cluster.roster import Roster
from runner.schedule.cluster.station import News, Stage
from runner.schedule.executor import Instructions, NotBegunError, WorkerLostError
from runner.util.aio.interrupts import Interrupts
from runner.util.bell import Bell, readable
from runner.util.errors import UserError
from runner.util.files import remove_tree


@dataclass(frozen=True)
class RemoteWorkers:
    """Any thread may call `run`, and several at once."""

    roster: Roster
    interrupts: Interrupts

    def run(self, order: Order, observer: Observer, instructions: Instructions) -> Receipt:
        folder = RunFolder(order.workplace.runs / (order.request.run_id or ""))
        run = _RemoteRun(self.roster, order, order.workplace.worker or "", folder, observer)
        with locked(folder):
            try:
                run.send()
                with run.steering(instructions, self.interrupts):
                    news = run.follow()
                return run.bring_home(news, was_interrupted=bool(self.interrupts.received))
            except UserError:
                remove_tree(folder.path)
                raise


@dataclass(frozen=True)
class _RemoteRun:
    """Its methods raise a `UserError` only if it is certain that nothing was spent."""

    roster: Roster
    order: Order
    worker: str
    folder: RunFolder
    observer: Observer

    def send(self) -> None:
        link, parcel = self.roster.link, self.order.snapshot.root.with_name("parcel")
        try:
            parcels.pack(self.order.snapshot.root, parcel)
        except UserError as error:
            raise UserError(f"its snapshot cannot be sent: {error}") from error
        try:
            for offset, piece in parcels.pieces(parcel):
                link.ask(self.worker, "put", self.folder.run_id, offset, piece)
            link.ask(self.worker, "accept", self.order, link.key_files, link.patience)
        except (UserError, UnreachableError) as error:
            self.roster.drop(self.worker, _in_words(error))
            raise NotBegunError from error

    @contextlib.contextmanager
    def steering(self, instructions: Instructions, interrupts: Interrupts) -> Iterator[None]:
        """Passes on the allowance and Ctrl-C at once, while `follow` is waiting for news."""

        def pass_on(heeded: Interrupts | None) -> None:
            budget = number = None
            while over not in readable(over, instructions, heeded):
                for instruction in instructions.take():
                    budget = instruction.get("budget", budget)
                if heeded and heeded.received:
                    number, heeded = int(heeded.received), None
                try:
                    self.roster.link.ask(self.worker, "steer", self.folder.run_id, budget, number)
                except UnreachableError:
                    instructions.ring()  # For as long as `follow` has not given up.
                except UserError:
                    return

        with Bell() as over:
            (thread := threading.Thread(target=pass_on, args=(interrupts,), daemon=True)).start()
            try:
                yield
            finally:
                over.ring()
                thread.join()

    def follow(self) -> News:
        """The events are copied here as they come, so that a lost run's spend still counts."""
        link, run_id, seen = self.roster.link, self.folder.run_id, 0
        with self._or_lost(), self.folder.events.open("a", buffering=1, encoding="utf-8") as copy:
            task = link.submit(self.worker, run_id)
            while True:
                news: News = link.ask(self.worker, "news", run_id, seen)
                self.roster.note_memory(self.worker, news.free_memory)
                seen += len(news.events)
                for event in news.events:
                    copy.write(json.dumps(event.to_row()) + "\n")
                    self.observer(event)
                if news.stage not in (Stage.ACCEPTED, Stage.RUNNING):
                    return news
                if news.stage is Stage.ACCEPTED and task.done():
                    self.roster.drop(self.worker, "was not given its task by Dask's scheduler")
                    link.ask(self.worker, "recall", [run_id])

    def bring_home(self, news: News, *, was_interrupted: bool) -> Receipt:
        request = self.order.request
        if news.stage is not Stage.ENDED:
            with contextlib.suppress(UserError, UnreachableError):
                self.roster.link.ask(self.worker, "release", self.folder.run_id, False)
            if news.stage is Stage.REFUSED:
                self.roster.note_refusal(
                    self.worker, label(request.cell, request.variant), news.why
                )
            raise NotBegunError
        with self._or_lost():
            fetch(self.roster.link, self.worker, self.folder, lambda it: self.observer(Remark(it)))
            if not self.folder.receipt.exists():
                raise UnreachableError(f"had a run's process that {news.why}")
            receipt = read_receipt(self.folder.receipt)
        if receipt.exit_code > 128 and not was_interrupted:
            raise WorkerLostError("was told to stop, or had lost touch with the night")
        self.roster.note_success(self.worker)
        return receipt

    @contextlib.contextmanager
    def _or_lost(self) -> Iterator[None]:
        try:
            yield
        except (UserError, UnreachableError) as error:
            self.roster.drop(self.worker, _in_words(error))
            raise WorkerLostError(_in_words(error)) from error


def _in_words(error: Exception) -> str:
    return f"failed ({error.message})" if isinstance(error, UserError) else str(error)
