import shutil

import pytest

from runner.cell.corpus import find_cell
from runner.cell.digests import digests
from runner.cell.grammar.judges import Ask, Committed, Declarative, FileText, JsonField
from runner.cell.load import kickoff_text, load_cell
from runner.util.errors import UserError

WHOLE = """\
host "lab"
team "a" {
  agent "lead" {
    command #"exec run "it""#
    exec "watch" { command "tail -f x"; env { LEVEL "task" } }
    workspace "./lead"; ding
  }
  team "b" {
    agent "dev" { command "dev"; supervisor "a.lead"; env { LEVEL "agent"; ST_AGENT "me" } }
  }
  env { LEVEL "team" }
}
agent "solo" { command "solo"; supervisor "a.b.dev"; workspace "$CATALOG/x/../y" }
eval {
  copy "./fixture"
  copy "../_shared"
  run "set up" { command "make"; unset "A" "B"; retry { attempts 2; interval "1500ms" } }
  run "try" { command "false"; allow-nonzero; require-exit 0 }
  message { from "requester"; to "a.lead"; content "./task.md" }
  max-timeout "20m"
  supervise
  agent "ref" { command "ref" }
  judges {
    judge "By script" { exec "bash ./judges/a.sh one"; timeout "5s" }
    judge "facts" { file "p" lacks "x"; json "p" field "k" is #true; committed "p"; signal }
    judge "opinion" { ask "ref" "PASS if good" }
  }
}
env { LEVEL "top"; SHARED "yes" }
"""


@pytest.fixture
def folder(lab):
    lab.write("cells/_shared/notes", "shared")
    return lab.cell("c", WHOLE, {"task.md": "Do it.\n", "judges/a.sh": "true", "fixture/f": "f"})


def test_the_whole_grammar_is_read(folder):
    cell = load_cell(folder / "c.kdl")
    lead, dev, solo, ref = cell.seats
    assert [(seat.id, seat.workspace, seat.ding, seat.eval_only) for seat in cell.seats] == [
        ("a.lead", "lead", True, False),
        ("a.b.dev", ".", False, False),
        ("solo", "y", False, False),
        ("ref", ".", False, True),
    ]
    assert lead.env == {"ST_AGENT": "a.lead", "LEVEL": "team", "SHARED": "yes"}
    assert (dev.env["LEVEL"], dev.env["ST_AGENT"], ref.env["LEVEL"]) == ("agent", "me", "top")
    assert (lead.tasks[0].id, lead.tasks[0].env["LEVEL"]) == ("a.lead.watch", "task")
    assert cell.chain_above(solo.id) == ["a.b.dev", "a.lead"]
    first, second = cell.steps
    assert (first.exit_variable, first.unset, first.attempts, first.interval) == (
        *("RUN_set_up_EXIT", ("A", "B"), 2, 1.5),
    )
    assert (first.required_exit, second.required_exit) == (0, None)
    assert (cell.host, cell.timeout, cell.supervise) == ("lab", 1200, True)
    assert kickoff_text(cell.kickoff) == "Do it.\n"
    script, facts, opinion = cell.judges
    assert (script.id, script.timeout, facts.signal, opinion.timeout) == ("by-script", 5, True, 120)
    expected = (FileText("p", "x", wanted=False), JsonField("p", "k", value=True), Committed("p"))
    assert facts.check == Declarative(expected)
    assert isinstance(opinion.check, Ask)


@pytest.mark.parametrize(
    ("old", "new", "line", "message", "hint"),
    [
        ("  supervise", "  supervize", 21, "unknown node `supervize` in `eval`", "`supervise`"),
        ("  supervise", '  max-timeout "1s"', 21, "`max-timeout` is repeated", "line 20"),
        ('  max-timeout "20m"', "", 14, "`eval` has no `max-timeout`", "add max-timeout"),
        ('"20m"', '"1m30s"', 20, "`1m30s` is not a duration", '"90s"'),
        ("; ding", " ding", 6, "`workspace` takes one value, and has 2", "`;`"),
        ('SHARED "yes"', 'LEVEL "again"', 29, "`LEVEL` is repeated", "keep this one"),
        ('agent "ref"', 'agent "a.lead"', 22, "duplicate id `a.lead`", "line 3"),
        ('agent "solo"', 'agent "a.lead.watch"', 5, "duplicate id `a.lead.watch`", "line 13"),
        ('agent "solo"', 'agent "../up"', 13, "is not a safe id", "letters, digits"),
        ('agent "solo"', 'agent "pty"', 13, "keeps `pty/` for itself", "another id"),
        ('run "try"', 'run "set-up"', 18, "duplicate step variable", "line 17"),
        ('run "try"', 'run "a/b"', 18, "cannot name a step's files", "letters"),
        ('to "a.lead"', 'to "lead"', 19, "there is no seat `lead`", "`a.lead`"),
        ('ask "ref"', 'ask "reff"', 26, "there is no seat `reff`", "`ref`"),
        ('"./fixture"', '"./fixtures"', 15, "fixture folder fixtures does not exist", "`fixture`"),
        ('"./fixture"', '"."', 15, "would give the team the cell itself", "./fixture"),
        ("./task.md", "./tsak.md", 19, "task file tsak.md does not exist", "`task.md`"),
        ("judges/a.sh", "judges/aa.sh", 24, "judge script judges/aa.sh does not", "`judges/a.sh`"),
        ('"./lead"', '"../lead"', 6, "is outside the catalog", "below it"),
        ('"./lead"', '"$HOME/lead"', 6, "is outside the catalog", "$CATALOG"),
        ('committed "p"', 'committed "/etc/p"', 25, "is outside the catalog", "below it"),
        ('committed "p"', 'exec "true"', 25, "cannot share a judge", "its own"),
        ('lacks "x"', 'contains "x"', 25, "not a form of `file`", 'has "text"'),
        ('judge "facts"', 'judge "By script"', 25, "has this name too", "rename"),
    ],
)
def test_a_broken_cell_is_refused_at_its_line_with_a_hint(folder, old, new, line, message, hint):
    (folder / "c.kdl").write_text(WHOLE.replace(old, new))
    with pytest.raises(UserError) as raised:
        load_cell(folder / "c.kdl")
    assert (raised.value.place.line, message in raised.value.message) == (line, True), raised.value
    assert hint in raised.value.hint


def test_a_team_needs_a_gating_judge_that_is_not_a_step(folder):
    soft = WHOLE.replace('timeout "5s"', "signal").replace('"PASS if good"', '"Good?"; signal')
    (folder / "c.kdl").write_text(soft)
    with pytest.raises(UserError, match="no gating judge"):
        load_cell(folder / "c.kdl")


@pytest.mark.parametrize("content", ["Fix README.md", "Go.", "See https://example.invalid/a.md"])
def test_a_kickoff_that_is_no_path_is_literal(folder, content):
    (folder / "c.kdl").write_text(WHOLE.replace("./task.md", content))
    assert kickoff_text(load_cell(folder / "c.kdl").kickoff) == content


@pytest.mark.parametrize("target", ["../judges/a.sh", "/etc/passwd", "../fixture/f"])
def test_a_link_out_of_the_fixture_is_refused(folder, target):
    (folder / "fixture/link").symlink_to(target)
    with pytest.raises(UserError, match="the link fixture/link leads out of the fixture"):
        load_cell(folder / "c.kdl")


@pytest.mark.parametrize(
    ("edit", "changed"),
    [
        ("echo more >> README.md", set()),
        (r"sed -i 's/$/\r/' c.kdl task.md", set()),
        ("mkdir fixture/__pycache__; touch fixture/__pycache__/x fixture/f", set()),
        ("echo more >> task.md", {"world"}),
        ("chmod +x fixture/f", {"world"}),
        ("mv fixture/f fixture/g", {"world"}),
        ("echo more >> ../_shared/notes", {"world"}),
        ("sed -i s/20m/21m/ c.kdl", {"world"}),
        ("sed -i 's/if good/if great/' c.kdl", {"judges"}),
        ("echo more >> judges/a.sh", {"judges"}),
        ("mkdir rehearsal; touch rehearsal/solo.sh", {"probes"}),
        ("mkdir -p probes/p; touch probes/p/probe.kdl", {"probes"}),
    ],
)
def test_an_edit_changes_only_the_digest_that_it_concerns(lab, folder, edit, changed):
    before = vars(digests(load_cell(folder / "c.kdl")))
    moved = shutil.copytree(lab.root, lab.base / "elsewhere") / "cells/c"
    assert lab.sh(edit, cwd=moved).code == 0
    after = vars(digests(load_cell(moved / "c.kdl")))
    assert {name for name in before if before[name] != after[name]} == changed


def test_a_cell_is_found_by_name_folder_or_file_and_a_lone_one_needs_no_corpus(
    lab, folder, monkeypatch
):
    monkeypatch.chdir(folder / "judges")
    for written in ("c", "..", "../c.kdl", str(folder)):
        path, corpus = find_cell(written)
        assert (path, corpus.root) == (folder / "c.kdl", lab.root)
    with pytest.raises(UserError, match="no cell `_shared`"):
        find_cell("_shared")
    lone = shutil.copytree(folder, lab.base / "lone")
    path, corpus = find_cell(str(lone))
    assert (path, corpus.root) == (lone / "c.kdl", lone)
