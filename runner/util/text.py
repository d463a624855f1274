"""Reading text as people save it, and showing text that came from a cell or an agent."""

import os

from runner.util.errors import UserError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator, Sequence

Path = str | os.PathLike[str]

_CONTROLS = [*range(0x20), *range(0x7F, 0xA0), 0x2028, 0x2029]
_REORDERING = [*range(0x202A, 0x202F), *range(0x2066, 0x206A)]
_TO_SPACE = dict.fromkeys(_CONTROLS + _REORDERING, " ")
_TO_ESCAPE = {
    code: f"\\x{code:02x}" if code < 0x100 else f"\\u{code:04x}"
    for code in _CONTROLS + _REORDERING
    if code not in (0x09, 0x0A)
}


def decode(data: bytes, errors: str = "replace") -> str:
    """UTF-8, or what a byte order mark says. The mark is dropped."""
    import webencodings

    text: str = webencodings.decode(data, webencodings.UTF8, errors)[0]
    return text


def encoding_of(start: bytes) -> str:
    """The codec that `decode` uses for a file that starts with these bytes."""
    import webencodings

    name: str = webencodings.decode(start[:4], webencodings.UTF8)[1].codec_info.name
    return name


def read_text(path: Path, limit: int) -> str:
    """A text file of at most `limit` bytes, with LF line ends."""
    try:
        with open(path, "rb") as file:
            data = file.read(limit + 1)
    except OSError as error:
        raise UserError(f"{path}: cannot be read: {error.strerror}") from error
    if len(data) > limit:
        raise UserError(f"{path}: larger than the limit of {limit:,} bytes")
    try:
        return decode(data, "strict").replace("\r\n", "\n").replace("\r", "\n")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise UserError(f"{path}:{line}: not UTF-8 text", "save the file as UTF-8") from error


def text_lines(path: Path, limit: int) -> "Iterator[str]":
    """What `read_text` gives, a line at a time, each with its end."""
    try:
        with open(path, "rb") as file:
            encoding = encoding_of(file.read(4))
            is_too_large = os.fstat(file.fileno()).st_size > limit
        if is_too_large:
            raise UserError(f"{path}: larger than the limit of {limit:,} bytes")
        with open(path, encoding=encoding) as text:
            yield text.readline().removeprefix("\ufeff")
            yield from text
    except OSError as error:
        raise UserError(f"{path}: cannot be read: {error.strerror}") from error
    except UnicodeDecodeError as error:
        read_text(path, limit)  # Its error names the line.
        raise UserError(f"{path}: changed while it was read", "try again") from error


def one_line(text: str, limit: int | None = None) -> str:
    """`text` with each run of blanks and control characters as one space, cut to `limit`."""
    plain = text if text.isprintable() else _encodable(text).translate(_TO_SPACE)
    return " ".join(plain.split())[:limit].rstrip()


def printable(text: str) -> str:
    """`text` with its lines kept and everything that a terminal would obey spelled out."""
    return _encodable(text).replace("\r\n", "\n").translate(_TO_ESCAPE)


def plural(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


def dollars(amount: float | None) -> str:
    if amount is None:
        return "unpriced"
    return f"${amount:.4f}" if 0 < amount < 0.1 else f"${amount:,.2f}"


def line_at(text: str, offset: int) -> int:
    return text.count("\n", 0, offset) + 1


def quoted(text: str) -> list[str]:
    """Indented lines behind a bar, so that an agent's `VERDICT: PASS` cannot pass for ours."""
    return [f"      | {line}".rstrip() for line in printable(text).splitlines()]


def aligned(
    rows: "Iterable[Sequence[str]]", indent: str = "", right: tuple[int, ...] = ()
) -> list[str]:
    """A line for each row, in columns two spaces apart. Those numbered in `right` align right."""
    table = list(rows)
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    form = "  ".join(f"{{:{'>' if at in right else '<'}{n}}}" for at, n in enumerate(widths))
    return [(indent + form.format(*row)).rstrip() for row in table]


def _encodable(text: str) -> str:
    return text.encode(errors="replace").decode()
