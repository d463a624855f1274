"""Compact JSON from the standard library's C codec, without importing `json`.

`json` imports `re` and `enum`, which take longer than all else that `pty peek` does.
"""

from __future__ import annotations

import _json

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


class _Settings:
    strict = True
    object_hook = object_pairs_hook = array_hook = None
    parse_int = int
    parse_float = parse_constant = float


def loads(data: bytes) -> Any:
    try:
        return _json.make_scanner(_Settings)(data.decode(), 0)[0]  # type: ignore[arg-type]
    except (StopIteration, SystemError, RecursionError) as error:
        # The scanner raises SystemError when it cannot find `json`'s exception class.
        raise ValueError("not JSON") from error


def dumps(value: object) -> str:
    quote = _json.encode_basestring_ascii
    encode = _json.make_encoder(None, str, quote, None, ":", ",", False, False, True)
    return "".join(encode(value, 0))
