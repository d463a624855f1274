"""The files of a catalog that could declare an agent. No parser is loaded to list them."""

import os

_SUFFIXES = (".kdl", ".toml", ".json")
_NEVER_DECLARATIONS = ("resources", "inbox", "archive", "node_modules")


def declaration_files(catalog: str) -> list[str]:
    found = []
    pending = [catalog]
    while pending:
        folder = pending.pop()
        try:
            with os.scandir(folder) as listing:
                entries = [entry for entry in listing if not entry.name.startswith(".")]
        except OSError:
            continue
        skipped = (*_NEVER_DECLARATIONS, "pty") if folder == catalog else _NEVER_DECLARATIONS
        for entry in entries:
            if entry.is_dir(follow_symlinks=False):
                if entry.name not in skipped:
                    pending.append(entry.path)
            elif entry.name.endswith(_SUFFIXES) and entry.is_file(follow_symlinks=False):
                found.append(entry.path)
    return sorted(found, key=lambda path: path.split("/"))
