"""One row of the ledger. docs/reference/results.md describes each column."""

import json
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from runner.cell.digests import Digests
from runner.cell.variant import BASE
from runner.evidence.ledger.tsv import TableLine
from runner.evidence.receipt import Receipt
from runner.evidence.usage import SeatUsage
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
_MOST = 1e15


@dataclass(frozen=True)
class Conditions:
    """The `cellrun` object of `usage_json`."""

    schema: int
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
    trial: int | None = None
    sequential_test: bool = False
    messages: int | None = None
    turns: int | None = None
    cli_versions: tuple[str, ...] = ()
    """Such as `claude 2.1.358`."""


@dataclass(frozen=True)
class Row:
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
    tokens: Mapping[str, TokenCount]
    """By harness."""
    conditions: Conditions | None
    """None in a row that st2 wrote."""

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
        **_token_fields(sorted(harnesses), spenders),
        "api_equivalent_usd": receipt.usage.api_equivalent_usd,
        "cellrun": codec.encode(conditions),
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
        "duration_seconds": str(round(receipt.duration_seconds)),
        "result": receipt.verdict,
        "score": f"{sum(judge.passed for judge in receipt.gating)}/{len(receipt.gating)}",
        "usage_json": json.dumps(usage, separators=(",", ":")),
        "cleanup": receipt.cleanup,
        "receipt": receipt_path(receipt.run_id),
    }


def row_of(receipt: Receipt) -> Row:
    return _row(fields_of(receipt))


def parse_row(record: TableLine) -> Row:
    """Raises a `SourceError`."""
    for column, (form, example) in _FORMS.items():
        if not re.fullmatch(form, value := record.fields[column]):
            raise record.place.error(
                f"`{column}` is `{value[:60]}`, where something like {example} belongs",
                "a spreadsheet may have converted it: restore the line from git",
            )
    try:
        moment = datetime.fromisoformat(record.fields["completed_at_utc"])
    except ValueError as error:
        raise record.place.error(f"`completed_at_utc` is not a time: {error}") from None
    try:
        return _row({**record.fields, "completed_at_utc": iso_time(moment.timestamp())})
    except (ValueError, UserError, RecursionError) as error:
        raise record.place.error(f"`usage_json` cannot be read: {error}") from None


def _row(fields: Mapping[str, str]) -> Row:
    usage = json.loads(fields["usage_json"])
    if not isinstance(usage, dict):
        raise ValueError("it is not an object")
    own = usage.get("cellrun")
    refuse_newer(own.get("schema") if isinstance(own, dict) else None, SCHEMA, "it")
    parts = {name: usage[name] for name in HARNESSES if isinstance(usage.get(name), dict)}
    alone = {name: usage for name in HARNESSES if harness_label([name]) == fields["harness"]}
    priced = usage.get("api_equivalent_usd") is not None
    return Row(
        run_id=fields["run_id"],
        cell=fields["cell"],
        completed_at=fields["completed_at_utc"],
        source_commit=fields["source_commit"],
        runner=fields["st2_commit"],
        harness=fields["harness"],
        model=fields["model"],
        effort=fields["effort"],
        seconds=float(fields["duration_seconds"]),
        verdict=Verdict(fields["result"]),
        score=fields["score"],
        cleanup=fields["cleanup"],
        receipt=fields["receipt"],
        model_seats=int(_number(usage, "declared_seats")),
        usd=_number(usage, "api_equivalent_usd") if priced else None,
        tokens={name: _token_count(part) for name, part in (parts or alone).items()},
        conditions=None if own is None else codec.decode(Conditions, own),
    )


def _token_fields(harnesses: list[str], spenders: tuple[SeatUsage, ...]) -> dict[str, Any]:
    """As in st2's rows: flat for one harness, and an object each for several."""

    def total(chosen: list[SeatUsage]) -> dict[str, int]:
        kinds = ("input", "cache_creation_input", "cache_read_input", "output")
        names = ("calls", *(f"{kind}_tokens" for kind in kinds))
        return {name: sum(getattr(each, name) for each in chosen) for name in names}

    if len(harnesses) < 2:
        return total(list(spenders))
    return {name: total([each for each in spenders if each.harness == name]) for name in harnesses}


def _token_count(part: Mapping[str, Any]) -> TokenCount:
    # st2 wrote Codex's usage in OpenAI's terms, where cached tokens are a part of the input.
    cached = _number(part, "cached_input_tokens")
    return TokenCount(
        input=max(0, _number(part, "input_tokens") - cached),
        cache_write=_number(part, "cache_creation_input_tokens"),
        cache_read=_number(part, "cache_read_input_tokens") + cached,
        output=_number(part, "output_tokens"),
    )


def _number(part: Mapping[str, Any], name: str) -> float:
    value = part.get(name) or 0
    if isinstance(value, bool) or not isinstance(value, int | float) or not 0 <= value < _MOST:
        raise ValueError(f"`{name}` cannot be {value!r:.40}")
    return value
