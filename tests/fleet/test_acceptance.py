"""What st2's 17 model-free cells need of `st2` and `pty`, exercised inside cells.

The corpus's own cells cover most rows. Each script in data/ covers the rest of one.
"""

import shutil
from pathlib import Path

import pytest

from tests.support import require

CELLS = {
    "agent-spec-resource-bindings": ["agent-spec-resource-bindings"],
    "catalog-isolation": ["two-networks-coexist"],
    "context-restart": ["context-resource-continuity"],
    "hook-materialization": ["hook-integrity"],
    "network-health": ["st2-doctor-structure", "st2-network"],
    "presence-ding": ["presence-ding-matrix"],
    "reconcile-retirement": ["reconcile-retire-keep"],
    "render-safety": ["render-target-safety", "shared-workspace-render-ownership"],
}
"""Each of our cells, with those of st2 whose needs it covers."""

DATA = Path(__file__).parent / "data"
SCRIPTS = sorted(path.stem for path in DATA.glob("*.sh") if path.stem != "common")


def assert_passes(receipt):
    failed = [judge for judge in receipt["judges"] if not (judge["passed"] or judge["signal"])]
    assert not failed, "\n".join(f"{each['name']}\n{each['output_tail']}" for each in failed)
    assert (receipt["verdict"], receipt["cleanup"]) == ("PASS", "green")


@pytest.mark.parametrize("name", CELLS)
def test_an_acceptance_cell_passes_and_leaves_no_process(lab, name):
    lab.copy_cell("_agent-spec")
    lab.copy_cell(name)
    assert_passes(lab.eval(name))
    assert not lab.processes()


@pytest.mark.parametrize("name", SCRIPTS)
def test_a_step_gets_what_the_st2_cell_needs(lab, name):
    require(shutil.which("jq") and shutil.which("script"), "jq and script")
    lab.copy_cell("_agent-spec")
    steps = f'copy "../_agent-spec"; copy "./fixture"; run "row" {{ command "bash {name}.sh"; }}'
    cell = lab.cell("row", f'eval {{ {steps}; max-timeout "240s"; }}')
    shutil.copytree(DATA, cell / "fixture", dirs_exist_ok=True)
    assert_passes(lab.eval("row"))


@pytest.mark.sweep
@pytest.mark.parametrize("name", CELLS)
def test_every_judge_of_an_acceptance_cell_is_seen_to_fail(lab, name):
    lab.copy_cell("_agent-spec")
    lab.copy_cell(name)
    done = lab.cellrun("probe", name, "--strict")
    assert done.code == 0, done.out
