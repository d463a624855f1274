import itertools
import json
import os
import re
import subprocess
from string import Template

import pytest

from runner.cell.digests import digests
from runner.cell.load import kickoff_text, load_cell
from runner.spec.kdl import parse_kdl
from runner.world.build import build_world
from tests.support import ROOT

SHARED = ROOT / "cells/_assignment-contract"
SCENARIOS = ("cold", "hot", "handoff")
TREATMENTS = ("resources", "focus", "assignment")
NAMES = [f"assignment-contract-{s}-{t}" for s, t in itertools.product(SCENARIOS, TREATMENTS)]
THE_TREATMENT = {"CONTRACT.md", ".controller/holding.kdl", ".controller/idle.kdl"}


def cell(scenario, treatment):
    name = f"assignment-contract-{scenario}-{treatment}"
    return load_cell(ROOT / "cells" / name / f"{name}.kdl")


def files(folder):
    paths = (
        os.path.join(parent, name)
        for parent, _, names in os.walk(folder, followlinks=True)
        for name in names
    )
    return {os.path.relpath(path, folder): (ROOT / path).read_bytes() for path in paths}


def differing(sets):
    names = {name for each in sets for name in each}
    return {name for name in names if len({each.get(name) for each in sets}) > 1}


def declaration(treatment, seat, item):
    template = f"treatments/{treatment}/fixture/.controller/{'holding' if item else 'idle'}.kdl"
    return Template((SHARED / template).read_text()).substitute(seat=seat, item=item)


def test_the_corpus_has_these_nine_cells_and_they_share_one_kickoff():
    assert {path.name for path in ROOT.glob("cells/assignment-contract-*")} == set(NAMES)
    cells = [cell(*pair) for pair in itertools.product(SCENARIOS, TREATMENTS)]
    assert len({(c.kickoff.recipient, kickoff_text(c.kickoff)) for c in cells}) == 1


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_matched_cells_differ_only_in_the_treatment(scenario, tmp_path):
    cells = {treatment: cell(scenario, treatment) for treatment in TREATMENTS}
    texts = {c.path.read_text().replace(f"/treatments/{t}/", "/?/") for t, c in cells.items()}
    assert len(texts) == 1
    assert len({digests(each).judges for each in cells.values()}) == 1
    assert len({digests(each).world for each in cells.values()}) == 3
    assert differing([files(each.folder / "probes") for each in cells.values()]) == set()
    assert differing([files(each.folder / "rehearsal") for each in cells.values()]) == {
        "resolve.sh"
    }

    for treatment, each in cells.items():
        (tmp_path / treatment).mkdir()
        build_world(each, tmp_path / treatment)
    worlds = [files(tmp_path / treatment) for treatment in TREATMENTS]
    assert differing(worlds) == {"CONTRACT.md", ".controller/holding.kdl"}

    neutral = {name: data for name, data in worlds[0].items() if name not in THE_TREATMENT}
    neutral["task"] = kickoff_text(cells["focus"].kickoff).encode()
    hints = re.compile(rb"focus|assignment|[`\"]work[`\"]", re.IGNORECASE)
    assert [name for name, data in neutral.items() if hints.search(data)] == []


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_every_treatment_binds_the_same_resources_and_selects_the_same_work(scenario, tmp_path):
    plan = SHARED / f"scenarios/{scenario}/fixture/.controller/phases.json"
    holdings = [pair for phase in json.loads(plan.read_text()) for pair in phase["holds"].items()]
    assert any(item for _, item in holdings)
    for seat, item in holdings:
        bound = []
        for treatment in TREATMENTS:
            (file := tmp_path / "agent.kdl").write_text(declaration(treatment, seat, item))
            agent = parse_kdl(file.read_text(), file).required("agent")
            bound.append([dict(node.props) for node in agent.all("resource")])
            resolve = ["bash", SHARED / f"treatments/{treatment}/resolve.sh", file]
            selected = subprocess.check_output(resolve, text=True).split()
            assert selected == ([f"shop://items/{item}"] if item else [])
        assert bound[0] == bound[1] == bound[2]


@pytest.mark.sweep
def test_the_handoff_passes_with_one_restart_of_the_second_seat(lab):
    lab.copy_cell(SHARED.name)
    receipt = lab.rehearse(lab.copy_cell("assignment-contract-handoff-resources"))
    assert (receipt["verdict"], receipt["ended_by"]) == ("PASS", "done")
    starts = {seat["id"]: seat["starts"] for seat in receipt["seats"]}
    assert starts == {"ac.a": 1, "ac.b": 2, "ac.controller": 1}
