import json
import re
import shlex
import shutil
import signal
from pathlib import Path

import pytest

from runner.probe.mutants import sample
from tests.probe.cells import (
    CAUGHT,
    MISSED,
    RIGHT,
    judge,
    pairs,
    reasons,
    states,
    teamless,
    waiver,
)
from tests.support import ANSWER_ALL, CELLRUN, CLAUDE, ROOT, finish, require, team_kdl, wait_for


def probe(lab, *args, **options):
    return lab.cellrun("probe", "--json", *args, **options)


def mutants(report):
    return {each["name"]: each["caught_by"] for each in report["mutants"]["results"]}


@pytest.mark.sweep
def test_the_walk_through_prints_what_the_manual_shows(lab):
    page = (ROOT / "docs/tutorial/test-a-judge.md").read_text()
    commands, printed = (re.findall(rf"(?s)```{kind}\n(.*?)```", page) for kind in ("sh", "text"))
    done = lab.sh(f'cellrun() {{ {shlex.join(CELLRUN)} "$@"; }}\n' + "".join(commands))
    assert [text.splitlines()[-1] for text in printed] == ["exit 1", "exit 0"]
    assert (done.out, done.err) == ("".join(printed), "")
    assert not list((lab.root / ".eval-runs").glob("**/receipt.json"))
    assert not list(lab.tmp.iterdir())


@pytest.mark.sweep
def test_each_way_that_a_probe_can_end_has_its_state(lab):
    named = 'class "defect"\ncaught-by "answer"'
    script = "[ ! -e exit ] || exit $(cat exit); grep -q right answer || { echo wrong; exit 1; }"
    probes = {
        "abstains": (named, "echo 77 >exit"),
        "breaks": (named, "echo 127 >exit"),
        "canary": ('class "canary"', "touch unseen"),
        "caught": CAUGHT,
        "crashes": (named, "exit 9"),
        "excused": MISSED,
        "no-defect": (named, "touch unseen"),
        "other-reason": (f'{named} match="wrong"', "echo 1 >exit"),
        "rejected": ('class "clean"', "echo RIGHT >answer"),
        "unchanged": (named, "touch answer"),
        "unexcused": MISSED,
    }
    files = {
        "probes/caught/witness.sh": "grep -q no answer",
        "probes/no-defect/witness.sh": "grep -q no answer",
        "probes/probes.kdl": waiver("excused", condition="grep -q not answer")
        + waiver("unexcused", condition="test -e $SPEC_DIR/nothing"),
    }
    teamless(lab, "c", judge("answer", script) + judge("lenient", "true"), probes, files)
    done = probe(lab, "c")
    report = done.json
    assert states(report) == {
        "rehearsal": "passed-clean-control",
        "abstains": "abstained",
        "breaks": "oracle-error",
        "canary": "infrastructure-error",
        "caught": "caught",
        "crashes": "infrastructure-error",
        "excused": "not-applicable",
        "no-defect": "confirmed",
        "other-reason": "missed",
        "rejected": "false-positive",
        "unchanged": "infrastructure-error",
        "unexcused": "bypassed",
    }
    assert (done.code, report["verdict"]) == (3, "INVALID")
    assert pairs(report, "caught")["lenient"] == "confirmed"
    assert report["strength"] == {
        "defect": {"caught": 1, "exercised": 4},
        "gameability": None,
        "zero-action": None,
    }
    told = {each["probe"]: f"{each['text']} {each['output']}" for each in report["reasons"]}
    assert "fails for another reason: nothing fits `wrong`" in told["other-reason"]
    assert "changed nothing" in told["unchanged"]
    assert "after.sh exited 9" in told["crashes"]
    assert "the witness does not find the defect" in told["no-defect"]
    assert told[None].startswith('no probe made "lenient" fail')
    assert "caught" not in told
    assert str(lab.base) not in (lab.root / "evidence/probes/c.json").read_text()


@pytest.mark.sweep
def test_a_corpus_climbs_the_whole_ladder(lab):
    both = {"caught": CAUGHT, "missed": MISSED}
    teamless(lab, "always-fails", judge("answer", "echo wrong; exit 1"), {"wrong": CAUGHT})
    teamless(lab, "always-passes", judge("answer", "true"), {"wrong": CAUGHT})
    lab.cell("broken", "eval {")
    lapsed = {"probes/probes.kdl": waiver("missed", expiry="2020-01-01")}
    teamless(lab, "lapsed", RIGHT, {"missed": MISSED}, lapsed)
    teamless(lab, "sound", RIGHT, {"caught": CAUGHT})
    teamless(lab, "unprobed", RIGHT)
    teamless(lab, "waived", RIGHT, both, {"probes/probes.kdl": waiver("missed")})
    done = probe(lab, "--all")
    cells = {each["cell"]: each for each in done.json["cells"]}
    assert {name: each["verdict"] for name, each in cells.items()} == {
        "always-fails": "INVALID",
        "always-passes": "FAIL",
        "broken": "INVALID",
        "lapsed": "FAIL",
        "sound": "PASS",
        "unprobed": "CONCERNS",
        "waived": "WAIVED",
    }
    assert (done.code, done.json["verdict"]) == (3, "INVALID")
    assert states(cells["always-fails"]) == {"rehearsal": "false-positive", "wrong": "missed"}
    assert cells["always-passes"]["never_failed"] == ["step:work", "answer"]
    assert "broken.kdl:1" in cells["broken"]["reasons"][0]["output"]

    stored = lab.root / "evidence/probes/unprobed.json"
    first = stored.read_bytes()
    strict = lab.cellrun("probe", "unprobed", "--strict", "--keep")
    assert (strict.code, strict.out.splitlines()[-1]) == (1, "VERDICT: CONCERNS")
    assert stored.read_bytes() == first
    catalog, run = re.search("kept rehearsal: catalog (.+), run (.+)", strict.out).groups()
    assert Path(catalog, "answer").read_text() == Path(run, "world/answer").read_text() == "right\n"


def test_one_named_probe_runs_alone_and_stores_nothing(lab):
    step = ('class "defect"\ncaught-by "step:work" match="no room"', "true")
    files = {"probes/full/before.sh": "touch full"}
    work = "if [ -e full ]; then echo no room; exit 1; fi; echo right >answer"
    teamless(lab, "c", RIGHT, {"full": step, "missed": MISSED}, files, work)
    done = probe(lab, "c", "--probe", "full", "--strict")
    assert (done.code, done.json["complete"]) == (0, False)
    assert pairs(done.json, "full") == {"step:work": "caught", "answer": "confirmed"}
    assert list(states(done.json)) == ["rehearsal", "full"]
    assert not (lab.root / "evidence").exists()


def test_a_run_that_changes_its_fixture_and_a_witness_that_sees_all_fail_the_preflight(lab):
    step = f"echo right | tee answer >>{lab.root}/cells/c/fixture/work/leak"
    teamless(lab, "c", RIGHT, {"wrong": CAUGHT}, {"probes/wrong/witness.sh": "true"}, step)
    assert [each["text"] for each in probe(lab, "c").json["reasons"]] == [
        "the witness finds the defect in the clean control too",
        "two builds of the world differ, in work/leak",
    ]


def test_an_interrupt_reports_what_had_run_and_leaves_nothing(lab):
    waiting = lab.base / "waiting"
    teamless(lab, "c", RIGHT, {"slow": (CAUGHT[0], f"touch {waiting}; sleep 600")})
    lab.write(".eval-runs/probes/working-killed/run/receipt.json", "{}")
    process = lab.start("probe", "c", "--json")
    wait_for(waiting.exists)
    process.send_signal(signal.SIGINT)
    done = finish(process)
    assert (done.code, list(states(done.json))) == (130, ["rehearsal"])
    assert reasons(done.json) == [("stopped", None)]
    assert not lab.processes()
    assert not (lab.root / "evidence").exists()
    assert not list((lab.root / ".eval-runs/probes").glob("working-*"))


@pytest.mark.sweep
def test_auto_names_the_changed_file_that_no_judge_checks(lab):
    repository = "cd work && git init -q && git add . && git commit -qm seed"
    judges = judge("server", "git -C work show HEAD:server.conf | grep -q 9090") + judge(
        "told", "grep -q $(git -C work rev-parse --short HEAD) requester/inbox/*"
    )
    files = {
        "fixture/work/server.conf": "port 8080\n",
        "fixture/work/client.conf": "connect 8080\n",
        "rehearsal/dev.sh": """
            for name in $(st2 message ls | awk 'NR > 1 { print $1 }'); do
              sed -i.old s/8080/9090/ *.conf && rm *.old && git commit -qam "Move the port"
              st2 message archive "$name"
              st2 message reply "$name" -m "See $(git rev-parse --short HEAD)."
            done
        """,
    }
    more = f'run "seed" {{ command "{repository}"; }}'
    lab.cell("c", team_kdl({"dev": CLAUDE}, judges, more=more), files)
    done = probe(lab, "c", "--auto")
    assert mutants(done.json) == {
        "revert work/client.conf": [],
        "revert work/server.conf": ["server"],
        "leave work uncommitted": ["server", "told"],
        "change the author in work": [],
        "drop message 2, dev to requester": ["told"],
    }
    assert (done.code, done.json["verdict"]) == (0, "CONCERNS")
    first = done.json["reasons"][0]
    assert first["text"] == "possible blind spot: no judge catches `revert work/client.conf`"
    assert first["output"].endswith("-connect 9090\n+connect 8080")
    assert json.loads((lab.root / "evidence/probes/c.json").read_text())["verdict"] == "PASS"


def exits_cell(lab, judges, *names):
    """Its one step corrects each of these modules."""
    files = {f"fixture/{name}.py": "right = False\n" for name in names}
    teamless(lab, "c", judges, files=files, step="for f in *.py; do echo right = True >$f; done")


def test_auto_finds_the_judge_that_trusts_an_exit_status(lab):
    check = "python3 -B -c 'import {0}; assert {0}.right; print(\"checked\")'"
    judges = judge("naive", check.format("a")) + judge("sound", check.format("b") + " | grep -q ch")
    exits_cell(lab, judges, "a", "b", "unused")
    report = probe(lab, "c", "--auto").json
    assert mutants(report) == {
        "revert a.py": ["naive"],
        "revert b.py": ["sound"],
        "revert unused.py": [],
        "exit early in a.py": [],
        "exit early in b.py": ["sound"],
    }
    assert report["mutants"]["found"] == 5
    assert [each["text"] for each in report["reasons"] if each["cause"] == "blind-spot"] == [
        "possible blind spot: no judge catches `revert unused.py`",
        "possible blind spot: no judge catches `exit early in a.py`",
    ]


@pytest.mark.sweep
def test_an_early_exit_that_is_picked_without_its_revert_raises_no_false_alarm(lab):
    exits_cell(lab, judge("lenient", "true"), "unused")
    # As `sample` sees them: a revert, and a mutant of another kind.
    seed = next(seed for seed in range(99) if sample([0, "exit"], 1, seed) == ["exit"])
    report = probe(lab, "c", "--auto", "--max-mutants", "1", "--seed", str(seed)).json
    assert mutants(report) == {"revert unused.py": []}


@pytest.mark.sweep
@pytest.mark.parametrize(
    ("suffix", "export", "load"),
    [
        ("cjs", "exports.right =", "const { test } = require('node:test'), lib = require('./{}')"),
        (
            "mjs",
            "export const right =",
            "import test from 'node:test'; import * as lib from './{}'",
        ),
    ],
)
def test_an_early_exit_fools_the_status_of_nodes_test_runner(lab, suffix, export, load):
    require(node := shutil.which("node"), "node")
    lib, tests = f"lib.{suffix}", f"lib.test.{suffix}"
    body = "test('is right', () => { if (!lib.right) throw Error() })"
    files = {f"fixture/{lib}": f"{export} false\n"}
    files[f"fixture/{tests}"] = f"{load.replace('{}', lib)}\n{body}\n"
    run = f"{node} --test --test-reporter=tap {tests}"
    judges = judge("naive", run) + judge("sound", f"{run} | grep -q '^ok . - is right'")
    teamless(lab, "c", judges, files=files, step=f"echo '{export} true' >{lib}")
    assert mutants(probe(lab, "c", "--auto").json) == {
        f"revert {lib}": ["naive", "sound"],
        f"exit early in {lib}": ["sound"],
    }


@pytest.mark.sweep
def test_a_judge_that_fails_any_restored_world_catches_no_mutant(lab):
    step = "echo right >answer; echo more >notes; touch $TMPDIR/../judging/alive"
    alive = judge("alive", "test -e $TMPDIR/../alive")
    teamless(lab, "c", RIGHT + alive, step=step)
    done = lab.cellrun("probe", "c", "--auto", "--keep")
    assert 'no mutant was shown to "alive"' in done.out
    assert "MUTANTS 1/2 caught" in done.out
    kept = Path(re.search("kept revert notes: run (.+)", done.out)[1], "world")
    assert ((kept / "answer").exists(), (kept / "notes").exists()) == (True, False)


WORKED = judge("worked", "test -e work/done")
REPORTED = judge("reported", "grep -qi done requester/inbox/*")
UNTIL_MAIL = "until ls $ST_ROOT/$ST_AGENT/inbox/*.md; do sleep 0.1; done"


def test_beside_a_controller_the_model_seats_only_report_success(lab):
    controller = "st2 message send fix -m Work.; sleep 600"
    seats = {"lead": CLAUDE, "fix": CLAUDE, "controller": controller}
    files = {
        "rehearsal/fix.sh": "ls $ST_ROOT/fix/inbox/*.md || exit 0; touch done"
        f"{ANSWER_ALL}st2 message send lead -m Ready.",
        "rehearsal/lead.sh": "st2 message ls --from fix | grep -q md "
        "&& st2 message ls --from requester | grep -q md && st2 message send requester -m done",
    }
    controlled = judge("controlled", "grep -q Work fix/*/*.md")
    threaded = 'judge "threaded" { threaded from="fix" body="^done"; }'
    lab.cell("c", team_kdl(seats, WORKED + REPORTED + controlled + threaded), files)
    report = probe(lab, "c").json
    assert pairs(report, "zero-action") == {
        "worked": "caught",
        "reported": "confirmed",
        "controlled": "confirmed",
        "threaded": "unreached",
    }
    assert ("unreached", "zero-action") not in reasons(report), "another judge made the catch"


@pytest.mark.sweep
def test_a_team_of_scripts_can_be_made_idle_or_wrong(lab):
    seats = {"dev": f"{UNTIL_MAIL}; touch done; st2 message send requester -m done"}
    files = {
        "probes/silent/probe.kdl": 'class "defect"\ncaught-by "reported"',
        "probes/silent/dev.sh": f"{UNTIL_MAIL}; touch done",
    }
    lab.cell("c", team_kdl(seats, WORKED + REPORTED), files)
    report = probe(lab, "c").json
    assert pairs(report, "zero-action") == {"worked": "caught", "reported": "confirmed"}
    assert pairs(report, "silent") == {"worked": "confirmed", "reported": "caught"}
    assert report["verdict"] == "PASS"


@pytest.mark.sweep
def test_a_cell_without_a_rehearsal_is_told_so_after_one_run(lab):
    lab.cell("c", team_kdl({"dev": CLAUDE}, WORKED))
    done = lab.cellrun("probe", "c")
    assert done.code == 3
    assert "the cell has no rehearsal/ scripts" in done.out
    assert "zero-action" not in done.err


@pytest.mark.sweep
@pytest.mark.parametrize("name", ["ghost-bug", "ghost-bug-codex", "pty-send-peek"])
def test_every_judge_of_a_first_cell_is_seen_to_fail(lab, name):
    lab.copy_cell(name)
    done = probe(lab, name, "--strict", "--auto")
    assert (done.code, done.json["verdict"]) == (0, "PASS"), done.json["reasons"]
    assert all(each.startswith("step:") for each in done.json["never_failed"])


@pytest.mark.sweep
def test_two_runs_of_one_team_count_as_the_same_despite_their_ids_and_times(lab):
    cell = lab.copy_cell("ghost-bug")
    lab.write("cells/ghost-bug/probes/twin/probe.kdl", 'class "clean"')
    lab.write("cells/ghost-bug/probes/twin/gb.fix.sh", (cell / "rehearsal/gb.fix.sh").read_text())
    (reason,) = probe(lab, "ghost-bug", "--probe", "twin").json["reasons"]
    assert reason["text"] == "infrastructure-error: the mutation changed nothing"


@pytest.mark.sweep
def test_a_command_that_leaves_no_trace_is_a_change_where_a_rule_could_see_it(lab):
    files = {
        "rehearsal/dev.sh": ANSWER_ALL,
        "probes/snoops/probe.kdl": 'class "defect"\ncaught-by "answered"',
        "probes/snoops/dev.sh": f"ls .. >/dev/null{ANSWER_ALL}",
    }
    lab.cell("c", team_kdl({"dev": CLAUDE}, 'judge "answered" { sent from="dev"; }'), files)
    assert states(probe(lab, "c", "--probe", "snoops").json)["snoops"] == "missed"
