"""Today's code offers every command, flag, exit code and JSON key that a release did."""

import json
import os
import signal
import sys
import tomllib

import pytest

from tests.release import interface
from tests.release.cells import CALL_USD
from tests.support import ROOT, finish, wait_for


def solo(lab, name, step="true", judge="true"):
    judges = f'judges {{ judge "holds" {{ exec #"{judge}"# }} }}'
    lab.cell(name, f'eval {{ run "work" {{ command #"{step}"# }}; max-timeout "280s"; {judges} }}')


def test_every_command_and_flag_is_still_there(lab, release):
    then = json.loads((release.folder / "commands.json").read_text())
    assert list(interface.lost_commands(then, interface.commands(lab))) == []


def test_each_way_to_start_cellrun_works(lab):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    assert project["scripts"]["cellrun"] == "runner.cli:main"
    as_pip_writes_it = "import sys; from runner.cli import main; sys.exit(main())"
    for start in (["-m", "runner"], ["-c", as_pip_writes_it]):
        done = lab.run([sys.executable, *start, "--version"], cwd=ROOT)
        assert (done.code, done.out.split()[0]) == (0, "cellrun"), done.err
    for script in ("cellrun", "overnight.sh", "check-corpus.sh", "generate-catalog.sh"):
        assert os.access(ROOT / "bin" / script, os.X_OK)


def test_a_teams_run_writes_all_that_it_did(lab, upgraded):
    done = lab.cellrun("eval", "duo", "--rehearse", "--task", "terse.md", "--json")
    receipt, then = upgraded.holds("eval, a team", done).json, upgraded.receipt("team")
    assert (receipt["verdict"], receipt["digests"]) == ("PASS", upgraded.digests["duo"])
    assert receipt["task_variant"] == then["task_variant"]
    assert [each["id"] for each in receipt["judges"]] == [each["id"] for each in then["judges"]]
    kinds = ("receipt", "origin", "event", "bus", "start", "repositories", "trajectory")
    upgraded.holds_files("team run", *kinds, "stand-in", "recording")
    old, new = upgraded.run_folder("team"), lab.run_folder(receipt)
    names = [path.relative_to(old) for part in ("*", "[djt]*s/*") for path in old.glob(part)]
    assert [name for name in names if not (new / name).exists()] == []


def test_trials_of_a_model_free_cell_write_all_that_they_did(lab, upgraded):
    done = lab.cellrun("eval", "tally", "--trials", "2", "--keep", "--json")
    runs = upgraded.holds("eval --trials", done).json["runs"]
    assert [each["digests"] for each in runs] == [upgraded.digests["tally"]] * 2
    upgraded.holds_files("model-free run", "origin", "event")


def test_a_run_that_crashes_is_listed_and_ends_at_ctrl_c(lab, upgraded):
    earlier = set(lab.root.glob(".eval-runs/*/events.jsonl"))
    process = lab.start("eval", "crew", "--rehearse", "--json")
    (log,) = wait_for(lambda: set(lab.root.glob(".eval-runs/*/events.jsonl")) - earlier, "a run")
    wait_for(lambda: log.read_text().count('"respawn"') == 2, "a seat and a task to start again")
    (run,) = upgraded.holds("ps, running", lab.cellrun("ps", "--json")).json["runs"]
    assert (run["cell"], run["pid"]) == ("crew", process.pid)
    process.send_signal(signal.SIGINT)
    done = upgraded.holds("eval, interrupted", finish(process))
    assert (done.code, done.json["digests"]) == (130, upgraded.digests["crew"])
    upgraded.holds_files("crashes", "event")


@pytest.mark.parametrize(("name", "code"), [("SIGHUP", 129), ("SIGTERM", 143)])
def test_a_signal_has_its_exit_code(lab, release, name, code):
    solo(lab, "waits", step="sleep 600")
    process = lab.start("eval", "waits")
    wait_for(lambda: lab.named("sleep 600"), "the step")
    process.send_signal(signal.Signals[name])
    assert release.holds(f"eval, {name}", finish(process)).code == code


def test_a_fault_of_the_rig_exits_3_and_logs_its_traceback(lab, release):
    solo(lab, "spoilt", step=f"cd '{lab.root}'/.eval-runs/*Z-*/ && mkdir -p judges/holds.log")
    done = release.holds("eval, a fault", lab.cellrun("eval", "spoilt", "--json"))
    assert (done.code, done.json["reason"]) == (3, "runner-error")
    assert lab.events("traceback")
    release.holds_files("fault", "event")


def test_a_failed_run_exits_1_and_logs_its_notices(lab, release):
    lab.cell(
        "gone",
        """
        agent "lead" { command #"until [ -n "$(ls lead/inbox)" ]; do sleep 0.1; done; exit 5"# }
        eval {
          message { from "requester"; to "lead"; content "Go." }
          max-timeout "280s"
          judges { judge "answered" { sent to="requester" } }
        }
        """,
    )
    done = release.holds("eval, a failure", lab.cellrun("eval", "gone", "--no-isolation", "--json"))
    assert (done.code, done.json["reason"]) == (1, "judge-failed")
    assert [each["about"] for each in lab.events("notice")] == ["no-isolation"]
    release.holds_files("failure", "event")


@pytest.mark.sweep
def test_a_detached_night_says_where_it_is(lab, release):
    solo(lab, "quick")
    done = lab.cellrun("overnight", "--run", "--rehearse", "--all", "--detach", "--json")
    assert release.holds("overnight --detach", done).json["log"].endswith("/night.log")
    wait_for(lambda: not lab.processes(), "the night to end")


@pytest.mark.sweep
def test_probing_every_cell_gives_the_gravest_verdict(lab, release):
    solo(lab, "lax")
    lab.cell("broken", "eval {")
    lab.write("cells/lax/probes/bad/probe.kdl", 'class "defect"\ncaught-by "holds"\n')
    lab.write("cells/lax/probes/bad/after.sh", "touch spoilt\n")
    done = release.holds("probe --all", lab.cellrun("probe", "--all", "--json"))
    verdicts = {each["cell"]: each["verdict"] for each in done.json["cells"]}
    assert (done.code, verdicts) == (3, {"broken": "INVALID", "lax": "FAIL"})


def test_the_seal_has_the_world_digest(lab, upgraded):
    seal = upgraded.holds("seal", lab.cellrun("seal", "duo", "--json")).json
    assert seal["digest"] == upgraded.digests["duo"]["world"]


def test_every_rule_that_a_policy_can_name_is_still_there(lab, release):
    done = release.holds("check --list-rules", lab.cellrun("check", "--list-rules", "--json"))
    assert {each["rule"] for each in done.json["rules"]} >= set(release.facts["rules"])


@pytest.mark.sweep
def test_the_matrix_lists_seats_and_agents(lab, upgraded):
    lab.write(".claude/agents/a.md", "---\nname: a\ndescription: Reads.\ntools: Read\n---\nRead.\n")
    matrix = upgraded.holds("status --matrix", lab.cellrun("status", "--matrix", "--json")).json
    assert {"duo.lead", "duo.dev"} <= {each["seat"] for each in matrix["seats"]}
    assert len(matrix["agents"]) == 1


@pytest.mark.sweep
def test_live_judges_are_priced_and_then_vote(lab, upgraded):
    probe = ("probe", "graded", "--live-judges", "--trials", "1", "--json")
    priced = upgraded.holds("probe --dry-run", lab.cellrun(*probe, "--dry-run"))
    assert priced.json["estimate_usd"] > 0
    done = upgraded.holds("probe --live-judges", lab.cellrun(*probe))
    assert done.json["digests"] == upgraded.digests["graded"]
    assert done.json["spent_usd"] == pytest.approx(2 * CALL_USD)
    upgraded.holds_files("live probe", "probe")


@pytest.mark.parametrize(
    ("command", "code"), [("eval nowhere", 2), ("--no-such-flag", 2), ("catalog --check", 1)]
)
def test_a_command_exits_as_it_did(lab, release, command, code):
    assert release.holds(command, lab.cellrun(*command.split())).code == code


def test_doctor_exits_1_for_a_problem(lab, release):
    done = lab.cellrun("doctor", "--json", env={"PATH": str(lab.tmp)})
    assert release.holds("doctor", done).code == 1


def test_st2_and_pty_exit_and_print_as_they_did(bus, release):
    def does(command):
        return release.holds(command, bus.sh(command, env={"ST_AGENT": "a"}))

    assert does("st2 --version").code == does("st2 -V").code == does("st2 help").code == 0
    assert does("st2 message send").code == 2
    assert does("st2 message read 1-aaaaaa.md").code == 1
    assert does("pty peek").code == does("pty peek nobody").code == 1
    assert does("st2 pty list").code == 0
    assert does("SHELL=sh st2 shell -c 'exit 4'").code == 4
    assert "--rehearse" in does("st2 eval --help").out

    first = bus.sh("st2 message send a --as b -m Hello").out.strip()
    sent = bus.sh(f"st2 message send a --as b -m More --subject s --tags x --in-reply-to {first}")
    assert sent.code == 0, sent.err
    assert len(does("st2 message ls --json --include-body").json) == 2
    bus.write("../catalog/agents/lab/a/agent.kdl", 'agent "a" { workspace "relative" }\n')
    assert does("st2 validate --json").code == 1
