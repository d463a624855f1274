"""Reading text as people save it, and showing text that came from a cell or an agent."""

import os

from runner.system.errors import UserError

Path = str | os.PathLike[str]

_CONTROLS = [*range(0x20), *range(0x7F, 0xA0), 0x2028, 0x2029]
_REORDERING = [*range(0x202A, 0x202F), *range(0x2066, 0x206A)]
_TO_SPACE = dict.fromkeys(_CONTROLS + _REORDERING, " ")
_TO_ESCAPE = {
    code: f"\\x{code:02x}" if code < 0x100 else f"\\u{code:04x}"
    for code in _CONTROLS + _REORDERING
    if code not in (0x09, 0x0A)
}


def read_text(path: Path, limit: int) -> str:
    """A text file of at most `limit` bytes, without its byte order mark and with LF line ends."""
    try:
        with open(path, "rb") as file:
            data = file.read(limit + 1)
    except OSError as error:
        raise UserError(f"{path}: cannot be read: {error.strerror}") from error
    if len(data) > limit:
        raise UserError(f"{path}: larger than the limit of {limit:,} bytes")
    try:
        text = data.decode("utf-16" if data[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise UserError(f"{path}:{line}: not UTF-8 text", "save the file as UTF-8") from error
    return text.replace("\r\n", "\n").replace("\r", "\n")


def one_line(text: str, limit: int | None = None) -> str:
    """`text` with each run of blanks and control characters as one space, cut to `limit`."""
    return " ".join(_encodable(text).translate(_TO_SPACE).split())[:limit].rstrip()


def printable(text: str) -> str:
    """`text` with its lines kept and everything that a terminal would obey spelled out."""
    return _encodable(text).replace("\r\n", "\n").translate(_TO_ESCAPE)


def plural(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


def _encodable(text: str) -> str:
    return text.encode(errors="replace").decode()
