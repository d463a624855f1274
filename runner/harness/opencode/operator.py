"""The operator's own OpenCode files: the providers that they define, and the stored logins."""

import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from runner.harness.operator import read_settings
from runner.harness.session import Row
from runner.util.errors import UserError
from runner.util.text import read_text

_LARGEST = 16 << 20
_STRING = r'("(?:[^"\\]|\\.)*+")'
_COMMENT = re.compile(rf"{_STRING}|//[^\n]*|/\*.*?\*/", re.DOTALL)
_LAST_COMMA = re.compile(rf"{_STRING}|,(?=\s*[}}\]])", re.DOTALL)
_FOLDERS = {
    "XDG_CONFIG_HOME": ".config",
    "XDG_DATA_HOME": ".local/share",
    "XDG_STATE_HOME": ".local/state",
}


def private_paths(environ: Mapping[str, str]) -> list[Path]:
    """Not all of `~/.opencode`, where its installer puts the program."""
    home = Path(environ.get("HOME", "/"))
    usual = [home / folder / "opencode" for folder in _FOLDERS.values()]
    moved = [_folder(environ, variable) for variable in _FOLDERS]
    linked = [file for file in (auth_file(environ),) if file.is_symlink()]
    return [*dict.fromkeys([*moved, *usual, *_settings_files(environ), *linked])]


def auth_file(environ: Mapping[str, str]) -> Path:
    return _folder(environ, "XDG_DATA_HOME") / "auth.json"


def stored_logins(environ: Mapping[str, str]) -> dict[str, Row]:
    return tables_in(read_settings(auth_file(environ)))


def defined_providers(environ: Mapping[str, str]) -> dict[str, tuple[Path, Row]]:
    """Each one's entry, from the last file that has one, with that file."""
    found: dict[str, tuple[Path, Row]] = {}
    for file in _settings_files(environ):
        for name, entry in tables_in(_read(file).get("provider")).items():
            found[name] = file, merged(found[name][1], entry) if name in found else entry
    return found


def filled_in(value: Any, file: Path, environ: Mapping[str, str]) -> Any:
    """With each `{env:NAME}` and `{file:PATH}` replaced, as OpenCode replaces them."""

    def content(found: re.Match[str]) -> str:
        if found[1] == "env":
            return environ.get(found[2], "").strip()
        path = re.sub("^~(?=/)", lambda _: environ.get("HOME", "/"), found[2])
        return read_text((file.parent / path).resolve(), _LARGEST).strip()

    if isinstance(value, dict):
        return {name: filled_in(each, file, environ) for name, each in value.items()}
    return re.sub(r"\{(env|file):([^}]+)\}", content, value) if isinstance(value, str) else value


def tables_in(value: object) -> dict[str, Row]:
    pairs = value.items() if isinstance(value, dict) else ()
    return {name: table for name, table in pairs if isinstance(table, dict)}


def merged(below: Mapping[str, Any], above: Mapping[str, Any]) -> Row:
    both = tables_in(below).keys() & tables_in(above).keys()
    return {**below, **above, **{name: merged(below[name], above[name]) for name in both}}


def _folder(environ: Mapping[str, str], variable: str) -> Path:
    usual = Path(environ.get("HOME", "/"), _FOLDERS[variable])
    return Path(environ.get(variable) or usual) / "opencode"


def _settings_files(environ: Mapping[str, str]) -> list[Path]:
    names, config = ("opencode.json", "opencode.jsonc"), _folder(environ, "XDG_CONFIG_HOME")
    files = [config / name for name in ("config.json", *names)]
    files += [Path(it).absolute()] if (it := environ.get("OPENCODE_CONFIG")) else []
    folders = [Path(environ.get("HOME", "/"), ".opencode")]
    folders += [Path(it).absolute()] if (it := environ.get("OPENCODE_CONFIG_DIR")) else []
    return [*files, *(folder / name for folder in folders for name in names)]


def _read(file: Path) -> Row:
    """Any of these files may have comments, and a comma after a last entry."""
    text = read_text(file.resolve(), _LARGEST) if file.is_file() else ""
    for surplus in (_COMMENT, _LAST_COMMA):
        text = surplus.sub(lambda found: found[1] or "", text)
    try:
        return {**json.loads(text.strip() or "{}")}
    except (ValueError, TypeError, RecursionError) as error:
        hint = "mend it: cellrun reads it to learn who pays for the model"
        raise UserError(f"{file}: cannot be read as settings: {error}", hint) from error
