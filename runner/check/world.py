"""Building a team cell's world as a run would, with no seat and no provider."""

import contextlib
import re
import signal
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

import anyio

from runner.cell.corpus import Corpus
from runner.cell.digests import LITTER, file_digest
from runner.cell.model import RUNNER_FOLDERS, Cell
from runner.check.history import repository_state
from runner.evidence.receipt import Receipt
from runner.evidence.verdict import JudgeState, Mode
from runner.git.repository import is_git_folder
from runner.run.canonical.admission import admit
from runner.run.canonical.foresight import foresee
from runner.run.context import RunContext
from runner.run.lifecycle import execute
from runner.run.plan import Plan, cell_to_run, make_plan
from runner.run.request import Order, RunRequest
from runner.spec.place import Place, SourceError
from runner.util.aio.interrupts import Interrupts
from runner.util.errors import UserError
from runner.util.files import remove_tree
from runner.util.text import decode, one_line
from runner.world.briefing import Briefing
from runner.world.build import build_world
from runner.world.scratch import fresh_root

_GIT_DATES = dict.fromkeys(("GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"), "2001-01-01T00:00:00Z")
_BUS_NAME = r"\d{13}-[0-9a-z]{6}\.md"
_BUS_STAMPS = re.compile(rf"{_BUS_NAME}|\d{{4}}-\d\d-\d\dT\d\d:\d\d:\d\dZ")

Briefings = Mapping[tuple[str, str], Briefing]
"""By seat, and by the harness that reads its workspace."""
Reader = Callable[[Path], Briefings]


@dataclass(frozen=True)
class World:
    briefings: Briefings
    unstable: tuple[str, ...] = ()
    """What a second build made differently."""


@dataclass(frozen=True)
class _Build:
    briefings: Briefings
    state: Mapping[str, str]
    finished: float


def materialize(cell: Cell, corpus: Corpus, brief: Reader) -> World:
    """Raises a `UserError` if a step fails. Leaves nothing behind."""
    folder = Path(tempfile.mkdtemp(prefix="cellrun-check-"))
    try:
        if not (cell.steps or cell.setups or cell.canonical):
            build_world(cell, folder)
            return World(brief(folder))
        request = RunRequest(cell=cell.name, variant=cell.variant, mode=Mode.STAND_IN)
        plan = make_plan(Order.in_place(request, cell, corpus, folder))
        root = fresh_root()
        with Interrupts() as interrupts:
            first = _build(plan, root, interrupts, brief, not_before=0)
            # Or a step that stamps the time in seconds would be caught only now and then.
            again = first and (cell.steps or cell.setups) and int(first.finished) + 1
            second = _build(plan, root, interrupts, brief, again) if again else first
    finally:
        remove_tree(folder)
    if not (first and second) or interrupts.received:
        signal.raise_signal(interrupts.received or signal.SIGINT)
        raise KeyboardInterrupt
    differing = {name for name, _ in first.state.items() ^ second.state.items()}
    return World(first.briefings, tuple(sorted(differing)))


def with_its_team(cell: Cell, corpus: Corpus) -> Cell:
    """A canonical cell as its built world has it. As it is, if `materialize` will say why not."""
    request = RunRequest(cell=cell.name, variant=cell.variant, mode=Mode.STAND_IN)
    order = Order.in_place(request, cell, corpus)
    with contextlib.suppress(UserError, OSError):
        if members := foresee(order):
            return cell_to_run(order, members)[0]
    return cell


def _build(
    plan: Plan, root: Path, interrupts: Interrupts, brief: Reader, not_before: float
) -> _Build | None:
    """None if it was interrupted."""
    built: list[_Build] = []

    async def flow(run: RunContext) -> None:
        catalog = run.scratch.catalog
        run.environment.common |= _GIT_DATES
        await run.build_world()
        async with run.team() as team:
            with run.faults.unless_aborted():
                await anyio.sleep(max(0, not_before - time.time()))
                await run.steps(team).run(run.outcome, anyio.current_time() + plan.cell.timeout)
                if team and plan.cell.canonical:
                    cell_to_run(plan.order, await admit(run, team))
                finished = time.time()
                built.append(_Build(brief(catalog), dict(_state(catalog)), finished))

    receipt = execute(flow, plan, interrupts, scratch_root=root)
    if not built and not interrupts.received:
        raise _failure(plan.cell, receipt, root)
    return built[0] if built else None


def _failure(cell: Cell, receipt: Receipt, root: Path) -> SourceError:
    results = {result.id: result for result in receipt.judges}
    place, said = Place(cell.path), ""
    for setup in cell.setups:
        if receipt.detail.startswith(f"the setup `{setup.label}` "):
            place = setup.place
    for step in cell.steps:
        result = results.get(str(step.owner))
        if result and result.state is not JudgeState.NOT_RUN:
            place, said = step.command_place, one_line(result.output_tail)[-200:]
    message = f"{receipt.detail}: {said}" if said else receipt.detail
    return place.error(
        message.replace(str(root / "catalog"), "$CATALOG"),
        f"`cellrun eval {cell.name} --rehearse --keep` keeps the world and the step's log",
    )


def _state(catalog: Path) -> Iterator[tuple[str, str]]:
    pending = [path for path in catalog.iterdir() if path.name not in RUNNER_FOLDERS]
    while pending:
        path = pending.pop()
        name = str(path.relative_to(catalog))
        if path.is_symlink():
            yield name, f"link {path.readlink()}"
        elif is_git_folder(path):
            yield from ((f"{name}/{key}", value) for key, value in repository_state(path).items())
        elif path.is_dir():
            entries = sorted(each for each in path.iterdir() if each.name not in LITTER)
            # The bus names a message after the time and a random suffix.
            mail = {each for each in entries if re.fullmatch(_BUS_NAME, each.name)}
            texts = (decode(each.read_bytes()) for each in mail if each.is_file())
            yield name, repr(sorted(_BUS_STAMPS.sub("", text) for text in texts))
            pending += (each for each in entries if each not in mail)
        elif path.is_file():
            yield name, f"{path.stat().st_mode:o} {file_digest(path)}"
