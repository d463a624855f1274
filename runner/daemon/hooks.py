"""Installed hook sets. Each is named after its bytes, so an upgrade changes no old one."""

from __future__ import annotations

import hashlib
import json
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from runner import __version__
from runner.util import codec, quickjson
from runner.util.errors import UserError
from runner.util.files import read_regular
from runner.util.text import read_text
from runner.world.toolbox import HOOK_SCRIPTS, hook_script, install_hooks

SCHEMA = 1

_MANIFEST = "manifest.json"
_RECEIPT = "current.json"
_SET = re.compile(r"sha256-[0-9a-f]{64}")
_LARGEST_FILE = 1 << 20
_INSTALL = "run `st2 hooks install`"


@dataclass(frozen=True)
class Hooks:
    named: Path
    """`$ST_HOOKS` or its default: a root, or one set in it, which is what tasks are given."""

    @classmethod
    def selected(cls, state_home: str | Path) -> Hooks:
        named = os.environ.get("ST_HOOKS") or Path(state_home, "st2/hooks")
        return cls(Path(os.path.abspath(named)))

    @property
    def root(self) -> Path:
        is_set = _SET.fullmatch(self.named.name) and self.named.parent.name == "sets"
        return self.named.parent.parent if is_set else self.named

    @property
    def receipt(self) -> Path:
        return self.root / _RECEIPT

    def install(self, *, replace: bool) -> Path:
        """Write this build's set and select it. Returns its folder."""
        manifest = _own_manifest()
        if self.receipt.exists() and not replace:
            self._refuse_to_replace(manifest["hookset"])
        folder: Path = self.root / manifest["directory"]
        install_hooks(folder)
        for name in HOOK_SCRIPTS:
            (folder / name).chmod(0o755)
        codec.write(folder / _MANIFEST, manifest, indent=2)
        codec.write(self.receipt, manifest | {"version": __version__}, indent=2)
        return folder

    def verify(self) -> Path:
        """The folder of the selected set. A folder that directly holds the scripts is a set."""
        if self.named != self.root:
            return _verified(self.named)
        if not self.receipt.exists():
            if all(os.access(self.root / name, os.X_OK) for name in HOOK_SCRIPTS):
                return self.root
            raise UserError(f"no hook set is installed in {self.root}", _INSTALL)
        receipt = _read(self.receipt)
        folder = _verified(self.root / "sets" / receipt["hookset"])
        if not _read(folder / _MANIFEST).items() <= receipt.items():
            raise UserError(f"{self.receipt} does not match its hook set", _INSTALL)
        return folder

    def verify_own(self) -> Path:
        return _verified(self.root / _own_manifest()["directory"])

    def problem(self) -> UserError | None:
        try:
            self.verify()
        except UserError as error:
            return error
        return None

    def folder(self) -> Path:
        """What `$ST_HOOKS` stands for in a task or a directive."""
        return self.named if self.problem() else self.verify()

    def _refuse_to_replace(self, ours: str) -> None:
        hint = "run `st2 hooks install --replace`"
        try:
            selected = _read(self.receipt)
        except UserError as error:
            raise UserError(error.message, hint) from None
        if selected["hookset"] != ours and not _is_older(str(selected.get("version"))):
            raise UserError(f"a different hook set is selected: {selected['hookset']}", hint)


def _verified(folder: Path) -> Path:
    manifest = _read(folder / _MANIFEST)
    digests = {}
    for name in HOOK_SCRIPTS:
        try:
            digests[name] = _digest(read_regular(folder / name, _LARGEST_FILE))
        except OSError as error:
            raise UserError(f"{folder / name}: {error.strerror}", _INSTALL) from None
        if digests[name] != manifest["files"].get(name):
            raise UserError(f"{folder / name} has changed since it was installed", _INSTALL)
        if not os.access(folder / name, os.X_OK):
            raise UserError(f"{folder / name} is not executable", _INSTALL)
    if manifest != _manifest(digests) or manifest["hookset"] != folder.name:
        raise UserError(f"{folder / _MANIFEST} has changed since it was installed", _INSTALL)
    return folder


def _own_manifest() -> dict[str, Any]:
    return _manifest({name: _digest(os.fsencode(hook_script(name))) for name in HOOK_SCRIPTS})


def _manifest(files: Mapping[str, str]) -> dict[str, Any]:
    name = _digest(json.dumps(files, sort_keys=True).encode()).replace(":", "-")
    return {"schema": SCHEMA, "hookset": name, "directory": f"sets/{name}", "files": files}


def _digest(data: bytes) -> str:
    return f"sha256:{hashlib.sha256(data).hexdigest()}"


def _is_older(version: str) -> bool:
    from packaging.specifiers import SpecifierSet

    return SpecifierSet(f"<{__version__}").contains(version)


def _read(path: Path) -> dict[str, Any]:
    if not path.exists():
        raise UserError(f"{path} is missing", _INSTALL)
    match fields := quickjson.object_in(read_text(path, _LARGEST_FILE).encode()):
        case {"schema": 1, "hookset": str(name), "files": dict()} if _SET.fullmatch(name):
            return fields
    raise UserError(f"{path} does not describe a hook set of schema {SCHEMA}", _INSTALL)
