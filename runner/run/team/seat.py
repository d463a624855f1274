"""One seat over all its lives: its state, and typing notices into it."""

import time
from collections import Counter
from collections.abc import Callable
from typing import NoReturn

import anyio

from runner.bus.box import Box
from runner.cell import model
from runner.ding.queue import DingQueue, UnconfirmedError, mark_of
from runner.evidence.events import Dinged, SeatChanged
from runner.evidence.receipt import RESET_BANNER, SeatReport
from runner.evidence.verdict import Reason
from runner.harness.base import Launch
from runner.harness.session import Activity, Session
from runner.run.clock import RunClock
from runner.run.log import Faults, RunLog
from runner.run.team.ending import SeatState
from runner.run.team.recovery import Recovery
from runner.terminal.keys import RETURN, pasted
from runner.terminal.link import Exited, HostError, HostLink
from runner.util.aio.cue import Cue

_LOST_AFTER = 5.0
"""An idle CLI that has not acknowledged a notice by then never got it."""
_STUCK_AFTER = 10.0
_MOST_REPEATS = 3
_SILENT_AFTER = 5.0
_OFFLINE_AFTER = 30.0
_OFFLINE_AFTER_IF_LIVE = 120.0
_OFFLINE_LOOKAHEAD = 3.0
"""Enough to keep the deadline away until the next look at the screen."""
_PAUSE_BEFORE_RETURN = 0.5
_LOOK_AT_SCREEN_EVERY = 1.0


class RunningSeat:
    def __init__(
        self,
        spec: model.Seat,
        launch: Launch | None,
        box: Box,
        link: HostLink,
        log: RunLog,
        faults: Faults,
        changed: Callable[[], None],
        still_matters: Callable[[str], bool],
        clock: RunClock,
        *,
        live: bool,
    ) -> None:
        self.spec = spec
        self.id = spec.id
        self.terminal = spec.terminal or ""
        self.launch = launch
        self.session: Session | None = None
        """None until this life has launched a CLI, and always for a script."""
        self.ding = DingQueue(box, self) if spec.ding else None
        self.recovery = Recovery(self, link, clock, lambda: still_matters(spec.id), live=live)
        self.alive = False
        self.returning = False
        """It is being respawned or restarted."""
        self.booted = not spec.terminal
        self.starts = 0
        self.started_at = 0.0
        self.typed_into = False
        self.changed_at = time.monotonic()
        self._link, self._log, self._faults = link, log, faults
        self._notify_team, self._still_matters = changed, still_matters
        self._sessions: set[Session] = set()
        self._look = Cue()
        self._progress = Cue()
        self._reported: str | None = None
        self._screen_due = 0.0
        self._screen_is_new = False
        self._stirred_at = 0.0
        self._dialog: str | None = None
        self._clock, self._offline_limit = clock, _OFFLINE_AFTER_IF_LIVE if live else _OFFLINE_AFTER
        self._unconfirmed: Counter[str] = Counter()

    @property
    def activity(self) -> Activity:
        if self.session:
            return self.session.activity
        return Activity.STARTING if self.launch else Activity.BUSY

    @property
    def is_working(self) -> bool:
        return self.session is not None and self.session.activity is Activity.BUSY

    @property
    def is_mid_turn(self) -> bool:
        """A background command does not count, and a turn that is to be resumed does."""
        session = self.session
        at_work = (
            session and session.activity is not Activity.STARTING and not session.is_at_prompt()
        )
        return bool(at_work) or self.recovery.is_pending()

    def state(self) -> SeatState:
        resting = (
            self.session is not None
            and self.session.activity is Activity.IDLE
            and time.monotonic() - self.session.since >= self.session.debounce
        )
        has_mail = self.alive and self.ding is not None and self.ding.is_pending()
        return SeatState(
            is_model=self.launch is not None,
            alive=self.alive,
            in_a_turn=self.alive and self.launch is not None and not resting,
            expecting=self.returning or has_mail or self.recovery.is_pending(),
        )

    def report(self) -> SeatReport:
        launch = self.launch
        return SeatReport(
            id=self.id,
            harness=launch.harness if launch else None,
            model=launch.model if launch else None,
            effort=launch.effort if launch else None,
            starts=self.starts,
            booted=self.booted,
            dings=self.ding.delivered if self.ding else 0,
            typed_into=self.typed_into,
            turns=sum(each.turns for each in self._sessions) if launch else None,
        )

    def on_start(self) -> None:
        self.alive, self.returning, self.started_at = True, False, time.monotonic()
        self.starts += 1
        if self.ding:
            self.ding.start_over()
        self._refresh()

    def on_launch(self, launch: Launch, session: Session) -> None:
        session.launched(has_prompt=launch.prompt is not None, may_ask_approval=launch.own_sandbox)
        self.launch, self.session = launch, session
        self._sessions.add(session)
        if self.ding:
            self.ding.start_over()
        self._refresh()
        self._look.give()

    def on_output(self, data: bytes) -> None:
        if self.session:
            self.session.feed(data)
            self._screen_is_new, self._stirred_at = True, time.monotonic()
            self._look.give()

    def on_exit(self, news: Exited) -> None:
        if self.session:
            self.session.exited(news.code)
            self.session.poll()
        self.alive, self.returning, self.session = False, news.restarting, None
        self._refresh()

    def on_recovered(self) -> None:
        self.changed_at = time.monotonic()
        self.recovery.cue.give()
        if self.ding:
            self.ding.cue.give()
        self._notify_team()

    async def follow(self) -> NoReturn:
        """A CLI draws whenever its state changes, so output is the cue to read its files."""
        while True:
            await self._look.wait(self._patience())
            if session := self.session:
                if session.screen_tells_all:
                    session.see(await self._link.screen(self.terminal))
                session.poll()
                self._refresh()
                await self._check_on(session)
                await anyio.sleep(session.debounce / 10 or 0.002)

    def _patience(self) -> float | None:
        """How long to go without output before looking anyway: files can trail the screen."""
        if self.session is None:
            return None
        settled = self.activity in (Activity.IDLE, Activity.BUSY)
        return 2.0 if settled and time.monotonic() - self._stirred_at > 2 else 0.2

    def accepts_notice(self) -> bool:
        ready = self.session.accepts_input() if self.session else not self.launch
        return self.alive and ready and not self.recovery.is_pending()

    async def type_notice(self, notice: str) -> bool:
        session = self.session
        try:
            heard = await (
                self.type_into_cli(session, notice) if session else self._type_into_script(notice)
            )
        except HostError:
            heard = False
            await anyio.sleep(0.2)
        self._log.emit(Dinged(self.id, bool(heard), notice))
        self.changed_at = time.monotonic()
        self._notify_team()
        self._unconfirmed[notice] += heard is None
        if self._unconfirmed[notice] >= _MOST_REPEATS:
            del self._unconfirmed[notice]
            text = f"{self.id} confirmed none of {_MOST_REPEATS} tries of this notice: {notice}"
            self._log.notice("ding-unconfirmed", text, self.id)
            raise UnconfirmedError
        return bool(heard)

    async def _type_into_script(self, notice: str) -> bool:
        """A script may take one notice for each read, and cannot acknowledge it."""
        await self._link.type(self.terminal, pasted(notice))
        await anyio.sleep(_PAUSE_BEFORE_RETURN)
        if self.launch is None:
            await self._link.type(self.terminal, RETURN)
        return self.launch is None

    async def type_into_cli(self, session: Session, notice: str) -> bool | None:
        """Whether the CLI confirmed it. None if it was typed, and may or may not have been read."""
        session.poll()
        if not session.accepts_input():
            return False
        known, life = len(session.prompts), self.starts
        if session.pause_before_return:
            await self._paste_and_see_it_drawn(notice)
            await anyio.sleep(session.pause_before_return)
            await self._link.type(self.terminal, RETURN)
        else:
            await self._link.type(self.terminal, pasted(notice) + RETURN)
        session.entered(notice)
        unanswered_since, returns = time.monotonic(), 1
        self._look.give()
        while self.session is session and self.starts == life:
            if any(mark_of(notice) in prompt for prompt in session.prompts[known:]):
                return True
            if not session.is_at_prompt():
                unanswered_since = time.monotonic()
            elif time.monotonic() - unanswered_since > _LOST_AFTER:
                if not session.pause_before_return or returns == _MOST_REPEATS:
                    return None
                # It may have taken Return as a line break. Pasting again would double the notice.
                await self._link.type(self.terminal, RETURN)
                unanswered_since, returns = time.monotonic(), returns + 1
            await self._progress.wait(0.5)
        return False

    async def _paste_and_see_it_drawn(self, notice: str) -> None:
        """The CLI times the pause from when it reads the paste, which is late under load."""
        pasted_at = time.monotonic()
        await self._link.type(self.terminal, pasted(notice))
        with anyio.move_on_after(_LOST_AFTER):
            while self._stirred_at < pasted_at:
                await self._progress.wait(0.05)

    def _refresh(self) -> None:
        self._progress.give()
        self.recovery.cue.give()
        state = "exited" if not self.alive else self.activity if self.launch else "running"
        if state == self._reported:
            return
        self._reported, self.changed_at = state, time.monotonic()
        self.booted |= self.alive and self.activity is not Activity.STARTING
        self._log.emit(SeatChanged(self.id, state))
        if self.ding:
            self.ding.cue.give()
        self._notify_team()

    async def _check_on(self, session: Session) -> None:
        """Notice what only the screen or the clock can tell."""
        faults, now = self._faults, time.monotonic()
        stuck = session.activity is Activity.BLOCKED and now - session.since > _STUCK_AFTER
        if stuck and self._still_matters(self.id):
            asks_leave = "permission" in session.blocked_on
            reason = Reason.PERMISSION_PROMPT if asks_leave else Reason.DIALOG
            faults.abort(reason, f"{self.id} is stuck: {session.blocked_on or 'a dialog'}", self.id)
        starting = session.activity is Activity.STARTING and now - session.since > 2
        silent = session.activity is Activity.BUSY and now - session.last_row_at > _SILENT_AFTER
        telling = session.screen_tells_more and (silent or self._screen_is_new)
        if now < self._screen_due or not (starting or telling):
            return
        self._screen_due, self._screen_is_new = now + _LOOK_AT_SCREEN_EVERY, False
        screen = await self._link.screen(self.terminal)
        self.note_banner(screen)
        seen_before, self._dialog = self._dialog, session.dialog(screen) if starting else None
        if self._dialog and self._dialog == seen_before:
            faults.abort(Reason.DIALOG, f'{self.id} stopped at a dialog: "{self._dialog}"', self.id)
        if silent and session.offline(screen) and self._still_matters(self.id):
            silence = now - session.last_row_at
            self._clock.give_back(time.time() - silence, time.time() + _OFFLINE_LOOKAHEAD)
            if silence > self._offline_limit or self._clock.is_out_of_patience:
                faults.abort(Reason.OUTAGE, f"{self.id} cannot reach its provider", self.id)

    def note_banner(self, screen: str) -> None:
        if self.launch and (banner := self.launch.cli.reset_banner(screen)):
            self._log.notice(RESET_BANNER, banner, self.id)
