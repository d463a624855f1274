import json

from hypothesis import given
from hypothesis import strategies as st

from runner.util import quickjson, wire
from runner.util.redaction import RedactedStream, Redactor

KEY = "sk-invented-4f9c2b7e1d8a6035zyxw"


@given(st.lists(st.sampled_from([KEY, KEY[5:25], "sk-", " ", "\n", "é"])), st.data())
def test_output_is_redacted_the_same_however_it_is_cut_into_pieces(parts, data):
    whole, redactor = "".join(parts).encode(), Redactor([KEY])
    cuts = sorted(data.draw(st.lists(st.integers(0, len(whole)))))
    stream = RedactedStream(redactor)
    pieces = [stream.feed(whole[a:b]) for a, b in zip([0, *cuts], [*cuts, None], strict=True)]
    shown = b"".join(pieces) + stream.finish()
    assert shown == redactor.data(whole)
    assert KEY[8:20].encode() not in shown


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
