import io
import os
import random
import tarfile

import pytest

from runner.schedule.cluster import parcels
from runner.schedule.cluster.store import WorkerStore
from runner.util.errors import UserError
from runner.util.trees import entries_below

NAMES = ["a", "é b", "-rf", "line\nbreak", "x" * 200, os.fsdecode(b"\xff"), ".git"]


def described(top):
    def one(path):
        if os.path.islink(path):
            return os.readlink(path)
        status, is_folder = os.stat(path), os.path.isdir(path)
        content = None if is_folder else open(path, "rb").read()  # noqa: SIM115
        return status.st_mode, int(status.st_mtime), content, None if is_folder else status.st_nlink

    return {os.path.relpath(entry.path, top): one(entry.path) for entry in entries_below(top)}


@pytest.fixture
def store(tmp_path, monkeypatch):
    monkeypatch.setenv("CELLRUN_WORKER_DIR", str(tmp_path / "store"))
    return WorkerStore.here()


@pytest.mark.parametrize("seed", range(8))
def test_a_seeded_tree_arrives_as_it_was_through_pieces_that_may_be_repeated(
    tmp_path, store, seed, monkeypatch
):
    monkeypatch.setattr(parcels, "PIECE", 100)
    chance, folders, files = random.Random(seed), [tmp_path / "tree"], []
    folders[0].mkdir()
    for number in range(25):
        path = chance.choice(folders) / f"{chance.choice(NAMES)}{number}"
        match chance.randrange(5):
            case 0:
                path.mkdir(mode=chance.choice([0o700, 0o775]))
                folders.append(path)
            case 1:
                path.symlink_to(chance.choice(["/etc/passwd", "../..", "gone"]))
            case 2 if files:
                path.hardlink_to(chance.choice(files))
            case _:
                path.write_bytes(chance.randbytes(chance.randrange(300)))
                path.chmod(chance.choice([0o444, 0o666, 0o755]))
                os.utime(path, (0, chance.randrange(2**31)))
                files.append(path)
    parcels.pack(folders[0], tmp_path / "parcel")
    for offset, piece in parcels.pieces(tmp_path / "parcel"):
        for _ in range(chance.randint(1, 2)):
            store.put("run", offset, piece)
    parcels.unpack(store.snapshot_parcel("run"), tmp_path / "arrived")
    assert described(tmp_path / "arrived") == described(folders[0])


def test_nothing_is_unpacked_outside_the_folder(tmp_path):
    with tarfile.open(tmp_path / "parcel", "w:gz") as archive:
        archive.addfile(tarfile.TarInfo("../outside"), io.BytesIO())
    with pytest.raises(UserError, match="outside"):
        parcels.unpack(tmp_path / "parcel", tmp_path / "folder")
    assert not (tmp_path / "outside").exists()


def test_a_run_is_claimed_once_even_by_a_worker_that_was_restarted(store):
    assert (store.claim("run"), WorkerStore.here().claim("run")) == (True, False)
    store.release("run", keep=False)
    assert not WorkerStore.here().claim("run")


def test_a_world_over_the_limit_stays_behind_and_the_verdict_still_travels(tmp_path, store):
    (run := store.run("run")).world.mkdir(parents=True)
    run.events.touch()
    with (run.world / "holes").open("wb") as file:
        file.truncate(parcels.LARGEST + 1)

    def arriving():
        parcel = store.pack("run")
        (tmp_path / "parcel").write_bytes(store.get(parcel.name, 0))
        with tarfile.open(tmp_path / "parcel") as archive:
            return sorted(archive.getnames()), parcel.lacks

    assert arriving() == (["events.jsonl"], "")
    run.receipt.touch()
    lacks = f"it is over the limit of 8 GB; it stays in {run.path}"
    assert arriving() == (["events.jsonl", "receipt.json"], lacks)
