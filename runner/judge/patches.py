"""Reading patches: the lines that they add, and the secrets among those."""

from __future__ import annotations

from collections.abc import Iterator

from runner.util.key_shapes import find_keys


def added_lines(patch: str) -> Iterator[tuple[str, str]]:
    """Each with its file."""
    path, in_header = "", False
    for line in patch.split("\n"):
        if line.startswith(("diff ", "@@")):
            in_header = line.startswith("diff ")
        elif in_header and line.startswith("+++ "):
            path = line[4:].rstrip("\t").strip('"').removeprefix("b/")
        elif not in_header and line.startswith("+"):
            yield path, line[1:]


def secrets_in(patch: str) -> list[str]:
    if not any(find_keys(patch)):
        return []
    found = (
        f"{kind} in {path}" for path, line in added_lines(patch) for kind, _ in find_keys(line)
    )
    return list(dict.fromkeys(found))
