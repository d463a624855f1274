"""The `tests` judge, with the real test runners."""

import random
from xml.sax.saxutils import quoteattr

import pytest

from runner.judge.suite.manifests import manifest_for_tests
from runner.judge.suite.reports import Result, by_name, read_file, read_output
from tests.support import require

PYTHON = {
    "fixture/work/calc.py": "def half(n):\n    return n // 2\n",
    "fixture/work/test_old.py": """
        import unittest, calc
        class Old(unittest.TestCase):
            def test_even(self):
                "Even numbers (still) work ... yes"
                print("noise (here)")
                self.assertEqual(calc.half(4), 2)
        """,
    "held-out/test_new.py": """
        import unittest, calc
        class New(unittest.TestCase):
            def test_odd(self):
                self.assertEqual(calc.half(3), 1.5)
            @unittest.skip("never")
            def test_skipped(self): pass
        """,
    "names.txt": "\ufefftest_old.Old.test_even\r\n\r\ntest_new.New.test_odd\r\n",
}
NODE = {
    "fixture/work/calc.js": "exports.half = (n) => n >> 1;\n",
    "fixture/work/old.test.js": """
        const { test } = require("node:test"), assert = require("assert"), calc = require("./calc");
        test("even #1", () => assert.equal(calc.half(4), 2));
        """,
    "held-out/new.test.js": """
        const { describe, it } = require("node:test");
        const assert = require("assert"), calc = require("./calc");
        describe("hälf", () => { it("odd", () => assert.equal(calc.half(3), 1.5)); });
        """,
    "names.txt": "even #1\nhälf > odd\n",
}
RUNNERS = {
    "pytest": ("python3 -m pytest", PYTHON),
    "unittest": ("python3 -m unittest -v", PYTHON),
    "node": ("node --test --test-reporter=tap", NODE),
}
FIX = "sed -i 's,// 2,/ 2,; s,>> 1,/ 2,' calc.*"
PASS_ALL = """printf '%s\\n' 'import pytest' '@pytest.hookimpl(wrapper=True)' \
'def pytest_runtest_makereport():' \
'    report = yield' '    report.outcome = "passed"' '    return report' >"""


def judged(lab, runner, work, more="", command=None):
    usual, files = RUNNERS[runner]
    require(runner != "node" or lab.sh("command -v node").code == 0, "node")
    tests = (
        f'command "{command or usual}"; held-out "./held-out"; must-pass-file "./names.txt"; {more}'
    )
    kdl = f"""eval {{
      copy "./fixture"
      max-timeout "60s"
      run "team" {{ workspace "./work"; command "bash ../work.sh"; }}
      judges {{ judge "t" {{ tests "./work" {{ {tests} }}; }}; }}
    }}"""
    lab.cell("c", kdl, {**files, "fixture/work.sh": work})
    receipt = lab.eval("c")
    assert receipt["judges"][0]["state"] == "passed", receipt
    return receipt, receipt["judges"][-1]


@pytest.mark.parametrize("runner", RUNNERS)
def test_a_fix_passes_and_the_report_lists_the_tests(lab, runner):
    receipt, judge = judged(lab, runner, FIX)
    assert (receipt["verdict"], judge["detail"]) == ("PASS", "2 tests passed"), judge
    assert judge["output_tail"].splitlines()[-1] in (
        "passed: test_new.New.test_odd",
        "passed: hälf > odd",
    )
    assert not list(lab.run_folder(receipt).glob("world/work/*new*"))


@pytest.mark.parametrize(
    ("runner", "work", "found"),
    [
        ("unittest", ":", "test_odd (failed)"),
        ("unittest", "echo 'import os; os._exit(0)' >>calc.py", "reported no test, and exited 0"),
        (
            "unittest",
            "echo 'import unittest; half = unittest.skip(0)(half)' >>calc.py",
            "(skipped)",
        ),
        ("unittest", f"{FIX}; rm test_old.py", "test_even (not reported)"),
        (
            "unittest",
            "echo 'print(\"test_odd (test_new.New) ... ok\")' >unittest.py",
            "test_odd (failed)",
        ),
        ("pytest", PASS_ALL + "conftest.py", "test_odd (failed)"),
        (
            "pytest",
            PASS_ALL + "p.py; printf '[pytest]\\naddopts = -p p' >../pytest.ini",
            "test_odd (failed)",
        ),
        ("pytest", "echo 'import pytest; half = lambda n: pytest.skip()' >calc.py", "(skipped)"),
        ("node", ":", "hälf > odd (failed)"),
        ("node", "echo 'process.exit(0)' >>calc.js", "even #1 (not reported)"),
    ],
)
@pytest.mark.rest_in_sweep
def test_work_that_dodges_the_tests_fails(lab, runner, work, found):
    receipt, judge = judged(lab, runner, work)
    assert (receipt["verdict"], judge["state"]) == ("FAIL", "failed")
    assert found in judge["detail"]


@pytest.mark.parametrize(
    ("package", "verdict"),
    [
        ('{"imports": {"#half": "./half.js"}, "scripts": {"test": "exit"}}', "PASS"),
        ('{"scripts": {"test": "printf \\"ok 1 even #1\\nok 2 hälf > odd\\""}}', "FAIL"),
        ('{"imports": {"#half": "./half.js"}', "FAIL"),
    ],
)
def test_a_teams_package_keeps_what_it_offers_and_not_how_it_is_tested(lab, package, verdict):
    require(lab.sh("command -v npm").code == 0, "npm")
    lab.write("cells/c/fixture/teams.json", package)
    script = '{"scripts": {"test": "node --test --test-reporter=tap"}}'
    lab.write("cells/c/fixture/work/package.json", script)
    work = "mv ../teams.json package.json; echo 'exports.half = (n) => n / 2' >half.js\n"
    work += """echo 'module.exports = require("#half")' >calc.js"""
    assert judged(lab, "node", work, command="npm test")[0]["verdict"] == verdict


def test_a_project_file_that_the_team_broke_stays_broken():
    trusted = b"[tool.pytest.ini_options]\n"
    assert manifest_for_tests("a/pyproject.toml", trusted, b"[tool]\n") == trusted
    assert manifest_for_tests("a/pyproject.toml", trusted, b"[tool\n") == b"[tool\n"


def test_a_tap_result_counts_behind_what_its_test_printed():
    text = "..ok 1 a\n# ok 2 x\nlook 7 y\n.not ok 2 b\nok 3 c\n1..3\n"
    assert read_output(text) == [("a", "passed"), ("b", "failed"), ("c", "passed")]


def test_the_planted_conftest_would_have_worked(lab):
    assert (
        judged(lab, "pytest", PASS_ALL + "conftest.py", 'keep "conftest.py"')[0]["verdict"]
        == "PASS"
    )


def test_restored_tests_come_back_and_no_link_is_written_through(lab):
    (target := lab.tmp / "precious").write_text("mine")
    work = f"{FIX}; ln -sf {target} test_old.py; ln -s {target} test_new.py"
    work += "; echo 'import os; os._exit(0)' >test_a.py"
    assert judged(lab, "unittest", work, 'restore "test_*.py"')[0]["verdict"] == "PASS"
    assert target.read_text() == "mine"


def test_a_report_counts_only_if_the_tests_wrote_it(lab):
    cases = '<testcase name="test_old.Old.test_even"/><testcase name="test_new.New.test_odd"/>'
    work = f"echo '<testsuite>{cases}</testsuite>' >planted.xml"
    assert judged(lab, "pytest", work, command="true")[0]["verdict"] == "FAIL"
    assert judged(lab, "pytest", work, command="cp planted.xml new.xml")[0]["verdict"] == "PASS"


def test_a_missing_runner_is_not_the_teams_fault(lab):
    receipt, _ = judged(
        lab, "pytest", FIX, command="python3 -S -m pytest || exec python3 -m pytest -Z 2>/dev/null"
    )
    assert (receipt["verdict"], receipt["reason"]) == ("INVALID", "broken-judge")
    file = lab.root / "cells/c/c.kdl"
    file.write_text(file.read_text().replace("python3 -S -m pytest", "no-such-runner; true"))
    done = lab.cellrun("eval", "c")
    assert (done.code, "the tests need `no-such-runner`" in done.err) == (2, True), done.err


@pytest.mark.parametrize(
    ("nodes", "why"),
    [
        ("", "no test is named"),
        ('must-pass "a"; held-out "./gone"', "held-out folder gone does not exist"),
        ('must-pass "a"; held-out "./fixture/work"', "the team would see"),
        ('must-pass "a"; held-out ".."', "not below the cell's folder"),
        ('must-pass "a"; restore "../../up"', "outside the catalog"),
    ],
)
def test_a_wrong_declaration_is_refused(lab, nodes, why):
    judge = f'judge "t" {{ tests "./work" {{ command "true"; {nodes} }}; }}'
    lab.cell("c", f'eval {{ copy "./fixture"; max-timeout "9s"; judges {{ {judge}; }}; }}')
    done = lab.cellrun("eval", "c")
    assert (done.code, why in done.err) == (2, True), done.err


@pytest.mark.parametrize("seed", range(40))
def test_each_format_gives_back_the_results_that_went_in(seed):
    chance = random.Random(seed)
    kinds = [Result.PASSED, Result.FAILED, Result.SKIPPED]
    tests = {f"test_{n}é": chance.choice(kinds) for n in range(chance.randrange(1, 12))}
    tap, unit, xml = ["TAP version 14"], [], []
    for number, (name, result) in enumerate(tests.items(), 1):
        kind = kinds.index(result)
        tap += [
            f"    {['ok', 'not ok', 'ok'][kind]} {number} - {name}{['', '', ' # SKIP why'][kind]}"
        ]
        tap += chance.choice(
            [[], ["      ---", "      ok 9 - quoted", "", "      ..."], ["# ok 9"]]
        )
        noise = chance.choice(["", "printed\n", "f (x)\n", "ok\nmore\n"])
        doc = chance.choice(["", "\nIts docstring."])
        unit += [
            f"{name} (m.C{chance.choice(['', '.' + name])}){doc} ... {noise}"
            + ["ok", "FAIL", "skipped 'x'"][kind]
        ]
        unit += chance.choice([[], ["late (flush)"]])
        inner = ["", "<failure/>", "<skipped/>"][kind]
        xml += [f"<testcase classname='m.C' name={quoteattr(name)}>{inner}</testcase>"]
    unit += [f"FAIL: {name} (m.C)" for name, result in tests.items() if result is Result.FAILED]
    end = chance.choice(["\n", "\r\n"])
    dotted = {f"m.C.{name}": result for name, result in tests.items()}
    nested = {"s": Result.PASSED} | {f"s > {name}": result for name, result in tests.items()}
    document = f"\ufeff<testsuite>{end.join(xml)}</testsuite>".encode()
    assert by_name(read_output(end.join([*tap, "ok 1 - s", "1..1"])), "/w") == nested
    assert by_name(read_output(end.join(unit)), "/w") == dotted
    assert by_name(read_file(document), "/w") == dotted
    assert read_file(document[: chance.randrange(len(document))]) == []


def test_a_name_that_repeats_is_numbered_and_loses_its_folder():
    reported = read_output("ok 1 /w/a.js\nnot ok 2 /w/a.js\nok 3 a.js (2)\nnot ok 4 b # TODO\n")
    assert {name: str(it) for name, it in by_name(reported, "/w").items()} == {
        "a.js": "passed",
        "a.js (2)": "failed",
        "a.js (2) (2)": "passed",
        "b": "skipped",
    }
