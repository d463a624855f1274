"""A copy of the team's work, in which the team has no say over how it is tested."""

import os
import shutil
from collections.abc import Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from runner.cell.digests import LITTER
from runner.cell.grammar.tests import Tests
from runner.cell.model import RUNNER_FOLDERS, Cell
from runner.judge.suite.manifests import LARGEST_MANIFEST, is_manifest, manifest_for_tests
from runner.util.files import read_or_empty
from runner.util.globs import matches_path
from runner.util.trees import entries_below, walk
from runner.world.build import fixture_files
from runner.world.copying import copy_world, make_way
from runner.world.setup.installed import Installed

CONFIGURATION = (
    *("conftest.py", "pytest.ini", ".pytest.ini", "pytest.toml", ".pytest.toml", "tox.ini"),
    *("setup.cfg", "pyproject.toml", "noxfile.py", "sitecustomize.py", "usercustomize.py"),
    *("entry_points.txt", "package.json", ".npmrc", "node.config.json", ".mocharc*", ".taprc"),
    *("jest.config.*", "jest.setup.*", "vitest.config.*", "vitest.setup.*", "ava.config.*"),
    *("babel.config.*", ".babelrc*"),
)
"""Names of files that can change what a test runner does, in whatever folder they are."""

_RUNNERS = ("pytest", "_pytest", "pluggy", "unittest", "doctest")
"""`python -m` looks in the working folder first, so a module of such a name would be the runner."""
_INSTALLED = ("node_modules", "site-packages")


def is_configuration(name: str) -> bool:
    *folders, last = name.split("/")
    is_a_packages_own = any(folder in _INSTALLED for folder in folders)
    return not is_a_packages_own and any(fnmatchcase(last, it) for it in CONFIGURATION)


def copy_for_tests(
    cell: Cell, tests: Tests, catalog: Path, installed: Sequence[Installed], copy: Path
) -> None:
    """The team's files, with the fixture's test configuration and the held-out tests over them."""
    left_out = {*RUNNER_FOLDERS, *(name for each in installed for name in each.outputs)}
    top = len(str(catalog)) + 1
    copy_world(catalog, copy, lambda it: it.name in LITTER or it.path[top:] in left_out)
    copy.chmod(0o700)
    if (workspace := copy / tests.workspace).resolve() != workspace or not workspace.is_dir():
        make_way(copy, tests.workspace).mkdir()

    runners = [os.path.normpath(f"{tests.workspace}/{name}") for name in _RUNNERS]
    restored = (*tests.restored, *runners, *(f"{name}.*" for name in runners))

    def is_restored(name: str) -> bool:
        return (is_configuration(name) or _matches(name, restored)) and not _matches(
            name, tests.kept
        )

    manifests: dict[str, bytes] = {}
    for parent, folders, files in walk(copy):
        folders[:] = [name for name in folders if name != ".git"]
        for name in (f"{parent}/{it}"[len(str(copy)) + 1 :] for it in files):
            if is_restored(name) or _matches(name, tests.removed):
                if is_manifest(name) and not _matches(name, (*restored, *tests.removed)):
                    manifests[name] = read_or_empty(copy / name, LARGEST_MANIFEST)
                make_way(copy, name)
    for name, source in fixture_files(cell).items():
        if is_restored(name) and not _matches(name, tests.removed):
            shutil.copy(source, make_way(copy, name), follow_symlinks=False)
    for each in installed:
        each.lay_out(copy)
    for folder in tests.held_out:
        for entry in entries_below(folder.source):
            name = os.path.normpath(f"{tests.workspace}/{os.path.relpath(entry, folder.source)}")
            if set(LITTER).isdisjoint(name.split("/")):
                shutil.copy(entry, make_way(copy, name), follow_symlinks=False)
    for name, teams in manifests.items():
        if not (path := copy / name).is_symlink() and path.resolve() == path:
            is_new = not path.exists()
            trusted = b"{}" * name.endswith(".json") if is_new else path.read_bytes()
            if (wanted := manifest_for_tests(name, trusted, teams)) != trusted:
                make_way(copy, name).write_bytes(wanted)


def is_replaced(tests: Tests, name: str) -> bool:
    """Whether nothing that a team does to this file reaches the judge."""
    below = os.path.relpath(name, tests.workspace)
    is_held_out = any(os.path.lexists(it.source / below) for it in tests.held_out)
    is_put_back = _matches(name, tests.restored) and not _matches(name, tests.kept)
    return is_put_back or (is_held_out and not (is_manifest(name) or below.startswith("../")))


def _matches(name: str, globs: Sequence[str]) -> bool:
    return any(glob == "." or matches_path(name, glob) for glob in globs)
