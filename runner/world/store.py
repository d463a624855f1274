"""Storing a world, so that it can be judged again."""

import contextlib
import errno
import filecmp
import os
import stat
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from runner.util.files import is_inside, remove_tree
from runner.util.redaction import Redactor
from runner.util.trees import walk
from runner.world.copying import TreeCopier
from runner.world.scratch import Scratch

_LONGEST_HOLES = 1 << 20


@dataclass(frozen=True)
class Milestones:
    """When the world was built and when its team began, as the file system tells time."""

    built: int = 0
    started: int = 0

    @classmethod
    def now(cls, folder: Path) -> Self:
        """Files are stamped by a coarser clock than the system's, so a folder's stamp is read."""
        os.utime(folder)
        return cls(moment := folder.stat().st_ctime_ns, moment)


class WorldStore(TreeCopier):
    """A file that is the same as in an earlier stored world is a hard link to that one."""

    def __init__(
        self,
        scratch: Scratch,
        redactor: Redactor,
        times: Milestones,
        earlier: Path | None,
        room: float,
    ) -> None:
        """`room` is the most bytes that the world may take."""
        super().__init__()
        self.redacted: list[str] = []
        self.stranded: list[str] = []
        """Links into the seats' homes and temporary folder, which are not stored."""
        self._scratch, self._redactor, self._times = scratch, redactor, times
        self._earlier, self._room = earlier, room
        self._shared: set[int] = set()

    def store(self, target: Path) -> None:
        """All or nothing. Raises `OSError` for a full disk, or a world that is too large."""
        partial = target.with_name(f"{target.name}.partial")
        try:
            self.copy(self._scratch.catalog, partial)
            if stat.S_ISDIR(mode := partial.lstat().st_mode):
                partial.chmod(mode | stat.S_IRWXU)  # Renaming a folder writes to it.
                partial.rename(target)
        finally:
            remove_tree(partial)

    def copy_link(self, original: str, copy: str) -> None:
        super().copy_link(original, copy)
        if any(is_inside(original, it) for it in (self._scratch.homes, self._scratch.temporary)):
            self.stranded.append(self.name_of(original))

    def copy_file(self, original: str, copy: str, status: os.stat_result) -> None:
        self._room -= (taken := status.st_blocks * 512)
        if self._room < 0:
            raise OSError(errno.EDQUOT, "it is over the limit on disk")
        has_long_holes = status.st_size - taken > _LONGEST_HOLES  # Comparing would read them.
        is_old = status.st_ctime_ns < self._times.started
        may_share = self._earlier and is_old and not has_long_holes
        if not (may_share and self._share(original, copy, status)):
            super().copy_file(original, copy, status)
            # Whatever the fixture held is public.
            if status.st_ctime_ns >= self._times.built and self._redactor.file(copy):
                self.redacted.append(self.name_of(original))

    def _share(self, original: str, copy: str, status: os.stat_result) -> bool:
        """Only for a file from before the team began, whose exact time therefore says nothing."""
        with contextlib.suppress(OSError):
            old = os.lstat(twin := f"{self._earlier}/{self.name_of(original)}")
            alike = (old.st_mode, old.st_size) == (status.st_mode, status.st_size)
            if alike and old.st_ino not in self._shared and filecmp.cmp(original, twin, False):
                os.link(twin, copy)
                self._shared.add(old.st_ino)
                return True
        return False


def some_of(names: list[str], most: int = 10) -> str:
    more = f" and {len(names) - most:,} more" if names[most:] else ""
    return ", ".join(name[:200] for name in sorted(names)[:most]) + more


def fingerprint(catalog: Path, ignored: tuple[str, ...]) -> int:
    """Changes whenever a file does, but for those under the `ignored` top-level names."""
    marks = []
    for parent, folders, files in walk(catalog):
        if parent == str(catalog):
            folders[:] = [name for name in folders if name not in ignored]
        for path in (os.path.join(parent, name) for name in files):
            with contextlib.suppress(OSError):
                marks.append((path, os.lstat(path).st_mtime_ns))
    return hash(frozenset(marks))
