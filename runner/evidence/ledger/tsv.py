"""Tab-separated tables, as we write them and as a spreadsheet or an editor saves them again."""

import csv
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from runner.spec.place import Place, SourceError, placed
from runner.util.errors import UserError
from runner.util.text import one_line, read_text

LARGEST_TABLE = 128 << 20


@dataclass(frozen=True)
class TableLine:
    place: Place
    fields: Mapping[str, str]


@dataclass(frozen=True)
class Table:
    header: tuple[str, ...] = ()
    """As the file has it. Empty if the file is, or if its header cannot be used."""
    records: tuple[TableLine, ...] = ()
    problems: tuple[SourceError, ...] = ()
    unread: str = ""
    """The lines that have problems."""


def read_table(path: Path, columns: Sequence[str]) -> Table:
    """Columns are found by name. A missing file is an empty table."""
    try:
        text = read_text(path, LARGEST_TABLE) if path.exists() else ""
    except UserError as error:
        return Table(problems=(placed(error, path),))
    header: tuple[str, ...] = ()
    records, problems, unread = [], [], []
    for number, line_text in enumerate(text.split("\n"), 1):
        place = Place(path, number)
        try:
            if not any(fields := _split(line_text, place)):
                continue
            if header:
                records.append(_record(fields, header, columns, place))
            else:
                header = _header(fields, columns, place)
        except SourceError as problem:
            problems.append(problem)
            unread.append(line_text)
            if not header:
                break
    return Table(header, tuple(records), tuple(problems), "\n".join(unread))


def join(fields: Iterable[str]) -> str:
    """Only a leading quote is quoted, so that `cut` and `jq` can read JSON in a field."""
    plain = (one_line(field) for field in fields)
    return "\t".join('"{}"'.format(f.replace('"', '""')) if f[:1] == '"' else f for f in plain)


def _split(line: str, place: Place) -> list[str]:
    try:
        return [field.strip() for field in next(csv.reader([line], delimiter="\t"), [])]
    except csv.Error as error:
        raise place.error(f"this line cannot be read: {error}") from None


def _header(fields: list[str], columns: Sequence[str], place: Place) -> tuple[str, ...]:
    names = tuple(field.lower() for field in fields)
    if missing := [name for name in columns if name not in names]:
        raise place.error(
            f"the header lacks the column `{missing[0]}`",
            f"start the file with these names, separated by tabs: {' '.join(columns)}",
        )
    if twice := [name for name in columns if names.count(name) > 1]:
        raise place.error(f"the header has the column `{twice[0]}` twice", "remove one")
    return names


def _record(
    fields: list[str], header: tuple[str, ...], columns: Sequence[str], place: Place
) -> TableLine:
    named = dict(zip(header, fields, strict=False))
    if any(fields[len(header) :]) or any(name not in named for name in columns):
        raise place.error(
            f"this line has {len(fields)} tab-separated fields, and the header has {len(header)}",
            "mend the line, or restore it from git",
        )
    if empty := [name for name in columns if not named[name]]:
        raise place.error(f"`{empty[0]}` is empty", "fill it in, or restore the line from git")
    return TableLine(place, named)
