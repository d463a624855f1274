"""A run reads its cell as it was at the start."""

import pytest

from runner.cell.corpus import Corpus
from runner.cell.digests import digests
from runner.cell.load import load_cell
from runner.world.snapshot import take_snapshot
from tests.support import ROOT, finish, wait_for

WITHOUT = ["", "bubblewrap", "bubblewrap,landlock"]
KDL = """
eval {
  copy "./fixture"
  run "wait" { command "until [ -e %s ]; do sleep 0.02; done"; }
  max-timeout "120s"
  judges {
    judge "own" { exec "bash ./judges/own.sh"; }
    judge "shared" { exec "bash ../_shared/shared.sh"; }
    judge "data" { exec #"grep -q first "$SPEC_DIR/../_shared/data.txt""#; }
    judge "corpus" { exec "grep -q notes ../../NOTES.md && git log --format=%%s | grep -q change"; }
  }
}
"""


@pytest.mark.parametrize("without", WITHOUT)
@pytest.mark.rest_in_sweep
def test_an_edit_and_a_commit_in_mid_run_change_nothing(lab, without):
    lab.cell("c", KDL % (lab.base / "go"), {"judges/own.sh": "true"})
    for path, text in {"shared.sh": "true", "data.txt": "first", "../../NOTES.md": "notes"}.items():
        lab.write(f"cells/_shared/{path}", text)
    lab.commit()
    commit, before = lab.sh("git rev-parse HEAD").out.strip(), load_cell(lab.root / "cells/c/c.kdl")
    wanted = vars(digests(before))

    run = lab.start("eval", "c", "--json", env={"CELLRUN_WITHOUT": without})
    wait_for(lambda: lab.events("started"), "the start")
    for path in ("c/judges/own.sh", "_shared/shared.sh", "_shared/data.txt"):
        lab.write(f"cells/{path}", "false")
    lab.commit()
    (lab.base / "go").touch()
    receipt = finish(run).json
    assert [judge["state"] for judge in receipt["judges"]] == ["passed"] * 5
    assert (receipt["source_commit"], receipt["source_dirty"]) == (commit, False)
    assert receipt["digests"] == wanted
    assert not list(lab.tmp.iterdir())

    after = lab.eval("c", env={"CELLRUN_WITHOUT": without})
    assert [judge["passed"] for judge in after["judges"]] == [True, False, False, False, True]


@pytest.mark.sweep
def test_each_of_our_cells_has_the_same_digests_in_a_snapshot():
    corpus = Corpus(ROOT)
    for name in corpus.names():
        cell = load_cell(corpus.cell_file(name))
        with take_snapshot(cell, corpus) as snapshot:
            assert snapshot.load_cell().folder.is_relative_to(snapshot.root)
            assert digests(snapshot.load_cell()) == digests(cell), name


def test_a_cell_that_is_linked_into_a_corpus_runs_with_its_own_neighbours(lab):
    lab.cell("c", KDL % "/", {"judges/own.sh": "true"})
    for path, text in {"shared.sh": "true", "data.txt": "first", "../../NOTES.md": "notes"}.items():
        lab.write(f"cells/_shared/{path}", text)
    lab.commit()
    (other := lab.base / "autre corpus/cells").mkdir(parents=True)
    (other / "c").symlink_to(lab.root / "cells/c")
    assert lab.eval("c", cwd=other.parent)["verdict"] == "PASS"


@pytest.mark.parametrize("without", WITHOUT)
def test_a_judge_can_search_the_corpus_and_finds_its_work_tree_clean(lab, without):
    script = "find ../../golden -name want.txt | grep . && git diff --quiet HEAD"
    lab.cell(
        "c",
        f'eval {{ run "s" {{ command "true"; }}; max-timeout "60s"\n'
        f'judges {{ judge "j" {{ exec "{script}"; }}; }}; }}',
    )
    lab.write("golden/want.txt", "wanted")
    lab.commit()
    assert lab.eval("c", env={"CELLRUN_WITHOUT": without})["verdict"] == "PASS"


@pytest.mark.parametrize("without", WITHOUT)
@pytest.mark.rest_in_sweep
def test_what_a_judges_program_names_outside_its_cell_is_in_the_snapshot(lab, without):
    judge = """
    from pathlib import Path
    assert (Path(__file__).absolute().parents[2] / "_shared" / "data").read_text() == "first"
    assert Path("../../golden/want.txt").read_text() == "first"
    """
    kdl = KDL.partition("judges {")[0] + 'judges { judge "j" { exec "python judges/j.py"; }; }; }'
    lab.cell("c", kdl % (lab.base / "go"), {"judges/j.py": judge})
    files = [lab.write(path, "first") for path in ("cells/_shared/data", "golden/want.txt")]
    run = lab.start("eval", "c", "--json", env={"CELLRUN_WITHOUT": without})
    wait_for(lambda: lab.events("started"), "the start")
    for file in files:
        file.write_text("second")
    (lab.base / "go").touch()
    assert finish(run).json["verdict"] == "PASS"
