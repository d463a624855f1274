"""Globs for paths. Names that are no paths, such as a model's, take `fnmatch.fnmatchcase`."""

import fnmatch
import functools
import re

_TOKEN = re.compile(r"(\*\*/?|[*?]|\[!?+\]?+[^]/]*\])")
_WILD = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}


def matches_path(path: str, glob: str) -> bool:
    """`*`, `?` and `[a-z]` stay in a name, `**` crosses folders, and a folder covers all in it."""
    return bool(_compiled(glob).fullmatch(path))


@functools.cache
def _compiled(glob: str) -> re.Pattern[str]:
    parts = _TOKEN.split(glob.removeprefix("./").rstrip("/"))
    body = "".join(_token(part) if odd % 2 else re.escape(part) for odd, part in enumerate(parts))
    return re.compile(f"{body}(?:/.*)?", re.DOTALL)


def _token(text: str) -> str:
    """Brackets also match themselves, since folders such as `app/[id]` have them in their names."""
    one_of = fnmatch.translate(text).removesuffix(r"\Z").removesuffix(r"\z")
    return _WILD.get(text) or f"(?:{re.escape(text)}|(?!/){one_of})"
