"""The broker that launchers ask what an agent CLI's name means in this run."""

import itertools
import json
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import anyio
import anyio.to_thread

from runner.cell.model import ONE_SHOT
from runner.cell.owner import Owner, OwnerKind
from runner.cell.relaunch import SWAP_HINT, CannotCarryError, relaunch
from runner.evidence.events import Launched, Payer
from runner.evidence.verdict import Mode, Reason
from runner.harness.base import Harness, Launch, Setup, Site
from runner.harness.intent import Brief
from runner.harness.session import Session
from runner.harness.table import tier_warning
from runner.harness.trust import folders_to_trust
from runner.provider.base import Login, LoginKind, ProviderErrorKind
from runner.rehearsal.script import FAILURES
from runner.rehearsal.standin_session import JOURNAL, StandInSession
from runner.run.launch.accounts import Accounts
from runner.run.launch.briefs import Briefs
from runner.run.launch.logins import Logins
from runner.run.launch.servers import Servers
from runner.run.log import Faults, RunLog
from runner.run.plan import Plan, find_cli
from runner.util.aio.channel import Channel, Header
from runner.util.errors import UserError
from runner.util.files import write_atomic
from runner.util.python import own_command
from runner.world.environment import OWNER, PROXY_VARIABLES, Environment

_INVENTED_KEY = "sk-rehearsal-not-a-real-key-0000000000"


@dataclass(frozen=True)
class Caller:
    owner: Owner
    launch: Launch
    cwd: Path
    env: dict[str, str]
    is_seat: bool
    """It is what a seat's terminal shows, and not something that the seat runs."""


class LaunchBroker:
    def __init__(
        self,
        plan: Plan,
        environment: Environment,
        logins: Logins,
        accounts: Accounts,
        servers: Servers,
        served: Path,
        log: RunLog,
        faults: Faults,
    ) -> None:
        """`served` is where the scripted server notes its replies."""
        self.facts: dict[str, str] = {}
        self.on_seat_launch: Callable[[str, Launch, Session], Awaitable[None]] | None = None
        self._plan, self._environment, self._scratch = plan, environment, environment.scratch
        self._logins, self._accounts, self._servers = logins, accounts, servers
        self._served, self._log, self._faults = served, log, faults
        self._numbers = itertools.count(1)
        self._briefs = Briefs(self._scratch)

    def require_swaps(self) -> None:
        """Raises a `UserError` if a swap would lose some of what the built world gives a seat."""
        cell = self._plan.cell
        for seat in cell.seats:
            if (found := self._plan.scan.of_seat(seat.id)) and found.written:
                try:
                    self._briefs.require_carried(seat, found.written, found.launch)
                except CannotCarryError as error:
                    raise seat.place.error(
                        f"under the variant `{cell.variant}`, {error.message}", SWAP_HINT
                    ) from None

    async def answer(self, channel: Channel) -> None:
        if frame := await channel.receive():
            try:
                answer = await self._become(*self._varied(self._caller(frame[0])))
            except (UserError, KeyError, TypeError) as error:
                answer = {"error": str(error)}
            await channel.send(answer)

    def _caller(self, request: Header) -> Caller:
        harness = self._plan.cell.harnesses[request["harness"]]
        args = [str(each) for each in request["args"]]
        launch = harness.read_launch(args if request["tty"] else harness.without_terminal(args))
        env = dict(request["env"])
        owner = str(env.get(OWNER, "")).replace("/", "_").lstrip(".")[:160] or "unknown"
        shown = (owner, env.get("PTY_SESSION", ""))
        is_seat = (
            any((seat.id, seat.terminal) == shown for seat in self._plan.cell.seats)
            and bool(request["tty"])
            and not (launch.one_shot or launch.utility)
        )
        return Caller(Owner.parse(owner), launch, Path(request["cwd"]), env, is_seat)

    def _varied(self, caller: Caller) -> tuple[Caller, Brief]:
        cell, written = self._plan.cell, caller.launch
        seat = next(
            (it for it in cell.seats if caller.is_seat and it.id == caller.owner.name), None
        )
        try:
            launch = relaunch(written, cell.pins_for(caller.owner))
            if seat:
                self._briefs.require_empty_home(seat, written, launch)
            brief = self._briefs.brief(seat, written, launch, caller.cwd)
        except CannotCarryError as error:
            detail = f"{caller.owner} ran `{written.harness}`, and {error.message}"
            self._faults.abort(Reason.VARIANT, detail)
            raise
        return replace(caller, launch=launch), brief

    async def _become(self, caller: Caller, brief: Brief) -> Header:
        scratch, launch = self._scratch, caller.launch
        harness, mode = launch.cli, self._plan.mode_of(caller.owner)
        name = caller.owner.name if caller.is_seat else f"launch-{next(self._numbers)}"
        home = scratch.judging if caller.owner.kind is OwnerKind.JUDGE else scratch.homes
        # A launch from inside a seat gets a folder of its own, so as not to pass for the seat.
        config = home / ("" if caller.is_seat else ".launches") / name / harness.config_name
        if mode is Mode.STAND_IN or (mode is Mode.REAL_CLI and not harness.is_built_in):
            session = self._open(caller, StandInSession(config))
            argv, setup = self._stand_in(caller, config), Setup((), {}, {})
        else:
            cli, first_life = self._cli(harness, mode, caller), config not in self._accounts
            live = mode is Mode.LIVE
            login = await (
                self._login(harness, cli, caller) if live else self._script(caller, name)
            )
            session = self._open(caller, harness.new_session(config))
            meter = self._accounts.meter.url_for if harness.is_built_in else None
            site = Site(
                config,
                folders_to_trust(caller.cwd / (launch.folder or "."), scratch.root),
                login,
                self.facts.get(harness.name, ""),
                await meter(harness.name, session, self._servers) if session and meter else None,
                first_life=caller.is_seat and first_life,
                instructions=brief.instructions,
                hooks=harness.hook_table(brief),
                env=caller.env,
                program=cli,
            )
            argv, setup = [str(cli)], harness.setup(launch, site)
        if session and caller.is_seat and self.on_seat_launch:
            await self.on_seat_launch(caller.owner.name, launch, session)
        ours = PROXY_VARIABLES if self._plan.hermetic else ()
        added = {name: value for name, value in setup.env.items() if name not in ours}
        return {
            "argv": [*setup.wrapper, *argv, *setup.args],
            "env": _with_loopback_direct(caller.env | added),
            "config": str(config),
            "files": {str(path): content for path, content in setup.files.items()},
        }

    def _open(self, caller: Caller, fresh: Session) -> Session | None:
        """The session that follows a launch, if it calls a model."""
        launch, owner = caller.launch, caller.owner
        if launch.utility:
            return None
        fresh.resumable = owner.kind is OwnerKind.JUDGE
        fresh.delegated = not caller.is_seat and bool(self._plan.scan.of_seat(str(owner)))
        self._log.emit(Launched(str(owner), launch.harness, launch.model, launch.one_shot))
        if warning := tier_warning(launch):
            self._log.notice("dearer-tier", warning)
        return self._accounts.open(owner, launch, fresh)

    def _cli(self, harness: Harness, mode: Mode, caller: Caller) -> Path:
        if cli := self._plan.clis.get(harness.name) or find_cli(harness.name, mode):
            return cli
        if not caller.launch.utility:
            detail = f"{caller.owner} ran `{harness.name}`, which is missing"
            self._faults.abort(Reason.MISSING_CLI, detail)
        raise UserError("it is not installed")

    async def _login(self, harness: Harness, cli: Path, caller: Caller) -> Login:
        """A launch that the scan did not find is paid for only by a cell that is known to pay."""
        if login := self._logins.by_harness.get(harness):
            return login
        if caller.launch.utility:
            return Login(LoginKind.SCRIPTED, "nobody")
        try:
            if not self._plan.paid:
                raise UserError("no command or shell script of the cell shows a model launch")
            login = await anyio.to_thread.run_sync(self._logins.add, harness, cli)
        except UserError as error:
            self._faults.abort(Reason.LOGIN, f"{caller.owner} ran `{harness.name}`, but {error}")
            raise
        self._logins.refresh()
        self._log.emit(Payer(harness.label, login.kind, login.description))
        return login

    def _part(self, caller: Caller) -> dict[str, Any]:
        rehearsal, launch, owner = self._plan.rehearsal, caller.launch, str(caller.owner)
        assert rehearsal is not None
        terminal = owner if caller.is_seat else caller.env.get("PTY_SESSION", owner)
        player = ONE_SHOT if launch.one_shot else terminal
        part = rehearsal.part(self._scratch.rehearsal, player)
        return part | {"harness": launch.harness, "one_shot": launch.one_shot, "owner": owner}

    def _stand_in(self, caller: Caller, config: Path) -> list[str]:
        launch = caller.launch
        if launch.utility:
            return ["echo", f"{launch.cli.tested_version} (stand-in)"]
        wanted = ("prompt", "model", "json_output", "answer_file")
        part = self._part(caller) | {name: getattr(launch, name) for name in wanted}
        part["journal"] = str(config / JOURNAL)
        return own_command("runner.rehearsal.standin", json.dumps(part, ensure_ascii=False))

    async def _script(self, caller: Caller, name: str) -> Login:
        """Give the scripted server this launch's part, and point the CLI at it."""
        parts = self._scratch.root / "parts"
        parts.mkdir(exist_ok=True)
        part: dict[str, Any] = self._part(caller) | {"env": caller.env, "cwd": str(caller.cwd)}
        write_atomic(parts / f"{name}.json", json.dumps(part))
        port, _ = await self._servers.start(
            "runner.rehearsal.server", str(parts), str(self._served)
        )
        harness = caller.launch.cli
        url = f"http://127.0.0.1:{port}/{name}{harness.provider.api_path}"
        # Only a subscriber is told of a plan limit.
        failure = part["failure"] and FAILURES.get(part["failure"]["kind"])
        subscribes = part["plan_use"] or failure is ProviderErrorKind.QUOTA
        source = harness.subscription_variable if subscribes else "an invented key"
        return Login(LoginKind.SCRIPTED, source, _INVENTED_KEY, base_url=url)


def _with_loopback_direct(env: dict[str, str]) -> dict[str, str]:
    """Telemetry must not go through the operator's proxy, which could not deliver it either."""
    if env.keys().isdisjoint(PROXY_VARIABLES):
        return env
    known = env.get("no_proxy") or env.get("NO_PROXY")
    direct = known if known == "*" else ",".join(filter(None, (known, "127.0.0.1")))
    return env | dict.fromkeys(("NO_PROXY", "no_proxy"), direct)
