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
    "desired-state": [],
    "hook-materialization": ["hook-integrity"],
    "network-health": ["st2-doctor-structure", "st2-network"],
    "presence-ding": ["presence-ding-matrix"],
    "reconcile-retirement": ["reconcile-retire-keep"],
    "render-safety": ["render-target-safety", "shared-workspace-render-ownership"],
}
"""Each of our cells, with those of st2 whose needs it covers."""
COSTLY = (
    "catalog-isolation",
    "context-restart",
    "desired-state",
    "network-health",
    "presence-ding",
)

DATA = Path(__file__).parent / "data"
SLOW = {"presence-ding-matrix"}
"""It waits out the 15 seconds before a failed notice is tried again."""
QUICK = {path.stem for path in DATA.glob("*.sh")} - {"common"} - SLOW


def assert_passes(receipt):
    failed = [judge for judge in receipt["judges"] if not (judge["passed"] or judge["signal"])]
    assert not failed, "\n".join(f"{each['name']}\n{each['output_tail']}" for each in failed)
    assert (receipt["verdict"], receipt["cleanup"]) == ("PASS", "green")


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=[pytest.mark.sweep] * (name in COSTLY)) for name in CELLS]
)
def test_an_acceptance_cell_passes_and_leaves_no_process(lab, name):
    lab.copy_cell("_agent-spec")
    lab.copy_cell(name)
    assert_passes(lab.eval(name))
    assert not lab.processes()


@pytest.mark.sweep
@pytest.mark.parametrize("names", [QUICK, SLOW])
def test_steps_get_what_the_other_st2_cells_need(lab, names):
    require(shutil.which("jq") and shutil.which("script"), "jq and script")
    lab.copy_cell("_agent-spec")
    steps = "".join(f'run "{name}" {{ command "bash {name}.sh"; }}\n' for name in sorted(names))
    copies = 'copy "../_agent-spec"; copy "./fixture"'
    cell = lab.cell("row", f'eval {{ {copies}; max-timeout "270s"; {steps} }}')
    shutil.copytree(DATA, cell / "fixture", dirs_exist_ok=True)
    assert_passes(lab.eval("row"))


@pytest.mark.sweep
@pytest.mark.parametrize("name", CELLS)
def test_every_judge_of_an_acceptance_cell_is_seen_to_fail(lab, name):
    lab.copy_cell("_agent-spec")
    lab.copy_cell(name)
    done = lab.cellrun("probe", name, "--strict")
    assert done.code == 0, done.out
