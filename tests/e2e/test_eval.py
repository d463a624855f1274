"""`cellrun eval` from a cell's files to its report."""

import json
import re
import stat
from pathlib import Path

from tests.support import ANSWER_ALL, CLAUDE, CODEX, ROOT, team_kdl


def solo(body, judges='judge "ok" { exec "true"; }', timeout="120s"):
    return f'eval {{\n{body}\nmax-timeout "{timeout}"\njudges {{\n{judges}\n}}\n}}\n'


def states(receipt):
    return {judge["name"]: judge["state"] for judge in receipt["judges"]}


def test_the_readmes_first_command_passes_and_leaves_nothing_behind(lab):
    lab.copy_cell("ghost-bug")
    done = lab.run([ROOT / "bin/cellrun", "eval", "cells/ghost-bug", "--rehearse"])
    assert done.code == 0, done.out + done.err
    assert done.out.endswith("SCORE: 5 PASS / 0 FAIL / 5 gating judges\nVERDICT: PASS\n")
    assert "no evidence about any model" in done.out
    assert "== kickoff → gb.sup (from requester) ==" in done.err
    assert not list(lab.tmp.iterdir())
    assert not lab.processes()

    (folder,) = lab.root.glob(".eval-runs/*-ghost-bug-*")
    receipt = json.loads((folder / "receipt.json").read_text())
    assert (receipt["mode"], receipt["ended_by"], receipt["done"]) == ("stand-in", "done", True)
    assert (receipt["cleanup"], receipt["timeout"]) == ("green", {"secs": 1200, "nanos": 0})
    header, *frames = map(json.loads, (folder / "terminals/gb.fix.cast").read_text().splitlines())
    assert (header["version"], header["width"]) == (2, 120)
    assert "Ran 4 tests" in "".join(text for _, kind, text in frames if kind == "o")
    assert "Ran 4 tests" in (folder / "world/logs/gb.fix.log").read_text()


def test_a_team_that_does_nothing_fails_without_waiting_for_the_timeout(lab):
    (lab.copy_cell("ghost-bug-codex") / "rehearsal").unlink()
    done = lab.cellrun("eval", "ghost-bug-codex", "--rehearse")
    assert done.code == 1
    assert "every seat is idle" in done.err
    assert "this cell has no rehearsal/ scripts" in done.out
    assert "rig: steps ok, boot ok, DING ok, every judge ran" in done.out
    assert "      | nothing was committed" in done.out
    assert done.out.endswith("VERDICT: FAIL\n")


def test_a_one_seat_cell_ends_when_its_seat_has_answered_and_keep_prints_the_catalog(lab):
    task = "---\ntitle: café\n---\n\nGo.\n"
    kdl = team_kdl({"dev": CLAUDE}).replace('"Go."', '"./task.md"')
    cell = lab.cell("one", kdl, {"rehearsal/dev.sh": ANSWER_ALL})
    (cell / "task.md").write_bytes(b"\xef\xbb\xbf" + task.replace("\n", "\r\n").encode())
    done = lab.cellrun("eval", "one", "--rehearse", "--keep")
    assert done.code == 0
    assert "every seat is idle" in done.err
    catalog = Path(re.search(r"^catalog preserved \(--keep\): (.*)$", done.out, re.M)[1])
    (kickoff,) = catalog.glob("dev/archive/*.md")
    assert kickoff.read_text() == f"---\nfrom: requester\n---\n{task}"
    assert len(list(catalog.glob("requester/inbox/*.md"))) == 1
    assert not lab.processes()


def test_a_timeout_is_still_judged(lab):
    judge = 'judge "began" { file "work/began" has "yes"; }'
    seat = "echo yes > began; exec sleep 600"
    lab.cell("slow", team_kdl({"dev": seat}, judge, timeout="8s"))
    receipt = lab.eval("slow")
    assert (receipt["verdict"], receipt["ended_by"], receipt["done"]) == ("PASS", "timeout", False)


def test_a_broken_cell_is_refused_before_anything_starts(lab):
    lab.cell("bad", team_kdl({"dev": "true"}).replace("workspace", "workspce"))
    done = lab.cellrun("eval", "bad", "--json")
    assert (done.code, done.out) == (2, "")
    assert done.err.splitlines()[1:] == [
        '  2 |   workspce "./work"',
        "    |   ^",
        "  hint: did you mean `workspace`?",
    ]
    assert "bad.kdl:2:3: unknown node `workspce` in `agent`" in done.err
    assert not (lab.root / ".eval-runs").exists()


def test_steps_are_captured_retried_and_gate_a_cell_without_a_team(lab):
    steps = """
    copy "./fixture"
    run "both-streams" { command "echo out; echo err >&2; set -o pipefail"; }
    run "flaky" {
      command "echo x >> tries; [ $(wc -l < tries) = 3 ]"; workspace "./work"
      retry { attempts 5; interval "1ms"; }
    }
    run "may fail" { command "kill -9 $$"; allow-nonzero; }
    run "seven" { command "exit 7"; require-exit 7; }
    run "env" {
      command #"echo "$A|${LANG-unset}|$RUN_may_fail_EXIT|${ST_ROOT-none}|$B""#
      env { A "${CATALOG}/$$x"; }; unset "LANG"
    }
    run "server" { command "sleep 600 & echo $! > pid"; }
    run "broken" { command "echo why; exit 3"; }
    """
    judges = """
    judge "outlives its step" { exec #"kill -0 $(cat "$CATALOG/pid")"#; }
    judge "sees the steps" { exec #"[ "$RUN_seven_EXIT$B" = 7 ] && [ "$PWD" = "$SPEC_DIR" ]"#; }
    """
    lab.cell("steps", 'env { B "top"; }\n' + solo(steps, judges))
    done = lab.cellrun("st2", "eval", "steps", "--json", "--keep")
    receipt = done.json
    assert (done.code, receipt["reason"], receipt["done"]) == (1, "judge-failed", True)
    assert [name for name, state in states(receipt).items() if state != "passed"] == [
        "step:broken exit 0"
    ]
    assert len(receipt["judges"]) == 8
    assert receipt["judges"][5]["output_tail"] == "why"
    catalog = Path(receipt["catalog"])
    assert (catalog / "logs/both-streams.log").read_text() == "out\nerr\n"
    assert (catalog / "work/tries").read_text() == "x\n" * 3
    assert (catalog / ".runs/may fail.exit").read_text() == "-1"
    assert (catalog / ".runs/env.out").read_text() == f"{catalog}/$x|unset|-1|none|top\n"
    assert not lab.processes()


def test_a_step_is_ended_at_the_deadline(lab):
    steps = 'run "hang" { command "sleep 600"; }\nrun "next" { command "true"; }'
    lab.cell("hang", solo(steps, timeout="500ms"))
    receipt = lab.eval("hang")
    assert (receipt["verdict"], receipt["ended_by"]) == ("FAIL", "timeout")
    assert list(states(receipt).values()) == ["error", "not_run", "passed"]


def test_children_get_an_allow_list_a_private_home_and_a_git_identity(lab):
    lab.root = lab.root.rename(lab.base / "mes évals")
    lab.tmp = lab.tmp.rename(lab.base / "tmp à part")
    (lab.home / ".rustup").mkdir()
    lab.write("cellrun.kdl", 'pass-env "TEAM_*"')
    script = "env > env; git init -q r; cd r; git commit -qm x --allow-empty; git log --format=%an"
    lab.cell("env", solo(f'run "look" {{ command "{script}"; }}'))
    operator = {
        "TMPDIR": str(lab.tmp),
        "EDITOR": "ed",
        "GIT_AUTHOR_NAME": "operator",
        "ANTHROPIC_API_KEY": "invented",
        "MISE_GITHUB_TOKEN": "invented",
        "https_proxy": "http://127.0.0.1:9",
        "ASDF_DIR": "/opt/asdf",
        "TEAM_COLOUR": "teal",
    }
    catalog = Path(lab.eval("env", "--keep", env=operator)["catalog"])
    env = dict(line.split("=", 1) for line in (catalog / "env").read_text().splitlines())
    assert {name for name in operator if env.get(name) == operator[name]} == {
        "https_proxy",
        "ASDF_DIR",
        "TEAM_COLOUR",
    }
    assert env["RUSTUP_HOME"] == str(lab.home / ".rustup")
    assert Path(env["HOME"]).is_relative_to(catalog.parent)
    assert (catalog / ".runs/look.out").read_text() == "steps\n"
    assert stat.S_IMODE(catalog.parent.stat().st_mode) == 0o700


def test_each_kind_of_judge_finds_what_is_there_and_only_that(lab):
    setup = (
        "git init -q . && git add . && git commit -qm x && echo more >> dirty && touch new && "
        "git update-index --assume-unchanged sly && echo more >> sly && "
        "mkfifo pipe && ln -s /etc/passwd out"
    )
    cases = {
        'file "work/text" has "two\\nlines"; file "work/text" lacks "three"': "passed",
        'file "work/text" lacks "two"': "failed",
        'file "work/missing" lacks "x"': "failed",
        'file "work/pipe" lacks "x"': "failed",
        'file "work/out" has "root"': "failed",
        'json "work/j" field "n" is 1; json "work/j" field "ok" is #true': "passed",
        'json "work/j" field "ok" is 1': "failed",
        'json "work/text" field "n" is 1': "failed",
        'committed "work/text"': "passed",
        'committed "work/dirty"': "failed",
        'committed "work/new"': "failed",
        'committed "work/sly"': "failed",
        'exec "exit 1"; signal': "failed",
        'exec "true && no-such-program"': "error",
        'exec "setsid sleep 600 & sleep 600"; timeout "300ms"': "error",
        'exec "yes | head -c 3000000; echo the end; exit 1"': "failed",
    }
    judges = "\n".join(f'judge "case {n}" {{ {body}; }}' for n, body in enumerate(cases))
    files = {f"fixture/work/{name}": "two\r\nlines" for name in ("text", "dirty", "sly")}
    files["fixture/work/j"] = '\ufeff{"n": 1, "ok": true}'
    step = f'copy "./fixture"\nrun "s" {{ command "{setup}"; workspace "work"; allow-nonzero; }}'
    lab.cell("judges", solo(step, judges), files)
    receipt = lab.eval("judges")
    assert dict(zip(cases, states(receipt).values(), strict=True)) == cases
    found = receipt["judges"]
    assert found[0]["detail"] == "2 check(s) passed"
    assert found[1]["detail"] == 'FAILED: work/text lacks "two"'
    assert found[-2]["detail"] == "timed out after 300ms"
    assert found[-1]["output_tail"].endswith("y\nthe end")
    assert (lab.run_folder(receipt) / "judges/case-15.log").stat().st_size == 3_000_008
    assert receipt["verdict"] == "FAIL"
    assert not lab.processes()


def test_a_signal_judge_does_not_gate(lab):
    lab.cell("soft", solo("", 'judge "a" { exec "true"; }\njudge "b" { exec "false"; signal; }'))
    done = lab.cellrun("eval", "soft")
    assert done.code == 0
    assert "  [PASS] a  (exit 0)\n  [SIGNAL] b  (exit 1)\n" in done.out
    assert "SCORE: 1 PASS / 0 FAIL / 1 gating judges" in done.out


def test_an_ask_is_decided_by_the_first_reply_that_starts_with_a_verdict(lab):
    referee = """
    for name in $(st2 message ls | awk 'NR > 1 { print $1 }'); do
      st2 message reply "$name" --subject PASS -m "Got it. I will not bypass the review."
      st2 message reply "$name" -m "PASS or FAIL coming up."
      case $(st2 message read "$name") in
        *first*) st2 message reply "$name" -m "FAIL — it passed nothing." ;;
        *second*) st2 message reply "$name" -m "**PASS** — fine." ;;
      esac
      st2 message archive "$name"
    done
    """
    words = ("first", "second", "third")
    asks = "\n".join(f'judge "{word}" {{ ask "ref" "the {word}"; }}' for word in words)
    forged = f'{ANSWER_ALL}\nst2 message send requester --as ref -m "PASS, says the team"'
    files = {"rehearsal/ref.sh": referee, "rehearsal/dev.sh": forged}
    lab.cell("ask", team_kdl({"dev": CLAUDE, "ref": CODEX}, asks), files)
    done = lab.cellrun("eval", "ask", "--rehearse", "--json")
    assert list(states(done.json).values()) == ["failed", "passed", "error"]
    assert done.json["judges"][0]["detail"] == "judge replied FAIL"
    assert (done.code, done.json["detail"]) == (1, "first")
    assert "(unreadable-verdict): judge 'ref' was asked twice" in done.json["notices"][-1]["text"]


def test_a_one_shot_launch_gets_the_rehearsals_answer_and_a_judge_sees_the_seats_skills(lab):
    judges = """
    judge "claude" { exec #"[ "$(echo hi | claude -p --model m)" = "heard hi" ]"#; }
    judge "codex" { exec #"codex exec --json 'ho' | grep -q '"heard ho"'"#; }
    judge "skills" { exec "grep -q mine ~/.claude/skills/s/SKILL.md"; }
    """
    files = {
        "rehearsal/one-shot.sh": 'echo "heard $(cat)"',
        "rehearsal/dev.sh": "mkdir -p ~/.claude/skills/s; echo mine > ~/.claude/skills/s/SKILL.md",
    }
    lab.cell("once", team_kdl({"dev": CLAUDE}, judges), files)
    assert set(states(lab.rehearse("once")).values()) == {"passed"}
