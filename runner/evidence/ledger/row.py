"""One row of the ledger. docs/reference/results.md describes each column."""

import functools
import json
import operator
import re
from collections.abc import Hashable, Iterable, Mapping, Sequence
from datetime import datetime
from sys import intern
from typing import Annotated, Any, cast

import msgspec
from msgspec.structs import force_setattr

from runner.cell.digests import Digests
from runner.cell.variant import BASE
from runner.evidence.ledger.tokens import Amount, StoredTokens, token_fields
from runner.evidence.receipt import Receipt
from runner.evidence.verdict import Cleanup, Hermetic, JudgeState, Mode, Reason, Verdict
from runner.harness.table import HARNESSES, harness_label
from runner.provider.base import TokenCount
from runner.sandbox.confine import Isolation
from runner.util import codec
from runner.util.clock import iso_time
from runner.util.errors import UserError, refuse_newer

SCHEMA = 1
COLUMNS = (
    *("run_id", "cell", "completed_at_utc", "source_commit", "st2_commit", "harness", "model"),
    *("effort", "duration_seconds", "result", "score", "usage_json", "cleanup", "receipt"),
)
NOTHING = "-"

_TIME_WITH_ZONE = r"[12][0-9]{3}-[0-9]{2}-[0-9]{2}[T ][0-9:.]{8,18}(Z|[+-][0-9]{2}:?[0-9]{2})"
_FORMS = {
    "completed_at_utc": (_TIME_WITH_ZONE, "2026-07-28T13:27:18Z"),
    "source_commit": (r"[0-9a-f]{7,64}|-", "a commit hash"),
    "duration_seconds": (r"[0-9]{1,9}(\.[0-9]+)?([eE][+-]?0?[0-9])?", "145"),
    "result": ("|".join(Verdict), "PASS, FAIL or INVALID"),
    "score": (r"[0-9]+/[0-9]+", "5/6"),
    "cleanup": (r"[a-z][a-z0-9_-]*", "green"),
}
_ALL_FORMS = "\t".join(f"(?:{form})" for form, _ in _FORMS.values())
_VERDICTS = {verdict.value: verdict for verdict in Verdict}
_Count = Annotated[int, msgspec.Meta(ge=0, lt=10**15)]


class Conditions(msgspec.Struct, frozen=True, gc=False):
    """The `cellrun` object of `usage_json`."""

    schema: Annotated[int, msgspec.Meta(le=SCHEMA)]
    digests: Digests
    task_variant: str | None
    isolation: Isolation
    mode: Mode = Mode.LIVE
    reason: Reason | None = None
    failed_judges: tuple[str, ...] = ()
    hermetic: Hermetic | None = None
    passed_judges: tuple[str, ...] | None = None
    """The gating ones. None in a row of release 0.1.0."""
    variant: str = BASE
    variant_digest: str | None = None
    environment: Mapping[str, str] | None = None
    night: str | None = None
    trial: _Count | None = None
    sequential_test: bool = False
    messages: _Count | None = None
    turns: _Count | None = None
    cli_versions: tuple[str, ...] = ()
    """Such as `claude 2.1.358`."""


class _UsageJson(StoredTokens, frozen=True, gc=False):
    declared_seats: Amount | None = None
    api_equivalent_usd: Amount | None = None
    cellrun: Conditions | None = None


class Row(msgspec.Struct, frozen=True, gc=False):
    run_id: str
    cell: str
    completed_at: str
    source_commit: str
    runner: str
    harness: str
    model: str
    effort: str
    seconds: float
    verdict: Verdict
    score: str
    cleanup: str
    receipt: str
    """A path from the corpus's root."""
    model_seats: int
    usd: float | None
    """None if a model was unpriced."""
    conditions: Conditions | None
    """None in a row that st2 wrote."""
    stored_tokens: StoredTokens = StoredTokens()

    @property
    def tokens(self) -> Mapping[str, TokenCount]:
        """By harness."""
        return self.stored_tokens.by_harness(self.harness)

    @property
    def failed_judges(self) -> tuple[str, ...]:
        return self.conditions.failed_judges if self.conditions else ()

    @property
    def variant(self) -> str:
        return self.conditions.variant if self.conditions else BASE

    @property
    def night(self) -> str | None:
        return self.conditions.night if self.conditions else None

    @property
    def environment(self) -> Mapping[str, str] | None:
        """What the cell took from the operator's variables. None if the row does not say."""
        return self.conditions.environment if self.conditions else None

    @property
    def is_as_written(self) -> bool:
        """Whether it ran the cell itself, with no variant and with its own task."""
        known = self.conditions
        return known is None or (known.variant == BASE and not known.task_variant)

    @property
    def is_accepted(self) -> bool:
        """A PASS of the cell as it is written that left nothing running."""
        return self.verdict is Verdict.PASS and self.cleanup == Cleanup.GREEN and self.is_as_written

    def is_stale(self, today: Digests) -> bool | None:
        """Whether the cell has changed since. None if the row has no digests to say."""
        return not today.judge_alike(self.conditions.digests) if self.conditions else None


def joined(words: Iterable[str | None]) -> str:
    """Models or efforts as one field, which a spreadsheet cannot take for a formula."""
    return "+".join(sorted({word.lstrip("=+-@ ") for word in words if word} - {""})) or NOTHING


def receipt_path(run_id: str) -> str:
    return f"evidence/receipts/{run_id}.json"


def failed_judges(receipt: Receipt) -> tuple[str, ...]:
    ran = (judge for judge in receipt.gating if judge.state is not JudgeState.NOT_RUN)
    return tuple(judge.name for judge in ran if not judge.passed)


def fields_of(receipt: Receipt) -> dict[str, str]:
    """A receipt's row, by column. It depends on nothing else, so a lost row can be made again."""
    seats = [seat for seat in receipt.seats if seat.harness]
    pinned = {seat.id for seat in seats if seat.model}
    spenders = receipt.usage.seats
    harnesses = {*(seat.harness or "" for seat in seats), *(each.harness for each in spenders)}
    answered = [model for each in spenders if each.owner not in pinned for model in each.models]
    turns = [seat.turns for seat in seats if seat.turns is not None]
    conditions = Conditions(
        schema=SCHEMA,
        digests=receipt.digests,
        task_variant=receipt.task_variant,
        isolation=receipt.isolation,
        hermetic=receipt.hermetic,
        mode=receipt.mode,
        reason=receipt.reason,
        failed_judges=failed_judges(receipt),
        passed_judges=tuple(judge.name for judge in receipt.gating if judge.passed),
        variant=receipt.variant,
        variant_digest=receipt.variant_digest,
        environment=receipt.environment,
        night=receipt.night,
        trial=receipt.trial,
        sequential_test=receipt.sequential_test,
        messages=receipt.messages,
        turns=sum(turns) if turns else None,
        cli_versions=tuple(
            sorted({f"{it.harness} {it.cli_version}" for it in spenders if it.cli_version})
        ),
    )
    usage = {
        "declared_seats": len({seat.id for seat in seats} | {each.owner for each in spenders}),
        **token_fields(sorted(harnesses), spenders),
        "api_equivalent_usd": receipt.usage.api_equivalent_usd,
        "cellrun": codec.encode(msgspec.structs.asdict(conditions)),
    }
    commit = f"+{receipt.runner_commit}" if receipt.runner_commit else ""
    return {
        "run_id": receipt.run_id,
        "cell": receipt.cell,
        "completed_at_utc": receipt.completed_at,
        "source_commit": receipt.source_commit or NOTHING,
        "st2_commit": f"cellrun-{receipt.runner_version}{commit}",
        "harness": harness_label(harnesses),
        "model": joined([*(seat.model for seat in seats), *answered]),
        "effort": joined(seat.effort for seat in seats),
        "duration_seconds": str(max(0, round(receipt.duration_seconds))),
        "result": receipt.verdict,
        "score": f"{sum(judge.passed for judge in receipt.gating)}/{len(receipt.gating)}",
        "usage_json": json.dumps(usage, separators=(",", ":")),
        "cleanup": receipt.cleanup,
        "receipt": receipt_path(receipt.run_id),
    }


def row_of(receipt: Receipt) -> Row:
    fields = fields_of(receipt)
    return _row([str(fields[name]) for name in COLUMNS], receipt.completed_at)


def parse_row(fields: Sequence[str]) -> Row:
    """`fields` are in the order of `COLUMNS`. Raises a `UserError` that does not say where."""
    _, _, when, commit, _, _, _, _, seconds, result, score, _, cleanup, _ = fields
    if not _all_forms().fullmatch(f"{when}\t{commit}\t{seconds}\t{result}\t{score}\t{cleanup}"):
        raise _wrong_form(dict(zip(COLUMNS, fields, strict=True)))
    try:
        moment = datetime.fromisoformat(when)
    except ValueError as error:
        raise UserError(f"`completed_at_utc` is not a time: {error}") from None
    is_as_we_write = when[10::3] == "T::Z"
    try:
        return _row(fields, when if is_as_we_write else iso_time(moment.timestamp()))
    except (ValueError, UserError, RecursionError) as error:
        raise UserError(f"`usage_json` cannot be read: {error}") from None


def _row(fields: Sequence[str], completed_at: str) -> Row:
    run_id, cell, _, commit, runner, harness, model, effort = fields[:8]
    seconds, result, score, usage_json, cleanup, receipt = fields[8:]
    try:
        usage = _decoder().decode(usage_json)
    except (ValueError, RecursionError):
        usage = _decode_carefully(usage_json)
    if known := usage.cellrun:
        force_setattr(known, "digests", _shared(known.digests))
        force_setattr(known, "passed_judges", _shared(known.passed_judges))
        force_setattr(known, "cli_versions", _shared(known.cli_versions))
    return Row(
        run_id,
        intern(cell),
        completed_at,
        intern(commit),
        intern(runner),
        intern(harness),
        intern(model),
        intern(effort),
        float(seconds),
        _VERDICTS[result],
        intern(score),
        intern(cleanup),
        receipt,
        int(usage.declared_seats or 0),
        usage.api_equivalent_usd,
        known,
        usage,
    )


@functools.lru_cache(maxsize=4096)
def _shared(value: Hashable) -> Hashable:
    """An equal value that was seen before. With one copy of each, a long ledger stays small."""
    return value


@functools.cache
def _all_forms() -> re.Pattern[str]:
    return re.compile(_ALL_FORMS)


def _wrong_form(fields: Mapping[str, str]) -> UserError:
    column = next(
        name for name, (form, _) in _FORMS.items() if not re.fullmatch(form, fields[name])
    )
    value, example = fields[column], _FORMS[column][1]
    if column == "duration_seconds" and re.match(r"-[0-9]", value):
        return UserError(
            f"`{column}` is `{value[:60]}`, and a run cannot take less than no time",
            "copy the duration from the run's receipt, or restore the line from git",
        )
    return UserError(
        f"`{column}` is `{value[:60]}`, where something like {example} belongs",
        "a spreadsheet may have converted it: restore the line from git",
    )


@functools.cache
def _decoder() -> "msgspec.json.Decoder[_UsageJson]":
    parts: list[Any] = [(name, StoredTokens | None, None) for name in HARNESSES]
    whole = msgspec.defstruct("UsageJson", parts, bases=(_UsageJson,), frozen=True, gc=False)
    return msgspec.json.Decoder(cast("type[_UsageJson]", whole))


def _decode_carefully(usage_json: str) -> _UsageJson:
    """Says what is wrong. It also takes the lone surrogates that `json` writes, unlike msgspec."""
    usage = json.loads(usage_json)
    if not isinstance(usage, dict):
        raise ValueError("it is not an object")
    own = usage.get("cellrun")
    refuse_newer(own.get("schema") if isinstance(own, dict) else None, SCHEMA, "it")
    try:
        return cast("_UsageJson", msgspec.convert(usage, _decoder().type))
    except msgspec.ValidationError as error:
        cause, _, path = str(error).partition(" - at `$.")
        if not (key := path.rstrip("`").partition("[")[0]):
            raise
        value = functools.reduce(operator.getitem, key.split("."), usage)
        raise ValueError(f"`{key}` cannot be {value!r:.40} ({cause})") from None
