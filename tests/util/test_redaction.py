import json

from hypothesis import given
from hypothesis import strategies as st

from runner.util import quickjson, wire
from runner.util.redaction import RedactedStream, Redactor

KEY = "sk-invented-4f9c2b7e1d8a6035zyxw"
ADDRESS = "comptabilité@accounts.example.org"


@given(st.lists(st.sampled_from([KEY, KEY[5:25], ADDRESS, "sk-", " ", "\n", "é"])), st.data())
def test_output_is_redacted_the_same_however_it_is_cut_into_pieces(parts, data):
    whole, redactor = "".join(parts).encode(), Redactor([KEY, ADDRESS])
    cuts = sorted(data.draw(st.lists(st.integers(0, len(whole)))))
    stream = RedactedStream(redactor)
    pieces = [stream.feed(whole[a:b]) for a, b in zip([0, *cuts], [*cuts, None], strict=True)]
    shown = b"".join(pieces) + stream.finish()
    assert shown == redactor.data(whole)
    assert KEY[8:20].encode() not in shown


def test_an_address_is_found_wherever_a_stream_or_a_file_is_cut():
    whole, redactor = ADDRESS.encode(), Redactor([ADDRESS])
    for cut in range(len(whole)):
        stream = RedactedStream(redactor)
        shown = stream.feed(whole[:cut]) + stream.feed(whole[cut:]) + stream.finish()
        assert shown == b"*" * len(whole)
        assert set(redactor.blocks([(0, whole[:cut]), (cut, whole[cut:])])) == {(0, len(whole))}


def test_a_credential_that_a_terminal_wrapped_is_still_hidden():
    wrapped = f"key={KEY[:15]}\r\n\x1b[2C{KEY[15:]} ok"
    assert Redactor([KEY]).text(wrapped) == f"key={'*' * 15}\r\n\x1b[2C{'*' * 17} ok"


values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
)


@given(values, st.binary(), st.integers(1, 40))
def test_frames_survive_any_cut_and_their_json_is_the_standard_librarys(value, payload, step):
    assert quickjson.dumps(value) == json.dumps(value, separators=(",", ":"))
    sent, buffer, frames = wire.pack({"v": value}, payload) * 2, bytearray(), []
    for start in range(0, len(sent), step):
        buffer += sent[start : start + step]
        while frame := wire.unpack(buffer):
            frames.append(frame)
    assert frames == [({"v": value}, payload)] * 2


@given(st.integers(0, 40), st.integers(0, len(KEY) - 12), st.integers(0, 9))
def test_any_fragment_is_found_at_any_offset_and_across_blocks(before, start, after):
    for padding in (before, (1 << 16) - before):
        data = b"." * padding + KEY[start : start + 12].encode() + b"." * after
        assert Redactor([KEY]).data(data) == b"." * padding + b"*" * 12 + b"." * after
        blocks = [(0, data[: padding + 5]), (padding + 5, data[padding + 5 :])]
        assert set(Redactor([KEY]).blocks(blocks)) == {(padding, padding + 12)}


def test_a_public_prefix_and_a_part_of_an_email_address_are_left_alone():
    redactor = Redactor(["sk-ant-api03-Q7x2Lm9Vb4Nc8Zr1", "ada@harbour-lights.invalid"])
    public = "sk-ant-api03-QRSTUVWX at harbour-lights.invalid"
    assert redactor.text(f"{public}, ada@harbour-lights.invalid") == f"{public}, {'*' * 26}"
