"""st2's `$NAME` expansion."""

import re
from collections.abc import Mapping

_REFERENCE = re.compile(r"\$(?:(\$)|([A-Za-z_]\w*)|\{([A-Za-z_]\w*)\})", re.ASCII)


def expand(text: str, variables: Mapping[str, str]) -> str:
    """Replace `$NAME` and `${NAME}` in one pass. `$$` is `$`, and an unset name stays as it is."""
    return _REFERENCE.sub(lambda at: at[1] or variables.get(at[2] or at[3], at[0]), text)


def names_in(text: str) -> list[str]:
    """Those that `expand` would look up."""
    return [at[2] or at[3] for at in _REFERENCE.finditer(text) if not at[1]]
