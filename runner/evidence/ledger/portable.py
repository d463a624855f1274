"""A receipt as it may be committed: with nothing that names this machine's folders."""

from __future__ import annotations

import contextlib
import os
import re
import sys
import tempfile
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from runner.cell.corpus import Corpus
from runner.evidence.folder import RunFolder
from runner.evidence.receipt import Receipt
from runner.util import codec
from runner.util.errors import UserError
from runner.util.python import PACKAGE

_STARTS_A_PATH = r"(?:(?<![\w.])|(?<=[0-9]m))"
"""Where no name ends, or where a terminal's colour code does."""
_ANY_HOME = _STARTS_A_PATH + r"/(?:home|Users)/[^/\s\"':]+"


def machine_folders(corpus: Corpus, run: RunFolder) -> dict[str, str]:
    """Each folder that a run's output may name, with the word that stands for it."""
    named = [
        (os.path.expanduser("~"), "~"),
        (tempfile.gettempdir(), "$TMPDIR"),
        (sys.base_prefix, "$PYTHON"),
        (sys.prefix, "$PYTHON"),
        (os.path.dirname(PACKAGE), "$CELLRUN"),
        (str(corpus.root), "$CORPUS"),
        (str(run.path.parent), "$RUNS"),
    ]
    with contextlib.suppress(UserError):
        catalog = Path(run.origin().catalog)
        named += [(str(catalog.parent), "$SCRATCH"), (str(catalog), "$CATALOG")]
    return {
        spelling: word
        for folder, word in named
        for spelling in (folder.rstrip("/"), os.path.realpath(folder))
        if spelling.startswith("/") and spelling not in ("/", "/usr", "/usr/local")
    }


def portable(receipt: Receipt, folders: Mapping[str, str]) -> Receipt:
    """The last screen goes: a terminal wraps paths, and a login dialog shows an account."""
    longest_first = sorted(folders, key=len, reverse=True)
    # A folder as short as /tmp is also the end of many relative paths.
    known = [
        rf"{_STARTS_A_PATH if folder.count('/') == 1 else ''}{re.escape(folder)}(?![\w-])"
        for folder in longest_first
    ]
    pattern = re.compile("|".join([*known, _ANY_HOME]))
    data = codec.encode(replace(receipt, catalog=None, last_screen=None))
    cleaned = _each_text(data, lambda text: pattern.sub(lambda at: folders.get(at[0], "~"), text))
    return codec.decode(Receipt, cleaned)


def _each_text(value: Any, change: Callable[[str], str]) -> Any:
    if isinstance(value, dict):
        return {key: _each_text(item, change) for key, item in value.items()}
    if isinstance(value, list):
        return [_each_text(item, change) for item in value]
    return change(value) if isinstance(value, str) else value
