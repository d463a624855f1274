"""Reading the operator's own settings of a CLI, for what they say of who serves the model."""

import json
import re
import tomllib
from pathlib import Path
from typing import Any

from runner.util.errors import UserError
from runner.util.text import read_text

LOOKS_SECRET = re.compile(r"(?i)auth|key|token(?!s)|secret|passphrase|password|cookie")
"""For the name of a header or a variable."""

_LARGEST = 16 << 20


def read_settings(path: Path) -> dict[str, Any]:
    """Empty if there is no such file. A broken one may name a gateway, so it is an error."""
    if not path.is_file() or not (text := read_text(path.resolve(), _LARGEST)).strip():
        return {}
    try:
        settings = tomllib.loads(text) if path.suffix == ".toml" else json.loads(text)
        return {**settings}
    except (ValueError, TypeError, RecursionError) as error:
        hint = "mend it: cellrun reads it to learn who pays for the model"
        raise UserError(f"{path}: cannot be read as settings: {error}", hint) from error
