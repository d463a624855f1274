import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from runner.terminal.escapes import EscapeFilter, only_colours, without_colours

PIECES = [
    *(b"\x1b", b"[", b"]", b"P", b"_", b"\\", b"\x07", b"?", b";", b"52", b"6", b"n", b"c", b"t"),
    *(b"m", b"H", b"x", b"\xc2\x9b", b"\xc2", b"\x9d", b"\r\n", b"\x05", "é".encode()),
]
streams = st.lists(st.sampled_from(PIECES), max_size=40).map(b"".join)


@pytest.mark.parametrize(
    "harmful",
    [
        b"\x1b]52;c;cm0gLXJm\x07",
        b"\x1b]0;title\x1b\\",
        b"\x1bP+q544e\x1b\\",
        b"\x1b_Gf=100;AAAA\x1b\\",
        *(b"\x1b[6n", b"\x1b[c", b"\x1b[21t", b"\x1b[?u", b"\x1b[3J", b"\x1b[?1000h"),
        *(b"\x1bc", b"\x1b(0", b"\x05", b"\xc2\x9b"),
    ],
)
def test_what_does_more_than_draw_is_dropped(harmful):
    assert EscapeFilter().feed(b"a" + harmful + b"b") == b"ab"


def test_drawing_passes_unchanged():
    drawing = "\x1b[H\x1b[2J\x1b[38;2;1;2;3mé\x1b[0m\r\n\t\b\x1b[3;4H\x1b[K\x1b7\x1b[?25l".encode()
    assert EscapeFilter().feed(drawing) == drawing


def test_a_string_that_never_ends_holds_back_nothing_for_long():
    escapes = EscapeFilter()
    assert escapes.feed(b"\x1b]0;" + b"x" * 10_000) == b""
    assert escapes.feed(b"visible") == b"visible"


@given(streams, st.integers(1, 7))
def test_however_a_stream_is_cut_only_drawing_comes_out(stream, size):
    escapes = EscapeFilter()
    out = b"".join(escapes.feed(stream[at : at + size]) for at in range(0, len(stream), size))
    assert out == EscapeFilter().feed(stream)
    rest = re.sub(r"\x1b\[[0-9;]*[mHP]|\r\n", "", out.decode())
    assert not re.search(r"[\x00-\x1f\x7f-\x9f]", rest)


def test_a_screen_keeps_or_loses_its_colours_and_spells_out_the_rest():
    screen = "\x1b[31mred\x1b[0m \x1b]0;title\x07"
    assert only_colours(screen) == "\x1b[31mred\x1b[0m \\x1b]0;title\\x07"
    assert without_colours(screen) == "red \\x1b]0;title\\x07"
