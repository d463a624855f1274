"""Every model launch of a run: who made it, what it used, and what went wrong with it."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from runner.cell.owner import Owner
from runner.evidence.receipt import Notice, ProviderFailure
from runner.evidence.usage import Spender, Usage, add_up
from runner.evidence.verdict import Reason
from runner.harness.base import Launch
from runner.harness.session import Session
from runner.harness.table import HARNESSES
from runner.provider.base import ModelCall
from runner.provider.prices import Prices
from runner.util.clock import iso_time
from runner.util.files import is_inside, read_regular
from runner.util.redaction import Redactor

_LARGEST_TRANSCRIPT = 512 << 20


@dataclass
class Account:
    """One private config folder. A seat keeps its own across restarts."""

    owner: Owner
    harness: str
    session: Session
    pinned: set[str] = field(default_factory=set)
    errors_seen: int = 0


class Accounts:
    def __init__(self, prices: Prices, redactor: Redactor) -> None:
        self.errors: list[ProviderFailure] = []
        self._prices = prices
        self._redactor = redactor
        self._accounts: dict[Path, Account] = {}

    def __len__(self) -> int:
        return len(self._accounts)

    def open(self, owner: Owner, launch: Launch, fresh: Session) -> Session:
        """The session that follows this launch: `fresh`, unless its folder has one already."""
        account = self._accounts.setdefault(fresh.config, Account(owner, launch.harness, fresh))
        account.pinned.update(filter(None, [launch.model]))
        return account.session

    def poll(self) -> list[tuple[Owner, ProviderFailure]]:
        """Read what the CLIs have written since, and give the new errors."""
        new = []
        for account in self._accounts.values():
            account.session.poll()
            provider = HARNESSES[account.harness].provider.name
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

    def call_count(self) -> int:
        return sum(len(account.session.calls()) for account in self._accounts.values())

    def usage(self) -> Usage:
        calls: dict[tuple[str, str], list[ModelCall]] = {}
        versions: dict[tuple[str, str], str | None] = {}
        for account in self._accounts.values():
            key = (str(account.owner), account.harness)
            calls.setdefault(key, []).extend(account.session.calls())
            versions[key] = account.session.version or versions.get(key)
        spenders = [Spender(*key, versions[key], calls[key]) for key in sorted(calls)]
        return add_up(spenders, self._prices)

    def model_drift(self) -> Iterator[Notice]:
        """An alias such as `sonnet`, or a name without its date, matches what it stands for."""
        for account in self._accounts.values():
            pinned = sorted(map(HARNESSES[account.harness].served_name, account.pinned))
            for model in sorted({call.model for call in account.session.calls()}):
                if pinned and not any(name in model for name in pinned):
                    text = f"{account.owner} is pinned to {', '.join(pinned)}, and also ran {model}"
                    yield Notice("model-drift", text, str(account.owner))

    def copy_transcripts(self, target: Path, scratch: Path) -> None:
        """To `<owner>/<number>-<harness>/`, each at its path inside the CLI's own folder."""
        for number, account in enumerate(self._accounts.values(), 1):
            owner = str(account.owner).replace(":", "-")
            folder = target / owner / f"{number:03d}-{account.harness}"
            for path in account.session.transcripts():
                if path.is_file() and not path.is_symlink() and is_inside(path, scratch):
                    copy = folder / path.relative_to(account.session.config)
                    copy.parent.mkdir(parents=True, exist_ok=True)
                    copy.write_bytes(self._redactor.data(read_regular(path, _LARGEST_TRANSCRIPT)))
