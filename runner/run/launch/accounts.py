"""Every model launch of a run: who made it, what it used, and what went wrong with it."""

import os
import time
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from runner.cell.owner import Owner
from runner.evidence.receipt import Notice, PlanUse, ProviderFailure
from runner.evidence.usage import Spender, Usage, add_up
from runner.evidence.verdict import Reason
from runner.harness.base import Harness, Launch
from runner.harness.session import Activity, Session
from runner.provider.base import SIDE, ModelCall
from runner.provider.prices import Prices
from runner.run.launch.meter import Meter
from runner.util.clock import iso_time
from runner.util.files import is_inside, read_regular
from runner.util.redaction import Redactor
from runner.util.text import dollars

_LARGEST_TRANSCRIPT = 512 << 20


@dataclass
class Account:
    """One private config folder. A seat keeps its own across restarts."""

    owner: Owner
    cli: Harness
    session: Session
    pinned: set[str] = field(default_factory=set)
    errors_seen: int = 0
    incidents_seen: int = 0

    def calls(self) -> list[ModelCall]:
        """A turn that left no trace in either source is one blank call."""
        if self.session.worked_unmetered():
            return [ModelCall(min(self.pinned, default="unknown"), time.time() // 3600 * 3600)]
        return self.session.calls()


class Accounts:
    def __init__(self, prices: Prices, redactor: Redactor, planned: Collection[str] = ()) -> None:
        """`planned` are the models that the cell is seen to pin."""
        self.errors: list[ProviderFailure] = []
        self.meter = Meter()
        self._planned = planned
        self._prices = prices
        self._redactor = redactor
        self._accounts: dict[Path, Account] = {}

    def __len__(self) -> int:
        return len(self._accounts)

    def __contains__(self, config: Path) -> bool:
        return config in self._accounts

    def sessions_of(self, owner: Owner) -> list[Session]:
        return [account.session for account in self._accounts.values() if account.owner == owner]

    def finished_turn_at(self, owner: Owner) -> float:
        return max((session.finished_turn_at for session in self.sessions_of(owner)), default=0.0)

    def start_up_hosts(self) -> Iterator[str]:
        """Those that a seat's CLI may be calling now, before its model has said anything."""
        for account in self._accounts.values():
            if account.session.lives and account.session.activity is Activity.STARTING:
                yield from account.cli.start_up_hosts

    def open(self, owner: Owner, launch: Launch, fresh: Session) -> Session:
        """The session that follows this launch: `fresh`, unless its folder has one already."""
        account = self._accounts.setdefault(fresh.config, Account(owner, launch.cli, fresh))
        account.cli = launch.cli
        account.pinned.update(filter(None, [launch.model]))
        return account.session

    def poll(self) -> list[tuple[Owner, ProviderFailure]]:
        """Read what the CLIs have written since, and give the new errors."""
        new = []
        self.meter.drain()
        for account in self._accounts.values():
            account.session.poll()
            provider = account.cli.provider.name
            for error in account.session.errors[account.errors_seen :]:
                text = self._redactor.text(error.message)
                resets_at = error.resets_at and iso_time(error.resets_at)
                failure = ProviderFailure(
                    str(account.owner), provider, Reason(error.kind), text, resets_at or None
                )
                new.append((account.owner, failure))
            account.errors_seen = len(account.session.errors)
        self.errors += (failure for _, failure in new)
        return new

    def new_incidents(self) -> Iterator[tuple[Session, Notice]]:
        for account in self._accounts.values():
            owner, session = str(account.owner), account.session
            new = session.incidents[account.incidents_seen :]
            account.incidents_seen += len(new)
            yield from ((session, Notice(it.kind, f"{owner}: {it.text}", owner)) for it in new)

    def new_delays(self) -> list[tuple[float, float]]:
        found = sorted(it for account in self._accounts.values() for it in account.session.delays)
        for account in self._accounts.values():
            account.session.delays.clear()
        return found

    def close(self) -> None:
        """Once every CLI has gone. Then `poll`: they write their last rows as they exit."""
        for account in self._accounts.values():
            account.session.has_ended = True

    def progress(self) -> list[tuple[int, int, bool]]:
        """It changes whenever `usage` may have."""
        sessions = (account.session for account in self._accounts.values())
        return [
            (len(it.metered), hash(tuple(it.recorded())), it.worked_unmetered()) for it in sessions
        ]

    def usage(self) -> Usage:
        spenders: dict[tuple[str, str], Spender] = {}
        for account in self._accounts.values():
            key, session = (str(account.owner), account.cli.name), account.session
            provider = account.cli.provider if session.is_real else None
            before = spenders.get(key, Spender(*key, None, ()))
            calls = [*before.calls, *account.calls()]
            spenders[key] = Spender(*key, session.version or before.cli_version, calls, provider)
        return add_up([spenders[key] for key in sorted(spenders)], self._prices, self._planned)

    def plan_use(self) -> tuple[PlanUse, ...]:
        """Use only grows until a window resets, so the latest and highest report stands."""
        seen = [
            (
                account.cli.provider.name,
                it.minutes,
                it.resets_at or 0,
                it.used_percent,
            )
            for account in self._accounts.values()
            for it in account.session.plan_windows.values()
        ]
        return tuple(
            {
                (provider, minutes): PlanUse(provider, minutes, used, iso_time(at) if at else None)
                for provider, minutes, at, used in sorted(seen)
            }.values()
        )

    def usage_notices(self, usage: Usage) -> Iterator[Notice]:
        for account in self._accounts.values():
            if account.session.is_real and (text := account.session.disagreement()):
                yield Notice("usage-disagrees", f"{account.owner}: {text}", str(account.owner))
        declared = {it.cli.name for it in self._accounts.values() if not it.cli.is_built_in}
        for seat in (seat for seat in usage.seats if seat.unmetered_calls):
            why = "the provider reported no usage for a reply"
            why = f"`{seat.harness}` is a declared CLI" if seat.harness in declared else why
            yield Notice("unmetered", f"{seat.owner}: {why}, so the cost is unknown", seat.owner)
        if usage.estimated_usd:
            models = ", ".join(usage.unpriced_models)
            text = (
                f"{dollars(usage.estimated_usd)} of the cost is an estimate: no price for {models}"
            )
            yield Notice("estimated-cost", text)

    def model_drift(self) -> Iterator[Notice]:
        """An alias such as `sonnet`, or a name without its date, matches what it stands for."""
        for account in self._accounts.values():
            pinned = sorted(map(account.cli.served_name, account.pinned))
            calls = account.session.recorded()
            for model in sorted({call.model for call in calls if call.thread != SIDE}):
                if pinned and not any(name in model for name in pinned):
                    text = f"{account.owner} is pinned to {', '.join(pinned)}, and also ran {model}"
                    yield Notice("model-drift", text, str(account.owner))

    def copy_transcripts(self, target: Path, scratch: Path) -> None:
        """To `<owner>/<number>-<harness>/`, each at its path inside the CLI's own folder."""
        for number, account in enumerate(self._accounts.values(), 1):
            owner = str(account.owner).replace(":", "-")
            folder = target / owner / f"{number:03d}-{account.cli.name}"
            for path in account.session.transcripts():
                if os.path.isfile(path) and not path.is_symlink() and is_inside(path, scratch):
                    copy = folder / path.relative_to(account.session.config)
                    copy.parent.mkdir(parents=True, exist_ok=True)
                    copy.write_bytes(self._redactor.data(read_regular(path, _LARGEST_TRANSCRIPT)))
