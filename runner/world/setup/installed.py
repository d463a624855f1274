"""One result of a setup, and putting it into a world.

The result stays in the cache, at the path where it was made. A world gets a thin frame of real
folders and small files, with links for all the rest. Files that name the world in which the setup
ran, such as a script's first line or the record of an editable install, are written anew. So the
team's own code is what its tests import.
"""

import os
import shlex
import shutil
import stat
from dataclasses import dataclass
from pathlib import Path

from runner.util.globs import matches_path
from runner.world.copying import make_way

SCHEMA = 1
LARGEST_COPY = 1 << 20


@dataclass(frozen=True)
class Installed:
    """Its names are relative to a catalog."""

    world: Path
    """Where the setup ran."""
    outputs: tuple[str, ...]
    """Each file and topmost folder that it added."""
    opened: tuple[str, ...]
    """The folders that each world has of its own."""
    rewritten: tuple[str, ...]
    """The text files that name `world`."""
    writable: tuple[str, ...]
    """Globs for what is copied whatever its size."""
    needs: tuple[str, ...]
    """What its links lead to elsewhere on this machine, such as an interpreter."""
    dropped: tuple[str, ...]
    """The fixture's files that the setup changed. No world gets those changes."""
    fingerprint: str
    schema: int = SCHEMA

    @property
    def folder(self) -> Path:
        return self.world.parent

    def lay_out(self, catalog: Path) -> None:
        """Replace whatever the catalog has in the places of the outputs."""
        opened, rewritten = set(self.opened), set(self.rewritten)
        pending = [(name, make_way(catalog, name)) for name in self.outputs]
        while pending:
            name, target = pending.pop()
            status = (source := self.world / name).lstat()
            is_writable = any(matches_path(name, glob) for glob in self.writable)
            if stat.S_ISLNK(status.st_mode):
                target.symlink_to(os.readlink(source).replace(str(self.world), str(catalog), 1))
            elif name in opened:
                target.mkdir()
                pending += ((f"{name}/{it}", target / it) for it in os.listdir(source))
            elif stat.S_ISREG(status.st_mode) and (is_writable or status.st_size <= LARGEST_COPY):
                if name in rewritten:
                    target.write_bytes(self._moved(source.read_bytes(), catalog))
                else:
                    shutil.copyfile(source, target)
                target.chmod(stat.S_IMODE(status.st_mode) | stat.S_IWUSR)
                # A build tool goes by the order of these times, and Python by their value.
                os.utime(target, ns=(status.st_atime_ns, status.st_mtime_ns))
            else:
                target.symlink_to(source)

    def _moved(self, text: bytes, catalog: Path) -> bytes:
        old, new = os.fsencode(self.world), os.fsencode(catalog)
        if b" " in new and text.startswith(b"#!" + old):  # The kernel would split the path.
            rest = text.removeprefix(b"#!" + old).replace(old, new)
            return b"#!/usr/bin/env -S " + os.fsencode(shlex.quote(str(catalog))) + rest
        return text.replace(old, new)
