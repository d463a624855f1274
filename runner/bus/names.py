"""Ids and file names. Both are joined to paths, so both are checked first."""

import os
import time

from runner.util.errors import UserError
from runner.util.files import write_new

LONGEST_ID = 128

_DIGITS = "0123456789"
_LOWER = "abcdefghijklmnopqrstuvwxyz"
_ID_LETTERS = frozenset(_DIGITS + _LOWER + _LOWER.upper() + "._-")
_SUFFIX_LETTERS = frozenset(_DIGITS + _LOWER)
_DRAWN_LETTERS = "0123456789abcdefghjkmnpqrstvwxyz"

ID_RULE = f"use 1 to {LONGEST_ID} letters, digits, `.`, `_` or `-`, not starting with `.` or `-`"


def is_id(text: str) -> bool:
    return 0 < len(text) <= LONGEST_ID and text[0] not in ".-" and _ID_LETTERS.issuperset(text)


def checked_id(text: str) -> str:
    if not is_id(text):
        raise UserError(f"{text!r} is not a valid id", ID_RULE)
    return text


def is_name(text: str) -> bool:
    """Whether `text` is Unix milliseconds, a dash, six letters and `.md`."""
    return (
        len(text) == 23
        and text.isascii()
        and text[:13].isdigit()
        and text[13] == "-"
        and _SUFFIX_LETTERS.issuperset(text[14:20])
        and text.endswith(".md")
    )


def names_in(folder: str, besides: set[str] | None = None) -> list[str]:
    """Oldest first. A folder that is missing or cannot be read is empty."""
    try:
        return sorted(filter(is_name, set(os.listdir(folder)) - (besides or set())))
    except OSError:
        return []


def timestamp(name: str) -> int:
    return int(name[:13])


def short_id(name: str) -> str:
    """The random part of a name, as a DING shows it."""
    return name[14:20]


def publish(folder: str, content: str) -> str:
    """Write a file under a new name, whole or not at all, and return the name.

    It returns only once the clock has left the name's millisecond. So whatever is written in
    consequence, by this sender or another, has a strictly later name, as judges assume.
    """

    os.makedirs(folder, exist_ok=True)
    temporary = os.path.join(folder, f".message.tmp-{os.getpid()}-{os.urandom(4).hex()}")
    write_new(temporary, content)
    now = time.time_ns() // 1_000_000
    name = f"{now:013d}-{''.join(_DRAWN_LETTERS[byte % 32] for byte in os.urandom(6))}.md"
    while time.time_ns() // 1_000_000 == now:
        time.sleep(0.0002)
    os.rename(temporary, os.path.join(folder, name))
    return name
