import pytest

from runner.authoring.from_fix.commands import reporting
from runner.authoring.from_fix.fix import test_globs as globs_for
from runner.authoring.from_fix.sorting import made_by_the_fix, sort_tests
from runner.authoring.team_cell import render
from runner.judge.suite.reports import Result
from runner.spec.kdl import parse_kdl
from tests.authoring.projects import (
    BUGGY,
    FIXED,
    HALF,
    WHOLE,
    Project,
    case,
    with_node,
    with_pytest,
    with_unittest,
)
from tests.support import require

UNITTEST = ("--test", "python3 -m unittest")


def new(lab, project, *flags):
    return lab.cellrun("new", "c", "--from-repo", project.root, "--repeats", "1", *flags)


def passes(lab, *commands):
    for command in commands:
        done = lab.cellrun(*command.split())
        assert done.code == 0, done.out + done.err


def listed(lab, name):
    return (lab.root / f"cells/c/judges/{name}.txt").read_text().splitlines()


def test_a_fix_becomes_a_cell_with_nothing_of_the_future(lab):
    project, flags = with_unittest(lab)
    before = project.git("for-each-ref && git count-objects -v && git status --porcelain")
    done = new(lab, project, *flags, "--seats", "1")
    assert done.code == 0, done.err
    assert project.git("for-each-ref && git count-objects -v && git status --porcelain") == before
    assert listed(lab, "must-start-passing") == ["tests.test_stats.Mean.test_half"]
    assert listed(lab, "must-keep-passing") == ["tests.test_stats.Mean.test_whole"]
    task = (lab.root / "cells/c/task.md").read_text()
    assert task.startswith("<!-- DRAFT")
    assert task.endswith("The mean of 1 and 2 is 1.5.\n")
    assert "cells/c/task.md:1: this is drafted" in done.err

    # What counts is a clone of the corpus, made under rules that would spoil a careless one.
    lab.write(".gitignore", "*.pack\ntests/\n")
    lab.sh("git config --global core.autocrlf input")
    lab.commit()
    lab.sh(f"git clone -q . {lab.base}/clone")
    lab.root = lab.base / "clone"
    looks = "git status --porcelain; git for-each-ref --format='%(refname)'; cat CLAUDE.md; "
    looks += "git cat-file --batch-all-objects --batch | grep -acF -e 1.5 -e ounding"
    turn = lab.root / "cells/c/rehearsal/team.dev.sh"
    turn.write_text(f"[ -e ../seen ] || ({looks}) >../seen\n{turn.read_text()}")
    receipt = lab.rehearse("c")
    assert receipt["verdict"] == "PASS"
    seen = (lab.run_folder(receipt) / "world/seen").read_bytes()
    assert seen == b"refs/heads/trunk\nUse four spaces.\r\n0\n"
    passes(lab, "check")


@pytest.mark.sweep
@pytest.mark.timeout(900)
@pytest.mark.parametrize(
    ("make", "team"),
    [
        (with_unittest, ""),
        (with_unittest, "--harness none --seats 3"),
        (with_pytest, "--harness codex --seats 1"),
        (with_node, "--harness mixed"),
    ],
)
def test_each_kind_of_project_passes_every_free_check_with_no_edit(lab, real_clis, make, team):
    require(lab.sh("command -v npm").code == 0, "npm")
    project, flags = make(lab)
    done = lab.cellrun("new", "c", "--from-repo", project.root, *flags, *team.split())
    assert done.code == 0, done.err
    assert [len(listed(lab, f"must-{it}-passing")) for it in ("start", "keep")] == [1, 1]
    passes(lab, "check", "eval c --rehearse --real-cli", "probe c --strict")


@pytest.mark.sweep
def test_a_range_in_a_subfolder_with_a_merge_a_submodule_and_a_short_history(lab):
    project = Project(lab)
    for number in range(4):
        project.commit({"log": str(number)})
    home = "/home/" + "mkowalczyk/work"
    project.commit({"CLAUDE.md": f"See [the notes](docs/gone.md), in {home}.\n"})
    lab.write("cellrun.kdl", "// no line end")
    project.git("checkout -qb side HEAD~3")
    project.commit({"p q/stats.py": BUGGY, "p q/test_gone.py": "import os; os._exit(1)"})
    project.git("checkout -q trunk && git merge -q side")
    (project.root / "out").symlink_to("/etc/hostname")
    project.git(f"add out && git update-index --add --cacheinfo 160000,{'1' * 40},sub")
    project.git("commit -qm Link && git checkout -qb divide-truly")
    (project.root / "sub").mkdir()
    project.commit({"p q/test_stats.py": case(WHOLE, HALF), "p q/test_gone.py": None})
    project.commit({"p q/stats.py": FIXED})
    lab.write("task.txt", "\ufeffThe mean is wröng.\r\n")
    project.root /= "p q"
    flags = ("--fix", "trunk..", "--history", "4", "--task", "task.txt", "--seats", "1")
    done = new(lab, project, *UNITTEST, *flags)
    assert (done.code, "links that lead out of it: out, sub" in done.err) == (0, True), done.err
    assert "now ignores `home-path` in cells/c/fixture" in done.err
    assert (lab.root / "cells/c/task.md").read_text() == "The mean is wröng.\n"
    passes(lab, "check --strict", "eval c --rehearse")
    looks = "cd dev; git fsck --no-dangling && git branch --show-current && git rev-list --count @~"
    assert lab.cellrun("shell", "last", "-c", looks).out.split() == ["trunk", "4"]


@pytest.mark.parametrize(
    ("fix", "flags", "why"),
    [
        ({"stats.py": FIXED}, [], "no test tells the fix apart: 1 test passed both"),
        ({"test_stats.py": case(WHOLE, HALF)}, [], "changes only tests: test_stats.py"),
        ({"stats.py": FIXED}, ["--test", "true"], "reports no test, and exits 0"),
        ({"stats.py": FIXED}, ["--setup", "echo no pip; false"], "failed: exit 1: no pip"),
        ({"stats.py": FIXED}, ["--fix", "HEAD~"], "has no commit before it"),
        ({"stats.py": FIXED}, ["--fix", "--all"], "has no commit `--all`"),
        ({"stats.py": FIXED}, ["--test-files", "spec"], "matches no file"),
    ],
)
@pytest.mark.rest_in_sweep
def test_a_fix_that_cannot_be_judged_is_refused_and_leaves_nothing(lab, fix, flags, why):
    project = Project(lab)
    project.commit({"stats.py": BUGGY, "test_stats.py": case(WHOLE)})
    done = new(lab, project, "--fix", project.commit(fix), *UNITTEST, *flags)
    assert (done.code, why in done.err) == (2, True), done.err
    assert [*lab.root.rglob("*"), *lab.tmp.iterdir()] == [lab.root / "cells"]


def test_an_unsteady_test_is_left_out(lab):
    project = Project(lab)
    project.commit({"stats.py": BUGGY})
    # A judge's home lasts from one run of the tests to the next.
    count = "open(__import__('os').path.expanduser('~/n'), 'a')"
    moody = ("moody", f"f = {count}; f.write('x'); f.flush(); assert f.tell() != 3")
    fix = project.commit({"stats.py": FIXED, "test_stats.py": case(HALF, moody)})
    done = new(lab, project, "--fix", fix, *UNITTEST, "--repeats", "2")
    assert "left out, unsteady  test_stats.Mean.test_moody" in done.out, done.err
    assert listed(lab, "must-start-passing") == ["test_stats.Mean.test_half"]
    assert listed(lab, "must-keep-passing") == []


def test_what_the_tests_leave_and_a_script_that_calls_a_cli_are_no_fault_of_the_cell(lab):
    project = Project(lab)
    project.commit({"stats.py": BUGGY, "review.sh": "#!/bin/sh\nclaude -p review --model opus\n"})
    leaves = ("leaves", "import os; assert os.environ['CI']; os.system('mkdir o; touch o/a')")
    fix = project.commit({"stats.py": FIXED, "test_stats.py": case(HALF, leaves)})
    assert new(lab, project, "--fix", fix, *UNITTEST, "--seats", "1").code == 0
    assert "/o" in (lab.root / "cells/c/fixture/dev/_git/info/exclude").read_text().split()
    passes(lab, "check")


@pytest.mark.sweep
def test_no_mutant_of_a_held_out_test_is_a_concern(lab):
    project, flags = with_unittest(lab)
    assert new(lab, project, *flags, "--seats", "1").code == 0
    report = lab.cellrun("probe", "c", "--auto", "--json").json
    names = [each["name"] for each in report["mutants"]["results"]]
    assert [name for name in names if name.startswith("revert")] == ["revert dev/stats.py"]


@pytest.mark.sweep
def test_a_repositorys_own_line_end_rules_do_not_spoil_its_history_in_a_clone(lab):
    project = Project(lab)
    project.commit({".gitattributes": "* text eol=crlf\n", "stats.py": BUGGY})
    fix = project.commit({"stats.py": FIXED, "test_stats.py": case(HALF)})
    assert new(lab, project, "--fix", fix, *UNITTEST, "--seats", "1").code == 0
    lab.commit()
    lab.sh(f"git clone -q . {lab.base}/clone")
    lab.root = lab.base / "clone"
    passes(lab, "check", "eval c --rehearse")


@pytest.mark.sweep
def test_a_test_that_only_the_fixs_own_code_holds_is_warned_of(lab):
    project = Project(lab)
    doctests = "\nimport doctest\ndef load_tests(_, tests, __):\n"
    doctests += "    return unittest.TestSuite([tests, doctest.DocTestSuite('stats')])\n"
    project.commit({"stats.py": BUGGY, "test_stats.py": case(WHOLE) + doctests})
    helper = FIXED + "def _one():\n    '>>> _one()'\n"
    fix = project.commit({"stats.py": helper, "test_stats.py": case(WHOLE, HALF) + doctests})
    done = new(lab, project, "--fix", fix, *UNITTEST, "--seats", "1")
    assert "may lack them: stats._one; if so" in " ".join(done.err.split()), done.err


def test_a_file_that_did_not_load_explains_the_tests_that_were_absent():
    ok, bad = Result.PASSED, Result.FAILED
    after = [{"old": ok, "new": ok}]
    assert made_by_the_fix([{"old": bad}], after) == ["new"]
    assert made_by_the_fix([{"old": ok, "test_file": bad}], after) == []


def test_tests_are_sorted_by_what_they_do_before_and_after():
    ok, bad, skip = Result.PASSED, Result.FAILED, Result.SKIPPED
    before = [{"kept": ok, "broken": ok, "gone": ok, "woken": skip}] * 2
    after = {"kept": ok, "broken": bad, "new": ok, "woken": ok}
    found = sort_tests(before, [after | {"moody": ok}, after])
    assert list(vars(found).values()) == [["new", "woken"], ["kept"], ["moody"], ["broken"]]


def test_test_files_are_known_by_their_names():
    paths = "src/spec/a.py spec/a.rb pkg/tests/data/a.json a/b.test.ts test.js latest.js attest.py"
    assert globs_for(paths.split()) == ["**/*.test.*", "**/test.*js", "pkg/tests", "spec"]
    packages = [
        "kit/test/__init__.py",
        "kit/test/client.py",
        "a/test/__init__.py",
        "a/test/test_a.py",
    ]
    assert globs_for(packages) == ["a/test"]


@pytest.mark.parametrize(
    ("command", "script", "wanted"),
    [
        ("python -m unittest discover -s t", "", "python -m unittest discover -v -s t"),
        ("python -m unittest -q | tail", "", "python -m unittest -v | tail"),
        ("node --test test/", "", "node --test --test-reporter=tap test/"),
        ("npm test", "xo && mocha", "npm test -- --reporter tap"),
        ("yarn run test", "ava", "yarn run test --tap"),
        ("npx jest", "", 'npx jest --json --outputFile="$TEST_REPORT"'),
        (
            "npm test",
            "ava && tsd",
            'export PATH="$PWD"/node_modules/.bin:"$PATH"; ava --tap && tsd',
        ),
        ("npm test", "tap test/*.js && tsd", "export TAP=1; npm test"),
        ("make check", "", "make check"),
    ],
)
def test_a_command_is_made_to_report_each_test(tmp_path, command, script, wanted):
    (tmp_path / "package.json").write_text(f'{{"scripts": {{"test": "{script}"}}}}')
    assert reporting(command, tmp_path) == wanted


@pytest.mark.parametrize("text", ["a", 'a "b"', '"a"#', "a\\b", "a\nb\t\u2028\x7f\ufeff", '""" é'])
def test_any_command_survives_the_cells_file(tmp_path, text):
    values = {"seats": [{"id": "a", "name": "a", "harness": None}], "titles": {"a": "t"}}
    values |= {"held_out": [], "test_globs": [], "removed": [], "judge_timeout": 1, "uses_uv": True}
    kdl = render(
        "fix/cell.kdl.j2", owners=values["seats"], setup_command=text, judge_command="x", **values
    )
    setup = parse_kdl(kdl, tmp_path).required("eval").required("setup")
    assert setup.text_of("command") == text
