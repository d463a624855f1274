"""Giving each judge its bench, and keeping what it found."""

from __future__ import annotations

import functools
import math
import time
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import anyio
import anyio.lowlevel

from runner.bus.message import Message
from runner.cell.grammar.judges import Judge
from runner.cell.scan import judge_owner
from runner.evidence.receipt import JudgeResult
from runner.evidence.verdict import JudgeState, Mode, Reason
from runner.judge.table import decide
from runner.run.capture import Capture
from runner.run.guards import Guards
from runner.run.rig import Rig
from runner.run.team.waiting import settle_time
from runner.sandbox.jobs import KILLED, Command
from runner.util.files import is_inside, write_atomic

if TYPE_CHECKING:
    from runner.judge.evidence import Evidence
    from runner.run.team.team import Team

_SHOWN_TO_JUDGES = (".claude/skills", ".claude/plugins")


async def note_start(rig: Rig) -> None:
    if rig.cell.needs_evidence:
        # A cell without a team should not pay for loading this.

        from runner.run.judging import gathering

        await gathering.note_start(rig, functools.partial(_output_of, rig))


async def run_judges(rig: Rig, guards: Guards, team: Team | None, judges: Iterable[Judge]) -> None:
    await anyio.lowlevel.checkpoint()
    home = judges_home(rig)
    rig.folder.judge_output.mkdir(exist_ok=True)
    evidence = await _gather_evidence(rig)
    for judge in judges:
        rig.log.emit("judging", id=judge.id, name=judge.name)
        started = time.monotonic()
        with (rig.folder.judge_output / f"{judge.id}.log").open("wb") as file:
            output = Capture(file.write, rig.redactor)
            ruling = await decide(judge, _Context(rig, team, judge, evidence, home, output))
            output.finish()
        result = rig.outcome.results[judge.id] = replace(
            unrun_judge(judge),
            state=ruling.state,
            detail=rig.redactor.text(ruling.detail),
            exit_code=ruling.exit_code,
            output_tail=output.tail(),
            seconds=round(time.monotonic() - started, 3),
            critical_failures=tuple(map(rig.redactor.text, ruling.critical_failures)),
            grade=ruling.grade,
        )
        rig.log.emit(
            "judge", id=judge.id, name=judge.name, state=result.state, detail=result.detail
        )
        guards.check()
        if ruling.unreadable and not judge.signal:
            rig.abort(Reason.UNREADABLE_VERDICT, result.detail, getattr(judge.check, "seat", None))
        await anyio.lowlevel.checkpoint()


def unrun_judge(judge: Judge) -> JudgeResult:
    return JudgeResult(judge.id, judge.name, JudgeState.NOT_RUN, "not run", judge.signal)


def judge_variables(rig: Rig) -> dict[str, str]:
    """What a judge gets beyond the common environment."""
    variables = {
        "ST_ROOT": str(rig.catalog),
        "SPEC_DIR": str(rig.cell.folder),
        "LOGS_DIR": str(rig.catalog / "logs"),
        "RUNS_DIR": str(rig.catalog / ".runs"),
        "TMPDIR": str(rig.scratch.judging / "tmp"),
        "CELLRUN_EVIDENCE": str(rig.folder.path),
    }
    return variables | {name: str(code) for name, code in rig.outcome.step_exits.items()}


def judge_command(rig: Rig, script: str, owner: str, home: Path) -> Command:
    """A script as a judge runs it: in the judges' sandbox, from the cell's folder."""
    bare = rig.shell(script, owner, home, cwd=rig.cell.folder, given=judge_variables(rig))
    return replace(bare, argv=rig.judge_sandbox.wrap(rig.plan.isolation, bare.argv))


def judges_home(rig: Rig) -> Path:
    """A home that the team never touched, which shows the skills and plugins in the seats' own."""
    home = rig.environment.make_home(rig.scratch.judging / "home", "judge")
    for shown in _SHOWN_TO_JUDGES:
        for entry in sorted(rig.scratch.homes.glob(f"*/{shown}/*")):
            link = home / shown / entry.name
            if is_inside(entry.parent, rig.scratch.homes) and not link.is_symlink():
                link.parent.mkdir(parents=True, exist_ok=True)
                link.symlink_to(entry)
    return home


async def _gather_evidence(rig: Rig) -> Evidence | None:
    if not rig.cell.needs_evidence:
        return None

    from runner.run.judging import gathering

    return await gathering.gather_evidence(rig, functools.partial(_output_of, rig))


async def _output_of(rig: Rig, script: str, limit: float) -> tuple[int | None, bytes]:
    output = bytearray()
    command = judge_command(rig, script, judge_owner(""), rig.scratch.judging)
    code = await rig.reaper.run(command, limit, output.extend)
    return code, rig.redactor.data(bytes(output))


class _Context:
    def __init__(
        self,
        rig: Rig,
        team: Team | None,
        judge: Judge,
        evidence: Evidence | None,
        home: Path,
        output: Capture,
    ) -> None:
        self.judge = judge
        self._evidence = evidence
        self.scripted = rig.plan.mode_of(judge_owner(judge.id)) is not Mode.LIVE
        self.scores = rig.plan.options.scores
        self.cell = rig.cell
        self.catalog = rig.catalog
        self.folder = rig.folder
        self._rig = rig
        self._team = team
        self._owner = judge_owner(judge.id)
        self._home = home
        self._output = output

    @property
    def evidence(self) -> Evidence:
        assert self._evidence is not None
        return self._evidence

    def keep(self, suffix: str, text: str) -> Path:
        path = self.folder.judge_output / f"{self.judge.id}.{suffix}"
        write_atomic(path, self._rig.redactor.text(text))
        return path

    def say(self, text: str) -> None:
        self._output.feed(f"{text.rstrip()}\n".encode(errors="replace"))

    async def shell(self, command: str, output: Callable[[bytes], None] | None = None) -> int:
        sandboxed = judge_command(self._rig, command, self._owner, self._home)
        code = await self._rig.reaper.run(sandboxed, math.inf, output or self._output.feed)
        return KILLED if code is None else code

    async def ask(
        self, seat: str, question: str, is_answer: Callable[[Message], bool]
    ) -> Message | None:
        rig, team, requester = self._rig, self._team, self.cell.requester
        if team is None:
            return None
        asked = team.seats[seat]
        team.bus.scan()
        heard, asked_at = len(team.bus.deliveries), time.monotonic()
        if not team.bus.send(requester, seat, question, "judge"):
            return None
        while True:
            state = asked.state()
            team.bus.scan()
            for delivery in team.bus.deliveries[heard:]:
                message = delivery.message
                if delivery.to == requester and message.is_from(seat) and is_answer(message):
                    return message
            resting = state.is_model and not (state.in_a_turn or state.expecting)
            rested = time.monotonic() - max(asked_at, asked.changed_at)
            if not state.alive or (resting and rested >= settle_time(rig, asked, answered=False)):
                return None
            await team.changed.wait(0.5)
