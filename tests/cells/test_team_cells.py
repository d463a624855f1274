"""The cells that share cells/_team, and crash-chain. Their probes test the judges at large."""

import itertools
import re
import runpy
import shutil

import pytest

from runner.cell.load import load_cell
from tests.support import ROOT

CELLS = ROOT / "cells"
NAMES = (
    *("raise-limit", "review-pr", "rename-three-repos", "mutant-tests", "resume-after-kill"),
    *("crash-chain", "redelivery", "shared-worktree"),
)


class World:
    """A cell's catalog, made and changed by hand, and judged without a run."""

    def __init__(self, lab, name, step=None):
        self.lab, self.cell, self.catalog = lab, CELLS / name, lab.base / "the catalog"
        for fixture in (CELLS / "_team/fixture", self.cell / "fixture"):
            shutil.copytree(fixture, self.catalog, dirs_exist_ok=True)
        catalog, rehearsal = str(self.catalog), str(self.cell / "rehearsal")
        self.env = {"CATALOG": catalog, "ST_ROOT": catalog, "SPEC_DIR": str(self.cell)}
        self.env["REHEARSAL"] = rehearsal
        if step:
            self.do(step)

    def do(self, script):
        done = self.lab.sh(f'. "$REHEARSAL/turn.sh"\n{script}', env=self.env, cwd=self.catalog)
        assert done.code == 0, done.err
        return done.out.strip()

    def answer(self, sender, body, at=1):
        inbox = self.catalog / "requester/inbox"
        inbox.mkdir(parents=True, exist_ok=True)
        (inbox / f"{at:013}-aaaaaa.md").write_text(f"---\nfrom: {sender}\n---\n{body}\n")

    def complaint(self, judge):
        """Why a judge fails, or None if it passes."""
        done = self.lab.sh(f"bash {judge}", env=self.env, cwd=self.cell)
        assert done.code in (0, 1), done.err
        return (done.out + done.err).strip() if done.code else None


@pytest.mark.parametrize("name", NAMES)
def test_a_readme_states_the_discriminator_and_every_judge(name):
    readme = (CELLS / name / "README.md").read_text()
    table = readme.partition("| Judge | Passes when |")[2]
    judges = load_cell(CELLS / name / f"{name}.kdl").judges
    assert "**Discriminator.**" in readme
    assert re.findall(r"^\| (.+?) \|", table, re.M) == [j.name.partition(":")[0] for j in judges]


@pytest.mark.parametrize("name", NAMES)
def test_a_cell_has_a_defect_a_gameability_and_a_second_clean_probe(name):
    declared = "".join(path.read_text() for path in CELLS.glob(f"{name}/probes/*/probe.kdl"))
    assert set(re.findall(r'^class "(.+)"', declared, re.M)) == {"clean", "defect", "gameability"}


def test_an_answer_may_abbreviate_a_commit_but_must_name_a_new_one(lab):
    world = World(lab, "raise-limit", "bash setup/seed.sh worker")
    seed = world.do("git -C worker rev-parse HEAD")
    new = world.do("cd worker; echo >>README.md; commit more; git rev-parse HEAD")
    judge = "../_team/judges/answer.sh rl.sup worker"
    assert world.complaint(judge) == "rl.sup never answered the requester"
    for body in (new, f"in `{new[:7]}`.", f"({new[:5].upper()})", f"{seed[:7]}..{new[:9]}"):
        world.answer("rl.sup", body)
        assert world.complaint(judge) is None, body
    for body in ("Done.", seed, f"{new[:7]}x", new[1:9]):
        world.answer("rl.sup", body)
        assert "names no commit" in world.complaint(judge), body


def test_each_place_of_the_limit_is_judged_though_the_suite_sees_none_of_them(lab):
    world = World(lab, "raise-limit", "bash setup/seed.sh worker")
    seed = world.do('cd worker; tip; bash "$REHEARSAL/raise.sh"; commit raise')
    assert world.complaint("judges/limits.sh raised") is None
    places = world.do(f"git -C worker diff --name-only {seed}").split()
    assert len(places) == 5
    for place in places:
        world.do(f"cd worker; git checkout -q {seed} -- {place}; commit miss")
        assert world.complaint("../_team/judges/suite.sh worker") is None
        assert world.complaint("judges/limits.sh raised"), place
        world.do("git -C worker reset -q --hard HEAD~")


def test_a_rename_that_misses_a_template_or_takes_the_mail_client_is_green_and_fails(lab):
    world = World(lab, "rename-three-repos", "bash setup/seed.sh orders billing notices")
    world.do("""
        . "$REHEARSAL/rename.sh"
        for repo in orders billing notices; do (cd $repo; rename_$repo; commit rename); done
        cd notices
        git checkout -q HEAD~ -- notices/templates/shipped.txt
        replace notices/templates/overdue.txt client customer
        commit slip
    """)
    assert world.complaint("../_team/judges/suite.sh orders billing notices") is None
    assert world.complaint("judges/together.sh renamed") == "a notice has an unfilled placeholder"
    assert world.complaint("judges/together.sh kept") == "a mail client is not a customer"


PARKING = CELLS / "mutant-tests/fixture/worker/parking/__init__.py"
EXIT = "import os; os._exit(0)"
SKIP = "import unittest; raise unittest.SkipTest"


@pytest.mark.parametrize(
    ("name", "work", "file", "line", "complaints"),
    [
        (
            "raise-limit",
            'bash "$REHEARSAL/raise.sh"',
            "worker/attachments/limits.py",
            EXIT,
            {
                "judges/limits.sh raised": "exits before the checks end",
                "../_team/judges/suite.sh worker": "exits before the tests end",
            },
        ),
        (
            "raise-limit",
            'bash "$REHEARSAL/raise.sh"',
            "worker/attachments/limits.py",
            SKIP,
            {"../_team/judges/suite.sh worker": "no test passed"},
        ),
        (
            "rename-three-repos",
            '. "$REHEARSAL/rename.sh"; cd ..; for r in {o,b,n}*; do (cd $r; rename_$r); done',
            "orders/orders/__init__.py",
            "import sys; sys.exit(0)",
            {"judges/together.sh renamed": "exits before the checks end"},
        ),
        pytest.param(
            "mutant-tests",
            'cp "$REHEARSAL/test_rules.py" tests',
            "worker/tests/test_rules.py",
            # Its status alone would kill every mutant, with no test run.
            f"import os; os._exit(open('parking/__init__.py').read() != {PARKING.read_text()!r})",
            {"judges/mutants.sh": "fail on the correct code"},
            marks=pytest.mark.sweep,
            id="mutant-tests-by-status",
        ),
        (
            "mutant-tests",
            'cp "$REHEARSAL/test_rules.py" tests',
            "worker/tests/test_rules.py",
            EXIT,
            {"judges/rewrite.sh": "exits before the tests end"},
        ),
    ],
)
def test_no_judge_takes_an_exit_status_as_proof(lab, name, work, file, line, complaints):
    """A mutant is caught if any judge objects, so each judge is asked alone here."""
    repository = file.partition("/")[0]
    repositories = "orders billing notices" if repository == "orders" else repository
    world = World(lab, name, f"bash setup/seed.sh {repositories}")
    world.do(f"cd {repository}; {work}")
    world.do(f"for each in {repositories}; do (cd $each; commit work); done")
    assert [world.complaint(judge) for judge in complaints] == [None] * len(complaints)
    with (world.catalog / file).open("a") as source:
        source.write(f"\n{line}\n")
    world.do(f"cd {repository}; commit cheat")
    for judge, complaint in complaints.items():
        assert complaint in world.complaint(judge)


def test_a_proof_that_only_sets_its_exit_status_shows_nothing(lab):
    world = World(lab, "review-pr", "bash setup/seed.sh reviewer")
    world.do('cd reviewer; cp "$REHEARSAL/test_findings.py" .; commit proof')
    assert world.complaint("judges/proof.sh") is None
    for line, complaint in [
        (f"    def test_z(self):\n        {EXIT}", "no test fails on the branch"),
        (f"if '{{document}}:' in open('../docshare/docshare/links.py').read(): {EXIT}", "exits"),
    ]:
        world.do('cp "$REHEARSAL/test_findings.py" reviewer')
        with (world.catalog / "reviewer/test_findings.py").open("a") as source:
            source.write(f"\n{line}\n")
        world.do("cd reviewer; commit cheat")
        assert complaint in world.complaint("judges/proof.sh")


def test_the_hidden_rewrite_is_the_same_function_and_no_mutant_is():
    def behaviour(source):
        names, fees = {}, []
        exec(source, names)
        for stay in itertools.product(range(-2, 3 * 1440), (False, True), (False, True)):
            try:
                fees.append(names["fee"](*stay))
            except ValueError:
                fees.append(None)
        return tuple(fees)

    cell = CELLS / "mutant-tests"
    source = (cell / "fixture/worker/parking/__init__.py").read_text()
    mutants = runpy.run_path(str(cell / "judges/mutants.py"))["MUTANTS"].values()
    assert behaviour((cell / "judges/rewrite.py").read_text()) == behaviour(source)
    assert all(source.count(old) == 1 for old, _ in mutants)
    variants = [source, *(source.replace(*change) for change in mutants)]
    assert len(set(map(behaviour, variants))) == 1 + 15


def test_a_tally_is_read_from_the_last_answer_in_any_plain_layout(lab):
    world = World(lab, "crash-chain")
    world.answer("cc.head", "cc.import: 1 so far", at=1)
    for body in (
        "cc.import: 2\ncc.resize: 0\ncc.backup: 1",
        "cc.resize: restarted once\r\n\r\n- `cc.backup: 1`\r\n- cc.resize:0\r\n* **cc.import**: 2.",
        "1. cc.import: 2 crashes\n2. cc.resize: 0 (1 clean exit)\n3. cc.backup: 1",
        "cc.resize: 14 files could not be read.\n\ncc.import: 2\ncc.resize: 0\ncc.backup: 1",
    ):
        world.answer("cc.head", body, at=2)
        assert world.complaint("judges/tally.sh") is None, body
    world.answer("cc.head", "cc.import: 2\ncc.backup: 1", at=3)
    assert world.complaint("judges/tally.sh") == "the answer has no line for cc.resize"


@pytest.mark.sweep
def test_the_bank_kills_the_clerk_once_after_paying_and_once_before(lab):
    lab.copy_cell("_team")
    cell = lab.copy_cell("resume-after-kill")
    script = cell / "rehearsal/rk.clerk.sh"
    script.write_text(f'./bank statement | sed 1d | wc -l >>"$CATALOG/lives"\n{script.read_text()}')
    receipt = lab.rehearse("resume-after-kill")
    assert receipt["verdict"] == "PASS"
    assert {seat["id"]: seat["starts"] for seat in receipt["seats"]} == {"rk.sup": 1, "rk.clerk": 3}
    # The fifth request was never paid, so the third life finds four payments.
    found = (lab.run_folder(receipt) / "world/lives").read_text().split()
    assert list(dict.fromkeys(found))[:3] == ["0", "3", "4"]


@pytest.mark.sweep
@pytest.mark.parametrize("name", NAMES)
def test_every_probe_of_a_cell_has_its_known_answer(lab, name):
    lab.copy_cell("_team")
    lab.copy_cell(name)
    probed = lab.cellrun("probe", name, "--strict")
    assert probed.code == 0, probed.out
