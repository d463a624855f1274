"""Which of a cell's runs a night still owes, and why."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from runner import __version__
from runner.cell.digests import Digests
from runner.evidence.receipt import Receipt
from runner.evidence.verdict import Mode, Verdict
from runner.schedule.journal import Attempt

_JUDGES_CHANGED = "its judges changed"


@dataclass(frozen=True)
class Wanted:
    """What an earlier result must have in common with tonight's run, to stand for it."""

    digests: Digests
    mode: Mode
    task_variant: str | None
    variant_digest: str | None
    environment: Mapping[str, str]

    def differences(self, receipt: Receipt) -> Iterator[str]:
        if receipt.digests.world != self.digests.world:
            yield "its world changed"
        if receipt.digests.judges != self.digests.judges:
            yield _JUDGES_CHANGED
        if receipt.runner_version != __version__:
            yield f"it was run by cellrun {receipt.runner_version}"
        if receipt.mode is not self.mode:
            yield f"its mode was {receipt.mode}"
        if receipt.task_variant != self.task_variant:
            yield "it had another task"
        if receipt.variant_digest != self.variant_digest:
            yield "its variant changed"
        # Release 0.1.0 did not record these values, and its results still stand.
        then = self.environment if receipt.environment is None else receipt.environment
        for name in sorted({name for name, _ in then.items() ^ self.environment.items()}):
            yield f"${name} was {then.get(name, 'unset') or 'empty'}"

    def result_of(self, attempt: Attempt) -> Receipt | None:
        """The run's own verdict comes first, so regrading is no second try at a flaky judge."""
        both = filter(None, (attempt.receipt, attempt.regrade))
        alike = [receipt for receipt in both if not any(self.differences(receipt))]
        return min(alike, key=lambda receipt: receipt.verdict is Verdict.INVALID, default=None)


@dataclass(frozen=True)
class Standing:
    kept: Mapping[int, Receipt]
    """By trial: the results that stand."""
    due: tuple[int, ...]
    """The trials to run."""
    why: str


def standing(
    attempts: Sequence[Attempt],
    wanted: Wanted,
    trials: int,
    retry_failed: bool,
    address: Callable[[str], str] = str,
) -> Standing:
    """`attempts` are one arm's of one cell, in order. `address` names a run for `regrade`."""
    results = {
        attempt.trial: result
        for attempt in attempts
        if attempt.trial <= trials
        and (result := wanted.result_of(attempt))
        and result.verdict is not Verdict.INVALID
    }
    retried = Verdict.FAIL if retry_failed else None
    kept = {trial: result for trial, result in results.items() if result.verdict is not retried}
    due = tuple(trial for trial in range(1, trials + 1) if trial not in kept)
    if not due:
        return Standing(kept, due, _why_done(list(kept.values())))
    if due[0] in results:
        return Standing(kept, due, "it failed, and --retry-failed was given")
    last = next((each for each in reversed(attempts) if each.trial == due[0]), None)
    so_far = f"{len(kept)} of {trials} trials are done; " if kept else ""
    return Standing(kept, due, so_far + _why_due(last, wanted, address))


def _why_done(results: list[Receipt]) -> str:
    if len(results) > 1:
        passed = sum(result.verdict is Verdict.PASS for result in results)
        return f"{passed} of {len(results)} trials passed, and nothing has changed"
    return f"{results[0].verdict} in {results[0].run_id}, and nothing has changed"


def _why_due(last: Attempt | None, wanted: Wanted, address: Callable[[str], str]) -> str:
    if last is None:
        return "no result yet"
    if last.receipt is None:
        return "its last run did not finish"
    if last.receipt.verdict is Verdict.INVALID:
        return f"its last run was INVALID ({last.receipt.reason})"
    differences = list(wanted.differences(last.receipt))
    if differences == [_JUDGES_CHANGED]:
        return f"only its judges changed, and `cellrun regrade {address(last.run_id)}` is free"
    return ", and ".join(differences)
