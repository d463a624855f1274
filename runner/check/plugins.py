"""The plugins of a repository, found by their manifests and by the marketplaces that list them."""

import json
import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from runner.check.problem import Doubt, guarded, place_of
from runner.check.tree import LARGEST_TEXT, Tree
from runner.spec.place import Place, SourceError
from runner.util.files import read_or_empty
from runner.util.text import decode

_CLAUDE = ".claude-plugin"
_HOMES = (_CLAUDE, ".cursor-plugin", ".codex-plugin", ".github/plugin")
_COMPONENTS = ("agents", "commands", "skills")
_OTHER_PATHS = ("hooks", "mcpServers", "lspServers", "outputStyles")


class Plugins:
    def __init__(self, tree: Tree, files: Iterable[Path]) -> None:
        self._tree = tree
        self._components: dict[Path, tuple[str, Path]] = {}
        """For each file or folder that holds them: which components, and of which plugin."""
        self.manifests = [path for path in files if _top_of(path)]
        self.problems = [
            problem for path in self.manifests for problem in guarded(self._read, path, path)
        ]

    def component(self, path: Path) -> str | None:
        """`agents`, `commands` or `skills`, if a plugin would load this Markdown file as one."""
        holder = self._holder(path)
        if holder is None:
            return None
        # Agents keep notes in folders beside them.
        is_nested = holder not in (path, path.parent)
        kind = self._components[holder][0]
        return None if is_nested and kind == "agents" and not self._has_header(path) else kind

    def top_of(self, path: Path) -> Path | None:
        """The folder of the plugin that a file is a component of."""
        return self._components[holder][1] if (holder := self._holder(path)) else None

    def _holder(self, path: Path) -> Path | None:
        return next((at for at in (path, *path.parents) if at in self._components), None)

    def _has_header(self, path: Path) -> bool:
        return decode(read_or_empty(self._tree.note(path).resolve(), LARGEST_TEXT)).startswith(
            "---"
        )

    def _read(self, path: Path) -> Iterator[SourceError]:
        top, text = _top_of(path) or path.parent, self._tree.text(path)
        if path.name == "plugin.json":
            self._components |= {top / kind: (kind, top) for kind in _COMPONENTS}
        try:
            manifest = json.loads(text)
        except ValueError as error:
            place = Place(path, getattr(error, "lineno", 1))
            raise place.error(f"not JSON: {getattr(error, 'msg', error)}", "mend it") from None
        if not isinstance(manifest, dict):
            raise Place(path).error("this manifest is no JSON object", 'write {"name": "..."}')
        if not (isinstance(name := manifest.get("name"), str) and name.strip()):
            yield Place(path).error("this manifest has no `name`", 'add "name": "..."')
        for kind in _COMPONENTS:
            if self._tree.exists(path.parent / kind) and not _lists(manifest, path, kind):
                yield Place(path.parent / kind).error(
                    f"a plugin's {kind} are not looked for here",
                    f"move the folder to {self._tree.relative(top / kind)}",
                )
        if path.name == "plugin.json":
            yield from self._add(path, text, top, manifest)
            return
        settings, entries = manifest.get("metadata"), manifest.get("plugins")
        shared = settings.get("pluginRoot") if isinstance(settings, dict) else None
        bases = [top, *([top / shared] if isinstance(shared, str) else [])]
        for entry in entries if isinstance(entries, list) else ():
            # Any other source is a repository or a package.
            if isinstance(entry, dict) and isinstance(source := entry.get("source"), str):
                folders = (Path(os.path.normpath(base / source)) for base in bases)
                if folder := next(filter(self._tree.exists, folders), None):
                    self._components |= {folder / kind: (kind, folder) for kind in _COMPONENTS}
                    yield from self._add(path, text, folder, entry)
                elif ":" not in source:
                    yield _missing(path, text, "plugin", source)

    def _add(
        self, path: Path, text: str, top: Path, manifest: Mapping[str, Any]
    ) -> Iterator[SourceError]:
        for kind in (*_COMPONENTS, *_OTHER_PATHS):
            for written in _paths(manifest, kind):
                target = Path(os.path.normpath(top / written))
                if not self._tree.exists(target):
                    yield _missing(path, text, kind, written)
                elif target != top and kind in _COMPONENTS:
                    self._components[target] = (kind, top)


def _top_of(manifest: Path) -> Path | None:
    if manifest.name in ("plugin.json", "marketplace.json"):
        for home in _HOMES:
            if str(manifest.parent).endswith(f"/{home}"):
                return manifest.parents[home.count("/") + 1]
    return None


def _paths(manifest: Mapping[str, Any], kind: str) -> list[str]:
    listed = manifest.get(kind)
    values = listed if isinstance(listed, list) else [listed]
    return [each for each in values if isinstance(each, str) and not {*"*$:"} & set(each)]


def _lists(manifest: Mapping[str, Any], path: Path, kind: str) -> bool:
    return any(f"{path.parent.name}/{kind}" in each for each in _paths(manifest, kind))


def _missing(manifest: Path, text: str, kind: str, written: str) -> SourceError:
    """Plugins for the other products are often put together by a build."""
    return (SourceError if manifest.parent.name == _CLAUDE else Doubt)(
        place_of(manifest, text, f'"{written}"'),
        f"the {kind} path `{written}` leads nowhere",
        "correct the path, which starts at the plugin's top, or remove it",
    )
