"""Every model launch of a run: who made it, what it used, and what went wrong with it."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from runner.evidence.receipt import Notice, ProviderFailure
from runner.evidence.usage import Spender, Usage, add_up
from runner.evidence.verdict import Reason
from runner.harness.base import Launch
from runner.harness.session import ModelCall, Session
from runner.harness.table import HARNESSES
from runner.provider.prices import Prices
from runner.run.plan import Plan
from runner.util.clock import iso_time
from runner.util.files import is_inside, read_regular
from runner.util.redaction import Redactor

_LARGEST_TRANSCRIPT = 512 << 20


@dataclass
class Account:
    """One private config folder. A seat keeps its own across restarts."""

    owner: str
    harness: str
    session: Session
    pinned: set[str] = field(default_factory=set)
    errors_seen: int = 0


class Accounts:
    def __init__(self, plan: Plan) -> None:
        self.prices = Prices(plan.policy.prices)
        self._accounts: dict[Path, Account] = {}

    def __len__(self) -> int:
        return len(self._accounts)

    def open(self, owner: str, launch: Launch, fresh: Session) -> Session:
        """The session that follows this launch: `fresh`, unless its folder has one already."""
        account = self._accounts.setdefault(fresh.config, Account(owner, launch.harness, fresh))
        account.pinned.update(filter(None, [launch.model]))
        return account.session

    def poll(self) -> None:
        for account in self._accounts.values():
            account.session.poll()

    def new_errors(self) -> Iterator[ProviderFailure]:
        for account in self._accounts.values():
            errors = account.session.errors[account.errors_seen :]
            account.errors_seen += len(errors)
            for error in errors:
                provider = HARNESSES[account.harness].provider
                resets_at = iso_time(error.resets_at) if error.resets_at else None
                reason = Reason(error.kind)
                yield ProviderFailure(account.owner, provider, reason, error.message, resets_at)

    def call_count(self) -> int:
        return sum(len(account.session.calls()) for account in self._accounts.values())

    def usage(self) -> Usage:
        calls: dict[tuple[str, str], list[ModelCall]] = {}
        versions: dict[tuple[str, str], str | None] = {}
        for account in self._accounts.values():
            key = (account.owner, account.harness)
            calls.setdefault(key, []).extend(account.session.calls())
            versions[key] = account.session.version or versions.get(key)
        return add_up(
            (Spender(*key, versions[key], calls[key]) for key in sorted(calls)), self.prices
        )

    def model_drift(self) -> Iterator[Notice]:
        """An alias such as `sonnet`, or a name without its date, matches what it stands for."""
        for account in self._accounts.values():
            pinned = sorted(name.partition("[")[0] for name in account.pinned)
            for model in sorted({call.model for call in account.session.calls()}):
                if pinned and not any(name in model for name in pinned):
                    text = f"{account.owner} is pinned to {', '.join(pinned)}, and also ran {model}"
                    yield Notice("model-drift", text, account.owner)

    def copy_transcripts(self, target: Path, redactor: Redactor, scratch: Path) -> None:
        """To `<owner>/<number>-<harness>/`, each at its path inside the CLI's own folder."""
        for number, account in enumerate(self._accounts.values(), 1):
            folder = target / account.owner.replace(":", "-") / f"{number:03d}-{account.harness}"
            for path in account.session.transcripts():
                if path.is_file() and not path.is_symlink() and is_inside(path, scratch):
                    copy = folder / path.relative_to(account.session.config)
                    copy.parent.mkdir(parents=True, exist_ok=True)
                    copy.write_bytes(redactor.data(read_regular(path, _LARGEST_TRANSCRIPT)))
