"""Letting a seat draw on the user's terminal, and do nothing else to it."""

import codecs
import re

from runner.util.text import printable

_LONGEST_SEQUENCE = 4096
_COLOUR = re.compile(r"(\x1b\[[0-9;:]{0,64}m)")
_STRING = r"\x1b[\]PX^_][^\x07\x1b]*"
_CONTROL = re.compile(
    rf"{_STRING}(?:\x07|\x1b\\)?|\x1b\[[0-?]*[ -/]*[@-~]|\x1b[ -/]*[0-~]"
    r"|[\x00-\x07\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]"
)
_UNFINISHED = re.compile(rf"(?:{_STRING}\x1b?|\x1b\[[0-?]*[ -/]*|\x1b[ -/]*)\Z")
_DRAWING = re.compile(
    r"\x1b[78DEM]|\x1b\[(?:[0-9;:]*[@A-IKLMPSTXZ`abdefmrsu]|[012]?J|\?(?:1|7|25|2004|2026)[hl])"
)
_OTHER_SCREEN = re.compile(r"\x1b\[\?(?:47|1047|1049)[hl]")
_CLEAR = "\x1b[H\x1b[2J"


class EscapeFilter:
    """Passes text, colour and cursor movement. Drops titles, clipboard writes, links and queries.

    The seat's own terminal has answered each query already; a second answer would count as typing.
    """

    def __init__(self) -> None:
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._held = ""

    def feed(self, data: bytes) -> bytes:
        text, self._held = self._held + self._decoder.decode(data), ""
        if unfinished := _UNFINISHED.search(text, max(len(text) - _LONGEST_SEQUENCE, 0)):
            text, self._held = text[: unfinished.start()], unfinished[0]
        return _CONTROL.sub(_filtered, text).encode()


def only_colours(text: str) -> str:
    """`printable`, but for the sequences that set a colour."""
    parts = _COLOUR.split(text)
    return "".join(part if odd % 2 else printable(part) for odd, part in enumerate(parts))


def without_colours(text: str) -> str:
    return printable(_COLOUR.sub("", text))


def _filtered(control: re.Match[str]) -> str:
    if _DRAWING.fullmatch(control[0]):
        return control[0]
    return _CLEAR if _OTHER_SCREEN.fullmatch(control[0]) else ""
