"""A folder as one file, to cross the wire in pieces."""

import os
import tarfile
from collections.abc import Collection, Iterator
from pathlib import Path

from runner.util.errors import UserError

PIECE = 4 << 20
LARGEST = 8 << 30
"""Bytes before compression. A file's holes count, since they are read."""


def pack(folder: Path, parcel: Path, names: Collection[str] | None = None) -> int:
    """With `names`, only those of its entries. Returns the parcel's size."""
    room = LARGEST

    def measured(member: tarfile.TarInfo) -> tarfile.TarInfo:
        nonlocal room
        if (room := room - member.size) < 0:
            raise UserError(f"it is over the limit of {LARGEST >> 30} GB")
        return member

    try:
        with tarfile.open(parcel, "w:gz", compresslevel=1) as archive:
            for name in os.listdir(folder) if names is None else names:
                archive.add(folder / name, name, filter=measured)
    except RecursionError:
        raise UserError("its folders are nested too deeply") from None
    return parcel.stat().st_size


def unpack(parcel: Path, folder: Path) -> None:
    try:
        with tarfile.open(parcel, "r:gz") as archive:
            archive.extraction_filter = _as_our_own
            archive.extractall(folder)
    except (tarfile.TarError, EOFError) as error:
        raise UserError(f"what arrived cannot be unpacked: {error}") from error


def pieces(parcel: Path) -> Iterator[tuple[int, bytes]]:
    with parcel.open("rb") as file:
        for offset in range(0, parcel.stat().st_size, PIECE):
            yield offset, file.read(PIECE)


def _as_our_own(member: tarfile.TarInfo, folder: str) -> tarfile.TarInfo:
    """A judge may look at modes and links, so they stay. Nothing is written outside the folder."""
    tarfile.tar_filter(member, folder)
    return member.replace(uid=os.geteuid(), gid=os.getegid(), uname="", gname="", deep=False)
