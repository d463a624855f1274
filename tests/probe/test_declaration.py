import pytest

from runner.cell.load import load_cell
from runner.cell.probe_files import problems, read_declaration
from runner.cli import main
from tests.probe.cells import judge, waiver
from tests.support import CLAUDE, team_kdl

JUDGES = (
    judge("root cause: it is gone", "true")
    + judge("root", "true")
    + judge("regression", "true")
    + 'judge "style" { exec "true"; signal; }'
)
DEFECT = 'class "defect"\ncaught-by "regression"\n'


def cell_with(lab, files):
    files = {"p/probe.kdl": DEFECT, "p/after.sh": "true"} | files
    wanted = {f"probes/{name}": text for name, text in files.items() if text is not None}
    return load_cell(lab.cell("c", team_kdl({"t.dev": CLAUDE}, JUDGES), wanted) / "c.kdl")


@pytest.mark.parametrize(
    ("file", "text", "place", "said"),
    [
        ("p/probe.kdl", None, "p/probe.kdl:1", "has no probe.kdl"),
        ("p/probe.kdl", "class {", "p/probe.kdl:1", "not valid KDL"),
        ("p/probe.kdl", 'class "defct"', "p/probe.kdl:1", "did you mean `defect`?"),
        ("p/probe.kdl", 'class "defect"', "p/probe.kdl:1", "has no `caught-by`"),
        ("p/probe.kdl", 'class "clean"\ncaught-by "root"', "p/probe.kdl:2", "no judge should"),
        ("p/probe.kdl", DEFECT + 'caught-by "r"', "p/probe.kdl:3", "starts 3 judges"),
        ("p/probe.kdl", DEFECT + 'caught-by "style"', "p/probe.kdl:3", "no gating judge"),
        ("p/probe.kdl", DEFECT + 'caught-by "reg"', "p/probe.kdl:3", "named twice"),
        ("p/probe.kdl", DEFECT + 'caught-by "root" match="("', "p/probe.kdl:3", "regular expr"),
        ("p/probe.kdl", DEFECT + 'caught-by "root" match=""', "p/probe.kdl:3", "fits any"),
        ("p/probe.kdl", DEFECT + 'severity "high"', "p/probe.kdl:3", "not a severity"),
        ("p/probe.kdl", DEFECT + 'discipline "whole"', "p/probe.kdl:3", "`whole-body`"),
        ("p/after.sh", None, "p/probe.kdl:1", "changes nothing"),
        ("p/after.sh", "#" * 100_001, "p/probe.kdl:1", "after.sh: larger than the limit"),
        ("p/dev.sh", "true", "p/dev.sh:1", "did you mean `t.dev.sh`?"),
        ("rehearsal/probe.kdl", DEFECT, "rehearsal/probe.kdl:1", "clean control"),
        ("zero-action/probe.kdl", DEFECT, "zero-action/probe.kdl:1", "must be of that class"),
        ("probe.kdl", DEFECT, "probe.kdl:1", "a folder of its own"),
        ("probes.kdl", 'waver "p"', "probes.kdl:1", "did you mean `waiver`?"),
        ("probes.kdl", 'waiver { rule "p"; }', "probes.kdl:1", "has no `rationale`"),
        ("probes.kdl", waiver("p").replace("owner", " "), "probes.kdl:1", "`approver` is empty"),
        ("probes.kdl", waiver("p", expiry="01/02/2031"), "probes.kdl:1", "YYYY-MM-DD"),
        ("probes.kdl", waiver("q"), "probes.kdl:1", "no probe `q`"),
        ("probes.kdl", waiver("rehearsal"), "probes.kdl:1", "only a miss can be waived"),
        ("probes.kdl", waiver('p" judge="root'), "probes.kdl:1", "does not name the judge"),
    ],
    ids=lambda value: str(value)[-24:],
)
def test_a_mistake_is_shown_at_its_place(lab, file, text, place, said):
    (problem,) = problems(cell_with(lab, {file: text}))
    assert f"/probes/{place}:" in str(problem)
    assert said in str(problem)


def test_every_probe_and_waiver_is_checked_and_one_mistake_is_not_told_twice(lab):
    files = {"p/probe.kdl": "", "q/probe.kdl": "", "probes.kdl": waiver("p") + waiver("r")}
    found = problems(cell_with(lab, files))
    assert [each.place.path.parent.name for each in found] == ["p", "q", "probes"]


def test_a_whole_name_wins_over_a_prefix_and_other_files_are_staged(lab):
    files = {
        "p/probe.kdl": '\ufeffclass "defect"\r\n\r\ncaught-by "root"\r\ncaught-by "root c"\r\n',
        "p/t.dev.sh": '. "$REHEARSAL/helper.sh"',
        "p/helper.sh": "true",
        "p/data/déjà vu.patch": "",
        "p/README.md": "",
        "_shared/notes.txt": "",
    }
    control, idle, probe = read_declaration(cell_with(lab, files)).probes
    assert (control.name, idle.name) == ("rehearsal", "zero-action")
    assert list(probe.caught_by) == ["root", "root-cause-it-is-gone"]
    assert sorted(probe.files) == ["data/déjà vu.patch", "helper.sh", "t.dev.sh"]


@pytest.mark.parametrize(
    ("args", "said"),
    [
        ([], "Name one cell, or give --all."),
        (["c", "--all"], "Name one cell, or give --all."),
        (["--all", "--probe", "p"], "--probe needs CELL"),
        (["c", "--seed", "0"], "--seed needs --auto"),
        (["c", "--dry-run"], "--dry-run needs --live-judges"),
        (["c", "--probe", "zero"], "c has no probe `zero`"),
    ],
)
def test_a_wrong_call_starts_nothing(lab, capfd, args, said):
    cell_with(lab, {})
    assert main(["probe", "--corpus", str(lab.root), *args]) == 2
    assert said in capfd.readouterr().err
    assert not (lab.root / ".eval-runs").exists()
