import shutil
import sys
import zipfile

import pytest

from runner.authoring.scaffold import write_cell
from runner.cell.corpus import Corpus
from runner.cell.digests import digests
from runner.cell.load import load_cell
from runner.cell.scan import scan_cell
from tests.support import ROOT, require

CLAUDE, CODEX = ("claude", "claude-sonnet-5", "medium"), ("codex", "gpt-5.6-sol", "medium")
KINDS = [("claude", 2), ("codex", 1), ("mixed", 4), ("none", 0), ("none", 3)]


def written(folder, cast, seats):
    return load_cell(write_cell(Corpus(folder), "c", cast, seats) / "c.kdl")


@pytest.mark.parametrize(
    ("cast", "seats", "launches"),
    [
        ("claude", None, [CLAUDE, CLAUDE]),
        ("codex", 1, [CODEX]),
        ("mixed", 3, [CLAUDE, CODEX, CLAUDE]),
        ("none", None, []),
        ("none", 2, [None, None]),
    ],
)
def test_the_flags_choose_the_seats(tmp_path, cast, seats, launches):
    cell = written(tmp_path, cast, seats)
    found = [scan_cell(cell).seat_launch(seat.id) for seat in cell.seats]
    assert [each and (each.harness, each.model, each.effort) for each in found] == launches


def test_the_same_flags_write_the_same_cell_anywhere(tmp_path):
    first, second = (digests(written(tmp_path / name, "mixed", 2)) for name in ("a", "b é"))
    assert first == second


def test_new_cells_keep_a_corpus_and_its_catalog_passing_check(lab):
    assert lab.cellrun("new", "first", "--harness", "none").code == 0
    assert lab.cellrun("catalog", "--write").code == 0
    done = lab.cellrun("new", "second", "--harness", "mixed", cwd=lab.root / "cells/first")
    assert done.out.startswith("wrote ../second: ")
    assert "second" in (lab.root / "CATALOG.md").read_text()
    checked = lab.cellrun("check", "--strict")
    assert checked.code == 0, checked.out


@pytest.mark.parametrize(
    ("args", "said"),
    [
        (["taken"], "already exists"),
        (["../up"], "cannot name a cell"),
        (["_shared"], "cannot name a cell"),
        (["c", "--harness", "mixed", "--seats", "1"], "takes 2 to 20 seats"),
        (["c", "--seats", "0"], "takes 1 to 20 seats"),
        (["taken", "--force"], "never overwritten"),
        (["--rehearsal-from", "last", "--seats", "2"], "takes the seats from the run"),
        ([], "NAME"),
    ],
)
def test_a_wrong_call_is_refused_and_writes_nothing(lab, args, said):
    lab.write("cells/taken/notes", "mine")
    before = sorted(lab.base.rglob("*"))
    done = lab.cellrun("new", *args)
    assert (done.code, said in done.err) == (2, True), done.err
    assert sorted(lab.base.rglob("*")) == before


def test_without_git_no_half_of_a_cell_is_left(lab):
    done = lab.cellrun("new", "c", env={"PATH": str(lab.tmp)})
    assert (done.code, "git is not on PATH" in done.err) == (2, True)
    assert not any((lab.root / "cells").iterdir())


@pytest.mark.sweep
@pytest.mark.parametrize(("cast", "seats"), KINDS)
def test_each_kind_of_new_cell_passes_every_free_check(lab, real_clis, cast, seats):
    (lab.root / "cells").rmdir()
    for args in (
        ["new", "c", "--harness", cast, "--seats", seats],
        ["check", "--strict"],
        ["probe", "c", "--strict"],
        ["eval", "c", "--rehearse", "--real-cli"],
    ):
        done = lab.cellrun(*args)
        assert done.code == 0, done.out + done.err


@pytest.mark.sweep
def test_a_wheel_has_every_template(lab):
    require(lab.run([sys.executable, "-c", "import setuptools"]).code == 0, "setuptools")
    shutil.copytree(ROOT / "runner", lab.root / "runner")
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, lab.root)
    build = "from setuptools.build_meta import build_wheel; build_wheel('dist')"
    built = lab.run([sys.executable, "-c", build])
    assert built.code == 0, built.err
    templates = (ROOT / "runner/authoring/templates").rglob("*.*")
    with zipfile.ZipFile(next(lab.root.glob("dist/*.whl"))) as wheel:
        assert {str(path.relative_to(ROOT)) for path in templates} <= set(wheel.namelist())
