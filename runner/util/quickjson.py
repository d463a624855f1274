"""JSON for the commands that agents call all day.

Importing `json` would add half to the time of `pty peek`, so only unusual text is left to it.
"""

from __future__ import annotations

import jiter

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_ESCAPES = {code: f"\\u{code:04x}" for code in (*range(0x20), 0x7F)}
_ESCAPES |= {ord(raw): f"\\{name}" for raw, name in zip('"\\\b\f\n\r\t', '"\\bfnrt', strict=True)}
_CONSTANTS = {None: "null", True: "true", False: "false"}


def loads(data: bytes) -> Any:
    """Raises ValueError."""
    try:
        return jiter.from_json(data)
    except ValueError:
        # A path or a variable that is not UTF-8 holds lone surrogates, which jiter refuses.
        if b"\\ud" not in data:
            raise
    import json

    try:
        return json.loads(data)
    except RecursionError as error:
        raise ValueError("nested too deeply") from error


def dumps(value: object) -> str:
    """The same text as `json.dumps`, without blanks."""
    match value:
        case str() if value.isascii():
            return f'"{value.translate(_ESCAPES)}"'
        case None | bool():
            return _CONSTANTS[value]
        case int() | float() if value - value == 0:
            return str(value)
        case list() | tuple():
            return f"[{','.join(map(dumps, value))}]"
        case dict():
            return f"{{{','.join(f'{dumps(k)}:{dumps(v)}' for k, v in value.items())}}}"
    import json

    return json.dumps(value)


def object_in(data: bytes) -> dict[str, Any]:
    """Empty for anything but a JSON object."""
    try:
        return value if isinstance(value := loads(data), dict) else {}
    except ValueError:
        return {}
