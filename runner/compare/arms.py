"""The sides of a comparison, and the words that name them."""

import enum
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from runner.cell.variant import BASE
from runner.evidence.ledger.row import Row
from runner.schedule.arms import MOST_ARMS
from runner.schedule.night.runs import night_named
from runner.util.errors import UserError, nearest, suggestion
from runner.util.text import one_line

_MOST_NAMED = 12


class ArmKind(enum.StrEnum):
    VARIANT = "variant"
    NIGHT = "night"
    CELL = "cell"


@dataclass(frozen=True)
class Arm:
    name: str
    rows: Sequence[Row]
    """Oldest first."""
    kind: ArmKind = ArmKind.VARIANT
    labels: Mapping[str, str] = field(default_factory=dict)
    """By cell, the name under which it meets the other arms' cells, if that is not its own."""


def of_variants(rows: Sequence[Row], wanted: Sequence[str], arms: Sequence[str]) -> Sequence[Row]:
    """Unless variants are asked for, cells are compared as they are written."""
    if not wanted:
        are_cells = all(_kind(name) is ArmKind.CELL for name in arms)
        return ([row for row in rows if row.variant == BASE] or rows) if are_cells else rows
    known = sorted({row.variant for row in rows})
    for name in wanted:
        if known and name not in known:
            message = f"none of these runs has the variant `{one_line(name)}`"
            raise UserError(message, suggestion(name, known))
    return [row for row in rows if row.variant in wanted]


def arms_named(written: Sequence[str], rows: Sequence[Row], *, rehearsed: bool) -> list[Arm]:
    """The arms that `cellrun compare` was given, each with at least one run."""
    if not 2 <= len(written) <= MOST_ARMS:
        raise UserError(
            f"a comparison takes from 2 to {MOST_ARMS} arms, and got {len(written)}",
            "such as `cellrun compare base opus` or `cellrun compare night:previous night:last`",
        )
    kinds = [_kind(name) for name in written]
    alone = len(set(kinds)) == 1
    # Beside a variant, a night or a cell stands for the cells as they are written.
    plain = (
        [r for r in rows if r.variant == BASE] if ArmKind.VARIANT in kinds and not alone else rows
    )
    variants: dict[str, list[Row]] = {}
    for row in rows if ArmKind.VARIANT in kinds else ():
        variants.setdefault(row.variant, []).append(row)
    arms = []
    for name, kind in zip(written, kinds, strict=True):
        if kind is ArmKind.VARIANT:
            arms.append(_variant(name, variants, rehearsed))
        elif kind is ArmKind.NIGHT:
            night = night_named(plain, name.removeprefix("night:"))
            arms.append(Arm(name, [row for row in plain if row.night == night], kind))
        else:
            arms.append(_cells(name, plain, rehearsed, relabelled=alone))
    _refuse_shared_runs(arms)
    return arms


def _kind(name: str) -> ArmKind:
    prefix, colon, _ = name.partition(":")
    return ArmKind(prefix) if colon and prefix in ("night", "cell") else ArmKind.VARIANT


def _variant(name: str, variants: Mapping[str, list[Row]], rehearsed: bool) -> Arm:
    for known, rows in variants.items():
        if sorted(known.split(",")) == sorted(name.split(",")):
            return Arm(known, rows)
    raise _no_runs(f"the variant `{one_line(name)}`", name, variants, rehearsed)


def _cells(name: str, rows: Sequence[Row], rehearsed: bool, *, relabelled: bool) -> Arm:
    """Cells of different arms meet when the wildcards stand for the same text in their names."""
    glob, known = name.removeprefix("cell:"), {row.cell for row in rows}
    wildcards = {"*": "(.*)", "?": "(.)"}
    pattern = "".join(wildcards.get(it, re.escape(it)) for it in re.sub(r"\*+", "*", glob))
    found = {cell: match for cell in known if (match := re.fullmatch(pattern, cell))}
    if not found:
        raise _no_runs(f"the cell `{one_line(glob)}`", glob, known, rehearsed)
    labels = {cell: " ".join(match.groups()) for cell, match in found.items() if relabelled}
    return Arm(name, [row for row in rows if row.cell in found], ArmKind.CELL, labels)


def _no_runs(what: str, name: str, known: Collection[str], rehearsed: bool) -> UserError:
    names = sorted(known)
    other = "leave out --rehearse for live runs" if rehearsed else "for rehearsals, add --rehearse"
    if match := nearest(name, names):
        hint = f"did you mean `{one_line(match)}`? If not, run it first"
    elif names:
        more = ", ..." if len(names) > _MOST_NAMED else ""
        hint = f"run it first, or name one of {one_line(', '.join(names[:_MOST_NAMED]))}{more}"
    else:
        hint = "run it first"
    kind = "rehearsal" if rehearsed else "live run"
    return UserError(f"there is no {kind} of {what} among these runs", f"{hint}; {other}")


def _refuse_shared_runs(arms: Sequence[Arm]) -> None:
    owners: dict[int, Arm] = {}
    for arm in arms:
        own = dict.fromkeys(map(id, arm.rows), arm)
        if shared := own.keys() & owners.keys():
            names = one_line(f"`{owners[shared.pop()].name}` and `{arm.name}`")
            raise UserError(f"{names} have runs in common", "name arms that do not overlap")
        owners |= own
