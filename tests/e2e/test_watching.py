"""The live view, and stepping into a run, from real terminals."""

import fcntl
import os
import re
import subprocess

from tests.screens import Window
from tests.support import CELLRUN, CLAUDE, finish, team_kdl, wait_for

ESCAPES = r"\033]52;c;aGk=\007\033]0;owned\007"
COLOUR = re.compile(rb"\x1b\[(?:\d+;)*(?:3\d|9\d)m")

# The lead waits for a line from the keyboard, so the run lasts as long as the test needs.
LEAD = rf"""
printf -- '---\nfrom: crew.lead\nsubject: hi{ESCAPES}there\n---\nbody\n' > note
mv note "$CATALOG/requester/inbox/1700000000000-aaaaaa.md"
printf '\033[32mready\033[0m\n'
while read -r line; do
  printf 'heard {ESCAPES}%s\n' "$line"
  [ "$line" = finish ] && break
done
st2 message send crew.lead --as crew.model -m report
st2 message send requester --subject "all done" -m done
sleep 600
"""
JUDGES = """
judge "first" { exec "true"; }
judge "slow" { exec #"until [ -e "$SPEC_DIR/../../go" ]; do sleep 0.05; done; exit 4"#; }
"""
UNTIL_GO = '#"until [ -e "../../go-${SPEC_DIR##*/}" ]; do sleep 0.05; done"#'
STEPS = """
eval {
  run "work" { command "true"; }
  max-timeout "60s"
  judges { judge "fine" { exec "true"; }; }
}
"""


def crew(lab):
    kdl = team_kdl({"crew.lead": "exec bash lead.sh", "crew.model": CLAUDE}, JUDGES, timeout="600s")
    files = {"fixture/work/lead.sh": LEAD, "rehearsal/rehearsal.kdl": 'quiet-time "600s"\n'}
    return lab.cell("crew", kdl, files)


def test_a_run_can_be_watched_listed_peeked_at_and_typed_into(lab):
    crew(lab)
    view = Window(lab, "eval", "crew", "--rehearse")
    screen = view.shows("crew  working", "of 10:00", "crew.lead → requester: hi", "idle")
    assert re.search(r"crew\.lead +running +\d:\d\d +1 sent", screen)
    assert re.search(r"crew\.model +idle .* \$\d\.\d+ +claude-sonnet-5", screen)
    assert COLOUR.search(view.received)

    (listed,) = lab.cellrun("ps", "--json").json["runs"]
    assert (listed["cell"], listed["phase"], listed["pid"]) == ("crew", "working", view.process.pid)
    assert [(seat["id"], seat["state"]) for seat in listed["seats"]] == [
        ("crew.lead", "running"),
        ("crew.model", "idle"),
    ]
    assert re.search(r"crew-\w+  working .*\n  crew\.lead +running", lab.cellrun("ps").out)
    wait_for(lambda: lab.cellrun("peek", "lead").out == "ready\n", "a plain screen")
    assert "did you mean `crew.lead`" in lab.cellrun("peek", "crew.laed").err
    assert "needs a terminal" in lab.cellrun("attach", "lead").err
    assert complete(lab, "peek crew.l") == ["crew.lead"]
    assert "still running" in lab.cellrun("shell", "last").err
    assert lab.cellrun("clean", "--all", "--json").json["runs"] == []

    watcher = Window(lab, "attach", "lead")
    watcher.shows("ready", "crew.lead, read-only")
    watcher.type("ignored\r")
    typist = Window(lab, "attach", "crew.lead", "--run", "crew", "--type")
    typist.shows("ready", "taking your keys")
    typist.type("hello\r")
    assert "ignored" not in watcher.shows("heard hello")
    watcher.type("\x1c")
    assert watcher.exit_code() == 0
    assert watcher.text() == "detached from crew.lead"
    assert watcher.is_cooked

    typist.type("finish\r")
    view.shows("crew  judging", "✓ first", "… slow", "crew.lead → requester: all done")
    (lab.root / "go").touch()
    assert view.exit_code() == 1
    screen = view.shows("✗ slow  (exit 4)", "a person typed into crew.lead", "VERDICT: FAIL")
    assert "of 10:00" not in screen
    assert typist.exit_code() == 0
    for window in (view, watcher, typist):
        assert b"\x1b]" not in window.received
    receipt = lab.sh("cat .eval-runs/*/receipt.json").json
    assert [seat["typed_into"] for seat in receipt["seats"]] == [True, False]
    assert lab.cellrun("ps").out == "No cell is running.\n"
    assert "no cell is running" in lab.cellrun("peek", "lead").err


def test_closing_the_terminal_still_leaves_a_receipt(lab):
    crew(lab)
    view = Window(lab, "eval", "crew", "--rehearse", env={"NO_COLOR": "1"})
    view.shows("crew  working", "crew.lead → requester")
    assert not COLOUR.search(view.received)
    view.close()
    assert view.process.wait() == 129
    assert lab.sh("cat .eval-runs/*/receipt.json").json["reason"] == "hung-up"


def test_a_night_shows_its_progress_and_erases_none_of_its_lines(lab):
    for name in ("one", "two"):
        lab.cell(name, STEPS.replace('exec "true"', f"exec {UNTIL_GO}"))
    view = Window(lab, "overnight", "--run", "--all", "--rehearse", "--state-dir", lab.base / "s")
    for number, name in enumerate(("one", "two"), 1):
        view.shows(f"run {number} of 2", f"{name}  judging")
        assert lab.cellrun("ps", "--json", cwd=lab.home).json["runs"][0]["cell"] == name
        (lab.root / f"go-{name}").touch()
    assert view.exit_code() == 0
    assert "✓ fine\none: PASS\n== night: 2 of 2, two ==\n== run step work" in view.text()
    assert "run 2 of 2" not in view.text()


def test_piped_progress_is_plain_and_q_and_v_set_how_much_there_is(lab):
    lab.cell("steps", STEPS)
    quiet, usual, verbose = (lab.cellrun("eval", "steps", *flag) for flag in (["-q"], [], ["-v"]))
    assert quiet.err == ""
    assert usual.err.splitlines()[0] == "== run step work → exit 0 =="
    assert "judge fine" not in usual.err
    assert re.search(r"^\[\d+\.\ds\] judge fine: passed \(exit 0\)$", verbose.err, re.MULTILINE)
    for result in (quiet, usual, verbose):
        assert result.out.endswith("VERDICT: PASS\n")
        assert "\x1b" not in result.out + result.err


def test_a_reader_that_takes_nothing_or_has_gone_does_not_hold_up_the_result(lab):
    lab.cell("steps", STEPS)
    reading, writing = os.pipe()
    os.write(writing, bytes(fcntl.fcntl(writing, fcntl.F_GETPIPE_SZ)))
    assert finish(lab.start("eval", "steps", "--json", stderr=writing)).json["verdict"] == "PASS"
    os.close(reading)
    assert lab.start("eval", "steps", stdout=writing, stderr=subprocess.STDOUT).wait() == 0
    os.close(writing)
    assert len(list(lab.root.glob(".eval-runs/*/receipt.json"))) == 2


def complete(lab, line):
    """What bash offers for Tab at the end of `cellrun <line>`."""
    lab.write("bin/cellrun", f'#!/bin/sh\nexec {" ".join(CELLRUN)} "$@"\n')
    script = f"""
        PATH=$PWD/bin:$PATH; eval "$(cellrun completion bash)"
        COMP_WORDS=(cellrun {line}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
        _cellrun_completion cellrun; echo "${{COMPREPLY[@]}}"
    """
    return lab.sh(script).out.split()


def test_tab_completes_commands_flags_cells_and_runs(lab):
    lab.cell("steps", STEPS)
    lab.cell("s; rm -rf x", STEPS)
    assert complete(lab, "att") == ["attach"]
    assert complete(lab, "attach --ty") == ["--type"]
    assert complete(lab, "eval s") == ["steps"]
    run_id = lab.eval("steps")["run_id"]
    assert complete(lab, f"shell {run_id[:4]}") == [run_id]
