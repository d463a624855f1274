"""From the world in which a setup ran to its result: what it added, and how a world gets that."""

import hashlib
import os
import re
import stat
from collections.abc import Iterator, Mapping
from pathlib import Path

from runner.cell.digests import LITTER, describe
from runner.cell.model import SetupStep
from runner.util.files import read_or_empty, remove_tree
from runner.util.globs import matches_path
from runner.util.trees import walk
from runner.world.setup.installed import LARGEST_COPY, Installed

Listing = Mapping[str, tuple[str, str] | None]
"""What describes each file and link of a world. A folder has None."""

_PASSED_OVER = (".git", *LITTER)
_OF_ITS_OWN = re.compile(r"/site-packages(?:/[^/]+\.dist-info)?$")
_NO_WRITING = ~(stat.S_IWUSR | stat.S_IWGRP | stat.S_IWOTH)


def listing(world: Path) -> Listing:
    found: dict[str, tuple[str, str] | None] = {}
    for parent, folders, files in walk(world):
        folders[:] = [name for name in folders if name not in _PASSED_OVER]
        found |= {_name(world, parent, name): None for name in folders}
        found |= {_name(world, parent, name): _described(f"{parent}/{name}") for name in files}
    return found


def harvest(world: Path, before: Listing, setup: SetupStep) -> Installed:
    """Leave only what is new in `world`, and make that read-only.

    The fixture goes, so that nothing can import the unfixed code from here by mistake.
    """
    dropped = [name for name, was in before.items() if was and was != _described(world / name)]
    outputs = sorted(_keep_only_the_new(world, before))
    opened: set[str] = set()
    rewritten, needs, uses_home = [], set(), False
    home, mention = world.with_name("home"), os.fsencode(world)
    for output in outputs:
        entries = list(_entries(world, output))
        is_small = sum(status.st_size for _, status in entries) <= LARGEST_COPY
        for name, status in entries:
            is_own = is_small or any(matches_path(name, glob) for glob in setup.writable)
            if stat.S_ISDIR(status.st_mode):
                # With a folder of its own, a team can add a package.
                # uv takes a package for installed only if its record is a real folder.
                if is_own or name == output or _OF_ITS_OWN.search(name):
                    opened |= {name, *_folders_above(name, output)}
            elif stat.S_ISLNK(status.st_mode):
                written = os.readlink(world / name)
                target = Path(os.path.normpath((world / name).parent / written))
                uses_home |= target.is_relative_to(home)
                if not target.is_relative_to(world):
                    needs |= {str(target)} if os.path.exists(target) else set()
                elif os.path.isabs(written) or not target.is_relative_to(world / output):
                    opened.update(_folders_above(name, output))
            elif not stat.S_ISREG(status.st_mode):
                (world / name).unlink()
            elif _names(mention, world, name, status):
                rewritten.append(name)
                opened.update(_folders_above(name, output))
    # Package managers keep their downloads there, and some of them their tokens.
    for path in home.iterdir():
        if not (uses_home and path.name == ".local"):
            remove_tree(path)
    outputs = [name for name in outputs if os.path.lexists(world / name)]
    for name, status in (each for output in outputs for each in _entries(world, output)):
        if not stat.S_ISLNK(status.st_mode):
            os.chmod(world / name, stat.S_IMODE(status.st_mode) & _NO_WRITING)
    return Installed(
        world=world,
        outputs=tuple(outputs),
        opened=tuple(sorted(opened)),
        rewritten=tuple(rewritten),
        writable=setup.writable,
        needs=tuple(sorted(needs)),
        dropped=tuple(sorted(dropped)),
        fingerprint=fingerprint(world),
    )


def fingerprint(world: Path) -> str:
    """Changes when a file does. Python's own caches do not count: root's imports write them."""
    digest = hashlib.sha256()
    for parent, folders, files in walk(world):
        folders[:] = [name for name in folders if name not in LITTER]
        for path in (f"{parent}/{name}" for name in files):
            status = os.lstat(path)
            digest.update(ascii((path, status.st_size, status.st_ctime_ns)).encode())
    return digest.hexdigest()


def _keep_only_the_new(world: Path, before: Listing) -> Iterator[str]:
    for parent, folders, files in walk(world):
        for entry in (*folders, *files):
            name = _name(world, parent, entry)
            if name not in before and entry not in _PASSED_OVER:
                yield name
            elif entry in files or entry in _PASSED_OVER or before[name]:
                remove_tree(world / name)
        folders[:] = [it for it in folders if before.get(_name(world, parent, it), ()) is None]


def _names(mention: bytes, world: Path, name: str, status: os.stat_result) -> bool:
    """Node finds a module by its real path, so a package there must not be split in two."""
    if status.st_size > LARGEST_COPY or "node_modules" in name.split("/"):
        return False
    content = read_or_empty(world / name, LARGEST_COPY)
    return mention in content and b"\0" not in content


def _entries(world: Path, output: str) -> Iterator[tuple[str, os.stat_result]]:
    yield output, (status := (world / output).lstat())
    for parent, folders, files in walk(world / output) if stat.S_ISDIR(status.st_mode) else ():
        for name in (*folders, *files):
            yield _name(world, parent, name), os.lstat(f"{parent}/{name}")


def _folders_above(name: str, output: str) -> Iterator[str]:
    while name != output:
        yield (name := os.path.dirname(name))


def _name(world: Path, parent: str, name: str) -> str:
    return f"{parent}/{name}"[len(str(world)) + 1 :]


def _described(path: str | Path) -> tuple[str, str]:
    is_there = os.path.islink(path) or os.path.isfile(path)
    return describe(str(path), follow=False) if is_there else ("absent", "")
