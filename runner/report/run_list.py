"""Past runs as `cellrun runs` prints them: a table, JSON or CSV."""

import functools
import json
from collections.abc import Mapping, Sequence

import msgspec

from runner.evidence.ledger.row import NOTHING, Row
from runner.evidence.verdict import Reason
from runner.util.durations import span
from runner.util.markup import csv_field
from runner.util.text import aligned, dollars, one_line

SCHEMA = 1

_HEADER = ("RUN", "CELL", "VARIANT", "NIGHT", "VERDICT", "SCORE", "TIME", "COST", "NOTE")
_LONGEST_NOTE = 80


class ListedRun(msgspec.Struct, frozen=True, gc=False):
    """The keys of the JSON, and the columns of the CSV. None is what the row does not say."""

    run_id: str
    cell: str
    variant: str
    night: str | None
    completed_at: str
    verdict: str
    judges_passed: int
    judges_total: int
    duration_seconds: float
    api_equivalent_usd: float | None
    harness: str
    model: str | None
    effort: str | None
    source_commit: str | None
    trial: int | None = None
    messages: int | None = None
    turns: int | None = None
    mode: str | None = None
    isolation: str | None = None
    reason: str | None = None
    variant_digest: str | None = None
    task_variant: str | None = None
    failed_judges: tuple[str, ...] | None = None
    cli_versions: tuple[str, ...] | None = None
    environment: Mapping[str, str] | None = None


def runs_table(rows: Sequence[Row]) -> str:
    # Most values come again and again, and a ledger may have 100,000 rows.
    text, took, note = functools.cache(one_line), functools.cache(span), functools.cache(_note)
    lines = (
        (
            one_line(row.run_id),
            text(row.cell),
            text(row.variant),
            text(row.night or NOTHING),
            str(row.verdict),
            row.score,
            took(row.seconds),
            dollars(row.usd),
            note(row.failed_judges, row.conditions.reason if row.conditions else None),
        )
        for row in rows
    )
    return "\n".join(aligned([_HEADER, *lines], right=(5, 6, 7)))


def runs_json(rows: Sequence[Row]) -> str:
    """Each run has a line of its own."""
    runs = ",\n".join(map(_ascii_json, map(_listed, rows)))
    return f'{{"schema": {SCHEMA}, "runs": [\n{runs}\n]}}'


def runs_csv(rows: Sequence[Row]) -> str:
    """`csv.writer` looks at every character of every row, which takes as long as reading them."""
    field = functools.lru_cache(maxsize=4096, typed=True)(_csv_value)
    lines = [",".join(ListedRun.__struct_fields__)]
    for run in map(_listed, rows):
        *values, environment = msgspec.structs.astuple(run)
        variables = json.dumps(environment) if environment else None
        lines.append(f"{','.join(map(field, values))},{field(variables)}")
    return "\r\n".join([*lines, ""])


def _listed(row: Row) -> ListedRun:
    passed, _, total = row.score.partition("/")
    columns = (
        row.run_id,
        row.cell,
        row.variant,
        row.night,
        row.completed_at,
        row.verdict,
        int(passed),
        int(total),
        row.seconds,
        row.usd,
        row.harness,
        None if row.model == NOTHING else row.model,
        None if row.effort == NOTHING else row.effort,
        None if row.source_commit == NOTHING else row.source_commit,
    )
    if (known := row.conditions) is None:
        return ListedRun(*columns)
    return ListedRun(
        *columns,
        known.trial,
        known.messages,
        known.turns,
        known.mode,
        known.isolation,
        known.reason,
        known.variant_digest,
        known.task_variant,
        known.failed_judges,
        known.cli_versions,
        known.environment,
    )


def _note(failed_judges: tuple[str, ...], reason: str | None) -> str:
    is_invalid = reason not in (None, Reason.JUDGE_FAILED)
    return one_line(str(reason) if is_invalid else "; ".join(failed_judges), _LONGEST_NOTE)


def _ascii_json(run: ListedRun) -> str:
    """msgspec is quicker than `json`, but it cannot escape what is not ASCII."""
    try:
        return msgspec.json.encode(run).decode("ascii")
    except UnicodeError:
        return json.dumps(msgspec.structs.asdict(run), separators=(",", ":"))


def _csv_value(value: object) -> str:
    if isinstance(value, str):
        return csv_field(value)
    if isinstance(value, tuple):
        return csv_field("; ".join(value))
    return "" if value is None else str(value)
