"""Tab-separated tables, as we write them and as a spreadsheet or an editor saves them again."""

import csv
import operator
import re
from collections.abc import Generator, Iterable, Iterator, Sequence
from pathlib import Path

from runner.spec.place import Place, SourceError, placed
from runner.util.errors import UserError
from runner.util.text import one_line, text_lines

LARGEST_TABLE = 1 << 30
CONFLICT_MARKER = re.compile(r"(<{7,}|\|{7,}|={7,}|>{7,})( |$)")

_OTHER_SEPARATORS = {",": "commas", ";": "semicolons", " ": "spaces"}
_QUOTED_FIELD = re.compile('\t"')


class Table:
    """A file that is read a line at a time. Columns are found by name, and none may be empty."""

    def __init__(self, path: Path, columns: Sequence[str]) -> None:
        self.path = path
        self.columns = columns
        self.header: tuple[str, ...] = ()
        """As the file has it. Empty if the file is, or if its header cannot be used."""
        self.problems: list[SourceError] = []
        self.unread: list[str] = []
        """The lines that have problems."""

    def records(self) -> Iterator[tuple[int, Sequence[str]]]:
        """Each sound line's number and its fields, in the order of `columns`."""
        lines = self._lines()
        if not self._find_header(lines):
            return
        width, longest = len(self.header), csv.field_size_limit()
        in_order = operator.itemgetter(*map(self.header.index, self.columns))
        for number, line in lines:
            # The csv module is several times slower, and only a quoted field needs it.
            fields = line.split("\t")
            is_quoted = line[:1] == '"' or _QUOTED_FIELD.search(line)
            is_plain = len(fields) == width and len(line) < longest and not is_quoted
            if is_plain and all(chosen := [*map(str.strip, in_order(fields))]):
                yield number, chosen
            elif careful := self._record(line, Place(self.path, number)):
                yield number, careful

    def read_header(self) -> tuple[str, ...]:
        """Reads no further."""
        lines = self._lines()
        self._find_header(lines)
        lines.close()
        return self.header

    def _lines(self) -> Generator[tuple[int, str], None, None]:
        try:
            if self.path.exists():
                yield from enumerate(text_lines(self.path, LARGEST_TABLE), 1)
        except UserError as error:
            self.header = ()
            self.problems.append(placed(error, self.path))

    def _find_header(self, lines: Iterator[tuple[int, str]]) -> bool:
        for number, line in lines:
            place = Place(self.path, number)
            try:
                if any(fields := _split(line, place)):
                    self.header = _header(fields, self.columns, place)
                    break
            except SourceError as problem:
                self.problems.append(problem)
                break
        return bool(self.header)

    def _record(self, line: str, place: Place) -> list[str] | None:
        try:
            if any(fields := _split(line, place)):
                return _by_name(fields, self.header, self.columns, place)
        except SourceError as problem:
            self.problems.append(problem)
            self.unread.append(line)
        return None


def join(fields: Iterable[str]) -> str:
    """Only a leading quote is quoted, so that `cut` and `jq` can read JSON in a field."""
    plain = (one_line(field) for field in fields)
    return "\t".join('"{}"'.format(f.replace('"', '""')) if f[:1] == '"' else f for f in plain)


def _split(line: str, place: Place) -> list[str]:
    if marker := CONFLICT_MARKER.match(line):
        raise place.error(
            f"`{marker[1]}` marks a merge conflict that was not resolved",
            "delete the lines of markers, and keep the rows of both sides",
        )
    try:
        fields = next(csv.reader([line.removesuffix("\n")], delimiter="\t"), [])
    except csv.Error as error:
        raise place.error(f"this line cannot be read: {error}") from None
    return [field.strip() for field in fields]


def _header(fields: list[str], columns: Sequence[str], place: Place) -> tuple[str, ...]:
    names = tuple(field.lower().replace(" ", "_") for field in fields)
    if missing := [name for name in columns if name not in names]:
        hint = f"start the file with these names, separated by tabs: {' '.join(columns)}"
        if len(missing) < len(columns):
            raise place.error(f"the header lacks the column `{missing[0]}`", hint)
        for mark, separators in _OTHER_SEPARATORS.items():
            if set(columns) <= {word.strip('" ') for word in fields[0].lower().split(mark)}:
                raise place.error(
                    f"the columns are separated by {separators}, and not by tabs",
                    "save the file as tab-separated text, or restore it from git",
                )
        raise place.error(f"the first line is not the header: `{one_line(fields[0], 60)}`", hint)
    if twice := [name for name in columns if names.count(name) > 1]:
        raise place.error(f"the header has the column `{twice[0]}` twice", "remove one")
    return names


def _by_name(
    fields: list[str], header: tuple[str, ...], columns: Sequence[str], place: Place
) -> list[str]:
    named = dict(zip(header, fields, strict=False))
    if any(fields[len(header) :]) or any(name not in named for name in columns):
        raise place.error(
            f"this line has {len(fields)} tab-separated fields, and the header has {len(header)}",
            "mend the line, or restore it from git",
        )
    if empty := [name for name in columns if not named[name]]:
        raise place.error(f"`{empty[0]}` is empty", "fill it in, or restore the line from git")
    return [named[name] for name in columns]
