import os
import shutil
import stat

from runner.cell.load import load_cell
from runner.world.build import build_world
from runner.world.copying import copy_world
from runner.world.scratch import Scratch, sweep

KDL = 'eval { copy "../_base"; copy "./fixture"; run "a" { command "true"; }; max-timeout "1s"; }'


def test_a_committed_fixture_becomes_a_working_repository_with_its_modes_and_links(lab):
    lab.write("cells/_base/work/run.sh", "old")
    lab.write("cells/_base/private/note", "kept").parent.chmod(0o700)
    folder = lab.cell("c", KDL, {"fixture/work/run.sh": "#!/bin/sh\n"})
    (folder / "fixture/work/link").symlink_to("run.sh")
    freeze = "git init -q && git add . && git commit -qm seed && git gc -q && mv .git _git"
    assert (
        lab.sh(f"{freeze} && find . -type d -empty -delete", cwd=folder / "fixture/work").code == 0
    )
    assert not (folder / "fixture/work/_git/refs").exists()

    catalog = lab.base / "catalog"
    catalog.mkdir()
    build_world(load_cell(folder / "c.kdl"), catalog)
    status = lab.sh("git status --porcelain && git log --format=%s", cwd=catalog / "work")
    assert (status.out, status.code) == ("seed\n", 0)
    assert os.readlink(catalog / "work/link") == "run.sh"
    assert os.access(catalog / "work/run.sh", os.X_OK)
    assert stat.S_IMODE((catalog / "private").stat().st_mode) == 0o700


def test_storing_follows_no_link_and_is_not_stalled_by_a_pipe(tmp_path):
    world = tmp_path / "world"
    world.mkdir()
    (world / "out").symlink_to(tmp_path)
    os.mkfifo(world / "pipe")
    (world / "old").touch()
    os.utime(world / "old", (5, 5))
    assert copy_world(world, tmp_path / "copy") == []
    assert sorted(os.listdir(tmp_path / "copy")) == ["old", "out"]
    assert ((tmp_path / "copy/out").is_symlink(), (tmp_path / "copy/old").stat().st_mtime) == (
        True,
        5,
    )


def test_a_sweep_spares_live_and_kept_catalogs_and_a_kept_one_survives_reuse(tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    live, kept = Scratch.create(), Scratch.create()
    (kept.catalog / "work").write_text("mine")
    kept.release(keep=True)
    stale = shutil.copytree(live.root, tmp_path / "cellrun-run-stale")
    sweep()
    assert (live.catalog.exists(), stale.exists()) == (True, False)

    again = Scratch.claim(kept.root)
    assert not os.listdir(again.catalog)
    again.release()
    live.release()
    assert [path.read_text() for path in tmp_path.glob("*/catalog/*")] == ["mine"]
