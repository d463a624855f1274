"""st2's `$NAME` expansion."""

import re
from collections.abc import Mapping

_REFERENCE = re.compile(r"\$(?:(\$)|([A-Za-z_]\w*)|\{([A-Za-z_]\w*)\})", re.ASCII)


def expand(text: str, variables: Mapping[str, str]) -> str:
    """Replace `$NAME` and `${NAME}` in one pass. `$$` is `$`, and an unset name stays as it is."""
    return _REFERENCE.sub(
        lambda match: match[1] or variables.get(match[2] or match[3], match[0]), text
    )
