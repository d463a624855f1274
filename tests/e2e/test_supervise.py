"""Seats that die, restart and are woken."""

import json
import random
from pathlib import Path

import pytest

from tests.support import ANSWER_ALL, CLAUDE, CODEX, team_kdl


def bus_record(lab, receipt):
    lines = (lab.run_folder(receipt) / "bus.jsonl").read_text().splitlines()
    return [json.loads(line) for line in lines]


def test_a_crash_is_reported_up_the_chain_and_a_clean_exit_is_not(lab):
    # Each worker dies in its first life, and reports from its second.
    def worker(name, death):
        script = f"if mkdir {name}.lived; then {death}; fi; touch {name}.back; exec sleep 600"
        return f'agent "{name}" {{ supervisor "mid"; command #"{script}"#; }}\n'

    injector = """
    until [ -d shot.lived ] && [ -d hung-up.lived ]; do sleep 0.1; done
    kill -9 "$(st2 pty ls | grep -F '(shot)' | sed 's/.*pid: \\([0-9]*\\).*/\\1/')"
    until pty list --json | grep -q '"name":"shot","status":"vanished"'; do sleep 0.05; done
    pty kill hung-up
    until [ "$(ls *.back | wc -l)" = 5 ]; do sleep 0.1; done
    st2 message send top -m report
    st2 message send requester --as top -m answer
    exec sleep 600
    """
    task = "if mkdir task.lived; then exit 1; fi; touch task.back; exec sleep 600"
    kdl = (
        'agent "top" { command "exec sleep 600"; }\n'
        'agent "mid" { supervisor "top"; command "bash inject.sh"\n'
        f'  exec "side" {{ command "{task}"; }} }}\n'
        + worker("oom", "exit 137")
        + worker("clean", "exit 0")
        + worker("shot", "sleep 600")
        + worker("hung-up", "trap 'exit 0' HUP; sleep 600")
        + 'eval { copy "./fixture"; message { from "requester"; to "top"; content "Go."; }\n'
        + 'max-timeout "120s"; supervise; judges { judge "ok" { exec "true"; } } }'
    )
    lab.cell("crash", kdl, {"fixture/inject.sh": injector})
    receipt = lab.eval("crash")
    assert receipt["ended_by"] == "done"
    crashes = [(m["subject"], m["to"]) for m in bus_record(lab, receipt) if m["from"] == "st2"]
    assert sorted(crashes) == [
        (f"worker crash: {seat}", to)
        for seat in ("hung-up", "oom", "shot")
        for to in ("mid", "top")
    ]


def test_a_restarted_seat_keeps_its_environment_and_hears_of_its_unread_mail(lab):
    # In its first life the seat is told of the kickoff, and leaves it unread.
    turn = f"""
    echo "$PPID $ST_AGENT $MINE ${{THEIRS-}}" >> turns
    [ -e restarted ] && [ "$(tail -n 2 turns | sort -u | wc -l)" = 1 ] || exit 0
    {ANSWER_ALL}
    """
    controller = """
    until [ "$(cat turns 2>/dev/null | wc -l)" = 2 ]; do sleep 0.1; done
    st2 message send dev -m report --subject first
    until [ "$(wc -l < turns)" = 3 ]; do sleep 0.1; done
    THEIRS=leaked st2 pty restart -y --force dev <&-
    touch restarted
    exec sleep 600
    """
    kdl = team_kdl({"dev": CLAUDE, "ctl": "bash ctl.sh"}).replace("ding", 'ding; env { MINE "m"; }')
    wait = 'until [ -e restarted ] || [ "$(cat turns | wc -l)" -lt 3 ]; do sleep 0.05; done\n'
    files = {"rehearsal/dev.sh": f"touch turns; {wait}{turn}", "fixture/work/ctl.sh": controller}
    lab.cell("restart", kdl, files | {"rehearsal/rehearsal.kdl": 'quiet-time "60s"'})
    receipt = lab.rehearse("restart", "--keep")
    assert (receipt["ended_by"], receipt["seats"][0]["starts"]) == ("done", 2)
    turns = Path(receipt["catalog"], "work/turns").read_text().splitlines()
    assert {turn.split(" ", 1)[1] for turn in turns} == {"dev m "}
    assert lab.events("ding")[-1]["notice"] == "[DING] unread st2 messages remain; check your inbox"


def test_a_rehearsal_with_a_script_seat_ends_when_it_goes_quiet(lab):
    files = {"rehearsal/rehearsal.kdl": 'quiet-time "1s"'}
    kdl = team_kdl({"dev": "read -r notice; exec sleep 600"}).replace("##\n", "##; ding\n")
    lab.cell("quiet", kdl, files)
    receipt = lab.rehearse("quiet")
    assert (receipt["ended_by"], receipt["seats"][0]["dings"]) == ("quiet", 1)


@pytest.mark.sweep
def test_a_script_that_keeps_exiting_does_not_hold_a_rehearsal_open(lab):
    kdl = team_kdl({"dev": CLAUDE, "once": "true"}, more="supervise")
    lab.cell("loop", kdl, {"rehearsal/rehearsal.kdl": 'quiet-time "1s"'})
    receipt = lab.rehearse("loop")
    assert (receipt["ended_by"], receipt["seats"][1]["starts"]) == ("quiet", 4)


@pytest.mark.sweep
def test_a_notice_that_the_cli_never_acknowledged_is_typed_again_whole(lab):
    deaf_once = """#!/usr/bin/env python3
    import json, os, pathlib, subprocess, sys, tty
    if "auth" in sys.argv:
        sys.exit()
    tty.setraw(0)
    config = pathlib.Path(os.environ["CLAUDE_CONFIG_DIR"])
    (config / "sessions").mkdir()
    (config / "sessions/1.json").write_text('{"status": "idle"}')
    typed = [os.read(0, 999).decode() for _ in range(2)]
    json.dump(typed, open("typed.json", "w"))
    (config / "prompts.jsonl").write_text(json.dumps({"prompt": typed[1]}) + "\\n")
    subprocess.run(["st2", "message", "send", "requester", "-m", "heard"])
    """
    fake = lab.write("../fakes/claude", "    " + deaf_once)
    lab.write("cellrun.kdl", "no-isolation")
    lab.cell("deaf", team_kdl({"dev": "exec claude"}))
    env = {"PATH": f"{fake.parent}:{lab.env['PATH']}", "ANTHROPIC_API_KEY": "invented"}
    folder = lab.run_folder(lab.eval("deaf", env=env))
    first, second = json.loads((folder / "world/work/typed.json").read_text())
    assert first == second
    assert (first[:12], first[-12:]) == ("\x1b[200~[DING]", "inbox\x1b[201~\r")


def edge_cell(lab, command, offsets):
    """Each message is sent at its own offset from the end of the turn that read the last one."""
    turn = """
    names=$(st2 message ls | awk 'NR > 1 { print $1 }')
    for name in $names; do st2 message archive "$name"; done
    [ -z "$names" ] || { echo > ../ending; sleep 0.05; }
    """
    sender = f"""
    import subprocess, time
    def send(*args):
        subprocess.run(["st2", "message", "send", *args, "-m", "x"], check=True)
    for offset in {offsets}:
        open("../ending").read()
        time.sleep(offset)
        send("dev")
    open("../ending").read()
    send("requester", "--as", "dev")
    """
    judge = 'judge "all read" { exec #"[ -z "$(ls "$CATALOG/dev/inbox")" ]"#; }'
    fifo = 'run "fifo" { command "mkfifo ending"; }'
    kdl = team_kdl({"dev": command, "peer": "python3 send.py"}, judge, more=fifo, timeout="270s")
    files = {"rehearsal/dev.sh": turn, "fixture/work/send.py": sender}
    lab.cell("edge", kdl, files | {"rehearsal/rehearsal.kdl": 'quiet-time "60s"'})


def assert_all_were_read(receipt, lab, count):
    assert (receipt["verdict"], receipt["ended_by"]) == ("PASS", "done")
    assert len(list(lab.run_folder(receipt).glob("world/dev/archive/*.md"))) == count + 1
    heard = [event["notice"] for event in lab.events("ding") if event["heard"]]
    assert len(heard) == len(set(heard))


@pytest.mark.sweep
def test_messages_sent_at_100_offsets_around_the_end_of_a_turn_are_all_read(lab):
    edge_cell(lab, CLAUDE, [step * 0.0006 for step in range(100)])
    assert_all_were_read(lab.rehearse("edge"), lab, 100)


@pytest.mark.sweep
@pytest.mark.parametrize("command", [CLAUDE, CODEX], ids=["claude", "codex"])
def test_the_real_clis_read_messages_sent_at_100_offsets_too(lab, real_clis, command):
    offsets = [step * 0.004 for step in range(100)]
    random.Random(1).shuffle(offsets)
    edge_cell(lab, command, offsets)
    assert_all_were_read(lab.rehearse("edge", "--real-cli"), lab, 100)
