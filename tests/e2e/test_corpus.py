"""The project's own cells."""

import shutil

import pytest

from runner.cell.corpus import Corpus
from runner.cell.load import load_cell
from runner.cell.scan import scan_cell
from tests.support import ROOT

NAMES = Corpus(ROOT).names()
WITH_MODELS = [
    name for name in NAMES if scan_cell(load_cell(Corpus(ROOT).cell_file(name))).launches
]


@pytest.fixture
def corpus(lab):
    shutil.copytree(ROOT / "cells", lab.root / "cells", symlinks=True, dirs_exist_ok=True)
    for name in ("cellrun.kdl", "AGENT-SPEC.md"):
        shutil.copy(ROOT / name, lab.root)
    return lab


@pytest.mark.sweep
@pytest.mark.timeout(900)
def test_a_rehearsed_night_of_the_whole_corpus_passes(corpus):
    night = corpus.start("overnight", "--run", "--all", "--rehearse")
    out, err = (each.decode() for each in night.communicate())
    assert night.returncode == 0, out + err[-3000:]
    receipts = corpus.root.glob(".eval-runs/overnight/**/receipts/*.json")
    assert sum('"verdict": "PASS"' in path.read_text() for path in receipts) == len(NAMES)


@pytest.mark.sweep
@pytest.mark.parametrize("name", WITH_MODELS)
def test_each_cell_with_a_model_passes_with_the_real_clis(corpus, real_clis, name):
    done = corpus.cellrun("eval", name, "--rehearse", "--real-cli")
    assert done.code == 0, done.out + done.err


@pytest.mark.sweep
@pytest.mark.parametrize("name", NAMES)
def test_each_cells_judges_pass_their_probes(corpus, name):
    done = corpus.cellrun("probe", name, "--strict")
    assert done.code == 0, done.out + done.err
