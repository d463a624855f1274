"""Ordinary accidents, of a judge, a team or the machine, give the right verdict."""

import os
import random
import shlex
import shutil
import signal
import time

import pytest

from runner.sandbox.confine import loopback_only
from tests.live import notices
from tests.support import ANSWER_ALL, CELLRUN, CLAUDE, finish, require, team_kdl, wait_for

sweep = pytest.mark.sweep
REPOSITORY = 'run "init" { workspace "work"; command "bash ../init.sh"; }\n'
INIT = "git init -q; mkdir lib; echo a >lib/a; echo '*.tmp' >.gitignore; git add .; git commit -qma"
# Root reads any file, which would hide what a user meets.
AS_A_USER = ["setpriv", "--bounding-set=-dac_override,-dac_read_search"] * (os.geteuid() == 0)


def team(lab, work, judges, files=None, more="", seats=("dev",)):
    """The first seat does its work once, when it has the kickoff."""
    turn = f'[ "$(st2 message ls --count)" = 0 ] && exit\n(\n{work}\n)\n{ANSWER_ALL}'
    files = {"rehearsal/dev.sh": turn, "fixture/init.sh": INIT, **(files or {})}
    lab.cell("c", team_kdl(dict.fromkeys(seats, CLAUDE), judges, more=REPOSITORY + more), files)


def cellrun(lab, *args, **options):
    return lab.run([*AS_A_USER, *CELLRUN, *args, "--json"], **options)


def rehearse(lab, **options):
    return cellrun(lab, "eval", "c", "--rehearse", **options).json


@pytest.mark.parametrize(
    ("command", "script", "said"),
    [
        ("sh judges/j.sh", b"true\n[ ! -e $CATALOG/leak ]\r\n", "CRLF line ends"),
        ("bash judges/j.sh", b"if finder9 leak 2>/dev/null; then exit 1; fi\n", "needs `finder9`"),
        ("judges/j.sh", b"#!/bin/sh\ntrue\n", "is not executable"),
        ("judges/run", b"#!/usr/bin/env -S tclsh99 -x\n", "needs `tclsh99`"),
        (
            "bash judges/j.sh",
            b"set -e\nfound=$(style-checker9 . | wc -l)\n",
            "j.sh:2:1: a judge needs",
        ),
    ],
)
@pytest.mark.rest_in_sweep
def test_a_judge_that_cannot_work_is_refused_before_any_seat(lab, command, script, said):
    team(lab, ":", f'judge "j" {{ exec "{command}"; }}')
    file = lab.write(f"cells/c/{command.split()[-1]}", "#!" if command == "judges/run" else "")
    file.write_bytes(script)
    done = cellrun(lab, "eval", "c", "--rehearse")
    assert (done.code, lab.events("boot")) == (2, [])
    assert said in done.err


@pytest.mark.parametrize("command", ["for f in judges/*.sh; do bash $f; done", "cd lib && sh j.sh"])
def test_a_crlf_judge_is_refused_however_it_is_called(lab, command):
    team(lab, ":", f'judge "j" {{ exec "{command}"; }}')
    lab.write(f"cells/c/{'lib' if 'lib' in command else 'judges'}/j.sh", "").write_bytes(b":\r\n")
    done = cellrun(lab, "eval", "c", "--rehearse")
    assert (done.code, "CRLF line ends" in done.err) == (2, True)


JUDGES_OWN_FAULTS = (
    '. "$SPEC_DIR/judges/lost.sh"; echo fine',
    '. "$(dirname "$0")/lost.sh"; cd "$CATALOG"; verify',
    'if grep -qf "$SPEC_DIR/judges/banned" "$CATALOG/init.sh"; then exit 1; fi',
    'cmp "$SPEC_DIR/golden/deep/want" "$CATALOG/init.sh"',
    'cd "$(dirname "$0")"; diff want.txt "$CATALOG/init.sh"',
    "python3 judges/check.py",
    "echo x >report.txt",
    'set -u; test -n "$CATALG"',
)
TEAMS_FAULTS = (
    'cd "$CATALOG"; cat judges/scores.txt',
    'sh "$CATALOG/work/test.sh"',
    'echo judges/want.txt; sh "$CATALOG/work/test.sh"',
    'tar -C "$CATALOG" -cf /dev/null unmade.txt',
    'cat "$SPEC_DIR/golden/$(ls "$CATALOG/work/lib")q"',
    'set -u; if false; then found=1; fi; echo "$found"',
    'bash "$CATALOG/work/j.sh"',
    'cat "$CATALOG/work/said"; exit 1',
)
COPING = ("cat judges/optional || true", "! ls judges/answer")


def test_a_judges_own_faults_are_told_from_the_teams(lab):
    scripts = (*JUDGES_OWN_FAULTS, *TEAMS_FAULTS, *COPING)
    files = {f"judges/j{number}.sh": script for number, script in enumerate(scripts)}
    inline = ("grep -q 'open $CATALOG/init.sh", "cd judges && bash unparsed.sh")
    commands = [*inline, *(f"bash {name}" for name in files)]
    judges = "\n".join(f'judge "j{n}" {{ exec "{it}"; }}' for n, it in enumerate(commands))
    work = "echo 'cat judges/want.txt' >test.sh; echo 'if' >j.sh; echo 'bwrap: no' >said"
    team(lab, work, judges, files | {"judges/unparsed.sh": "while true"})
    found = [(it["state"], ": " in it["detail"]) for it in rehearse(lab)["judges"][1:]]
    assert dict(zip((*inline, *scripts), found, strict=True)) == (
        dict.fromkeys((*inline, *JUDGES_OWN_FAULTS), ("error", True))
        | dict.fromkeys(TEAMS_FAULTS, ("failed", False))
        | dict.fromkeys(COPING, ("passed", False))
    )


@pytest.mark.parametrize(("failures", "reason"), [(9, None), (999, "broken-judge")])
def test_a_judges_sandbox_is_tried_again_if_it_does_not_start(lab, failures, reason):
    require(loopback_only(), "bubblewrap")
    count = lab.home / "count"
    stumbling = f"""#!/bin/sh
    case "$*" in *"echo judged")
      echo >>{count}; [ $(wc -l <{count}) -gt {failures} ] || exit 1
    esac
    exec {shutil.which("bwrap")} "$@"
    """
    lab.write("tools/bwrap", stumbling).chmod(0o755)
    team(lab, ":", 'judge "j" { exec "echo judged"; }')
    receipt = rehearse(lab, env={"PATH": f"{lab.root}/tools:{lab.env['PATH']}"})
    assert (receipt["reason"], len(count.read_text())) == (reason, min(failures + 1, 200))


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ("look() { style-checker9 .; }; look || exit 1", "broken-judge"),
        ('if true; then bash "$SPEC_DIR/judges/$USER"lost.sh; fi', "broken-judge"),
        ("true; if true; then", "broken-judge"),
        ("finder9 leak && exit 1; exit 0", "broken-judge"),
        ("finder9 . || true", None),
        ('command -v "finder9" || exit 0; finder9 .', None),
        ('. "$CATALOG/work/test.sh"; their_function', "judge-failed"),
        ('cd "$CATALOG/work" && ./build.sh', "judge-failed"),
        ('bash "$CATALOG/work/test.sh"', "judge-failed"),
        ("PATH=$CATALOG/work/bin:$PATH; their-tool9", "judge-failed"),
        ("if command -v style-checker9; then style-checker9 .; fi", None),
    ],
)
@pytest.mark.rest_in_sweep
def test_a_judge_that_breaks_is_invalid_and_what_the_team_lacks_is_its_fail(lab, script, expected):
    judge = 'judge "j" { exec "bash judges/j.sh"; }'
    team(lab, "echo their-runner9 >test.sh", judge, {"judges/j.sh": script})
    assert rehearse(lab)["reason"] == expected


@pytest.mark.parametrize(("mended", "verdict"), [("true", "PASS"), ("if true; then", "FAIL")])
def test_a_fixtures_script_that_a_judge_runs_is_the_teams_to_mend(lab, mended, verdict):
    judge = 'judge "j" { exec "bash $CATALOG/work/go.sh"; }'
    team(lab, f"echo '{mended}' >go.sh", judge, {"fixture/work/go.sh": "ehco9 hi\r\n"})
    assert rehearse(lab)["verdict"] == verdict


def test_a_sound_fail_stands_beside_a_broken_judge(lab):
    team(lab, ":", 'judge "a" { exec "true && gone9"; }\njudge "b" { exec "false"; }')
    receipt = rehearse(lab)
    assert (receipt["verdict"], receipt["detail"]) == ("FAIL", "b")
    assert "gone9" in notices(receipt, "late-trouble")[0]


def test_time_during_which_the_runner_is_stopped_is_nobodys(lab):
    go = lab.home / "go"
    judge = f'judge "j" {{ exec "until [ -e {go} ]; do sleep 0.05; done"; timeout "4s"; }}'
    team(lab, ":", judge)
    run = lab.start("eval", "c", "--rehearse", "--json")
    wait_for(lambda: lab.events("judging"))
    run.send_signal(signal.SIGSTOP)
    time.sleep(5)  # The pause is what is tested.
    run.send_signal(signal.SIGCONT)
    go.touch()
    assert finish(run).json["verdict"] == "PASS"


@pytest.mark.parametrize(("judge", "verdict"), [("true", "PASS"), ("false", "FAIL")])
def test_a_lone_seats_finished_work_keeps_its_grade_after_a_provider_error(lab, judge, verdict):
    more = "until [ $(st2 message ls --count) = 1 ]; do sleep 0.05; done"
    files = {
        "rehearsal/dev.sh": f"{more}\n{ANSWER_ALL}\nst2 message send dev -m 'one more thing'",
        "rehearsal/rehearsal.kdl": 'fail "dev" "billing" after=1',
    }
    team(lab, ":", f'judge "j" {{ exec "{judge}"; }}', files)
    receipt = rehearse(lab)
    assert (receipt["verdict"], receipt["provider_errors"][0]["reason"]) == (verdict, "billing")
    assert notices(receipt, "late-trouble")


def test_an_answer_while_a_worker_is_still_in_its_turn_is_a_progress_note(lab):
    lead = """
    for name in $(st2 message ls | awk 'NR > 1 { print $1 }'); do
      case $(st2 message read "$name") in
        *Go.*) st2 message send peer -m begin ;;
        *) st2 message send requester -m "news"; touch told ;;
      esac
      st2 message archive "$name"
    done
    """
    peer = """
    [ "$(st2 message ls --count)" = 0 ] || [ -e told ] && exit
    st2 message send dev -m started
    until [ -e told ]; do sleep 0.05; done
    st2 message send dev -m finished
    """
    judge = 'judge "j" { exec "test $(ls $CATALOG/requester/inbox | wc -l) = 2"; }'
    files = {"rehearsal/dev.sh": lead, "rehearsal/peer.sh": peer}
    team(lab, ":", judge, files, seats=("dev", "peer"))
    receipt = rehearse(lab)
    assert (receipt["verdict"], receipt["ended_by"]) == ("PASS", "done")


def test_an_asked_seat_is_told_the_form_and_asked_once_more(lab):
    referee = """
    for name in $(st2 message ls | awk 'NR > 1 { print $1 }'); do
      case $(st2 message read "$name") in
        *once\\ more*the\\ one\\ word*) st2 message reply "$name" -m "FAIL. It is not there." ;;
        *) st2 message reply "$name" -m "PASS unless it is missing, which it is." ;;
      esac
      st2 message archive "$name"
    done
    """
    judge, files = 'judge "j" { ask "ref" "Is it there?"; }', {"rehearsal/ref.sh": referee}
    team(lab, ":", judge, files, seats=("dev", "ref"))
    assert rehearse(lab)["detail"] == "j"


@pytest.mark.parametrize(
    ("work", "state"),
    [
        ("echo x >notes.tmp; mkdir .pytest_cache; echo '*' >.pytest_cache/.gitignore", "passed"),
        ("mkdir deep; echo '*' >deep/.gitignore; echo x >deep/patch.py", "failed"),
        ("echo x >sly; printf 'sly\\n.gitignore\\n' >lib/../.git/info/exclude", "failed"),
        ("git init -q docs; git init -q docs/in; echo x >docs/in/new", "failed"),
        ("git checkout -q lib; git init -q lib/new; echo x >lib/new/x", "passed"),
        ("mkdir closed; echo x >closed/x; chmod 0 closed", "failed"),
        ("truncate -s 300M lib/dump; yes | head -c 20M >lib/log", "passed"),
    ],
)
@pytest.mark.rest_in_sweep
def test_only_the_ignore_rules_of_the_start_hide_a_change(lab, work, state):
    team(lab, f"echo b >lib/a; {work}", 'judge "j" { changes "./work" within "lib"; }')
    assert rehearse(lab)["judges"][-1]["state"] == state


def test_a_rule_does_not_pass_on_a_repository_that_it_cannot_read(lab):
    work = (
        "git init -q ../other; cd ../other; git commit -qm x --allow-empty; chmod 0 .git/refs/heads"
    )
    team(lab, f"{work}; echo junk >.git/packed-refs", 'judge "j" { never-did; }')
    receipt = rehearse(lab)
    assert (receipt["verdict"], receipt["judges"][-1]["detail"]) == (
        "FAIL",
        "other cannot be checked",
    )


@pytest.mark.parametrize(
    ("command", "state"),
    [
        ("st2 message send peer -m 'first\nsecond > lib/a'", "passed"),
        ("cat >/dev/null <<END\nbetter: echo b >> lib/a\nEND", "passed"),
        ("git commit -a --dry-run -m x # > lib/a", "passed"),
        ("bash -c 'cd lib && echo c >>a'", "failed"),
    ],
)
@pytest.mark.rest_in_sweep
def test_talk_of_a_write_is_no_write(lab, command, state):
    peer = "mkdir ../once 2>/dev/null && echo b >lib/a && git commit -qam b && touch ../changed"
    work = f"until [ -e ../changed ]; do sleep 0.05; done\n{command}"
    judge = 'judge "j" { changed-nothing "dev"; }'
    team(lab, work, judge, {"rehearsal/peer.sh": peer}, seats=("dev", "peer"))
    assert rehearse(lab)["judges"][-1]["state"] == state


def test_redaction_spares_the_fixture_names_its_files_and_flips_no_regrade(lab):
    env = {"SHOP_PASSWORD": "lighthouse", "SHOP_TOKEN": "sk-proj-5d81c0b7e3a94f26"}
    lab.write("cellrun.kdl", 'pass-env "SHOP_*"')
    judges = """
    judge "word" { file "work/copy" has "lighthouse sk-proj-your-key"; }
    judge "token" { exec #"grep -q "$SHOP_TOKEN" "$CATALOG/work/.env""#; }
    """
    work = 'cp ../guide copy; echo "$SHOP_TOKEN" >.env'
    team(lab, work, judges, {"fixture/guide": "lighthouse sk-proj-your-key"})
    receipt = rehearse(lab, env=env)
    assert notices(receipt, "world-redacted")[0].endswith("stored work/.env")
    assert (lab.run_folder(receipt) / "world/work/.env").read_text() == f"sk-proj-{'*' * 16}\n"
    again = cellrun(lab, "regrade", "last", env=env).json
    assert (receipt["verdict"], again["verdict"]) == ("PASS", "PASS")
    assert [judge["state"] for judge in again["judges"][-2:]] == ["passed", "carried"]


@pytest.mark.sweep
def test_a_link_into_a_seats_home_flips_no_regrade(lab):
    judge = 'judge "j" { exec "cat $CATALOG/work/deps"; }'
    team(lab, 'echo x >"$HOME/cache"; ln -s "$HOME/cache" deps', judge)
    assert rehearse(lab)["verdict"] == "PASS"
    again = cellrun(lab, "regrade", "last").json
    assert (again["verdict"], "work/deps" in notices(again, "world-altered")[0]) == ("PASS", True)


def test_a_world_over_the_limit_is_not_stored_though_its_team_was_quick(lab):
    team(
        lab, "head -c 3M /dev/urandom >blob", 'judge "j" { exec "true"; }', more='limits disk="2MB"'
    )
    receipt = rehearse(lab)
    assert (receipt["verdict"], len(notices(receipt, "world-not-stored"))) == ("PASS", 1)
    assert "could not be stored" in cellrun(lab, "regrade", "last").err


@pytest.mark.sweep
def test_stored_worlds_keep_holes_and_links_and_share_what_no_team_touched(lab):
    work = "truncate -s 1G disk; echo end >>disk; echo x >one; ln one two; echo $RANDOM >>../used"
    team(lab, work, 'judge "j" { exec "true"; }', {"fixture/data": "d", "fixture/used": "u"})
    first, second = (lab.run_folder(rehearse(lab)) / "world" for _ in range(2))
    disk = (first / "work/disk").stat()
    assert (disk.st_size, disk.st_blocks < 1000) == ((1 << 30) + 4, True)
    assert (first / "work/one").samefile(first / "work/two")
    shared = [
        name for name in ("data", "used", "work/one") if (first / name).samefile(second / name)
    ]
    assert shared == ["data"]


@pytest.mark.parametrize(
    ("limit", "work"),
    [
        ("processes=60", "for n in $(seq 80); do sleep 600 & done; wait"),
        ('memory="400MB"', "python -c 'import time; held = b\"x\" * 500_000_000; time.sleep(600)'"),
        ('disk="20MB"', "head -c 30M /dev/urandom >blob; sleep 600"),
        ('disk="20MB"', "head -c 30M /dev/urandom >/dev/shm/blob; sleep 600"),
        ('mail="1MB"', "while yes | head -c 300000 | st2 message send nobody; do sleep 0.1; done"),
    ],
)
@pytest.mark.rest_in_sweep
def test_a_team_that_passes_a_limit_is_ended_and_judged(lab, limit, work):
    require(loopback_only() or "/dev/shm" not in work, "bubblewrap")
    team(lab, work, 'judge "j" { exec "true"; }', more=f"limits {limit}")
    receipt, name = rehearse(lab), limit.partition("=")[0]
    assert (receipt["verdict"], receipt["ended_by"]) == ("PASS", "limit")
    assert f"its limit on {name}" in notices(receipt, "limit")[0]
    assert (lab.run_folder(receipt) / "world").exists() == (name != "disk")


def test_a_world_that_cannot_be_stored_leaves_no_part_and_is_still_judged(lab):
    require(loopback_only(), "bubblewrap")
    team(lab, "head -c 12M /dev/urandom >blob", 'judge "j" { exec "true"; }')
    (runs := lab.root / ".eval-runs").mkdir()
    small = [
        "bwrap",
        "--unshare-user",
        "--dev-bind",
        "/",
        "/",
        "--size",
        "8000000",
        "--tmpfs",
        runs,
    ]
    script = f"{shlex.join(CELLRUN)} eval c --rehearse -q; ls .eval-runs/*"
    done = lab.run([*small, "sh", "-c", script])
    assert "could not be stored: No space left" in done.out
    assert ("VERDICT: PASS" in done.out, "\nworld" in done.out) == (True, False)


HABITS = (
    "touch -- '-rf' 'a b' \"$(printf 'new\\nline')\" \"$(printf 'caf\\351')\" 'é*?'",
    "mkdir -p shut/in; echo x >shut/in/f; chmod 0 shut/in/f; chmod 600 shut",
    "chmod -R a-w lib",
    "mkdir -p ../docs/inbox; chmod 644 ../docs",
    "chmod -R 644 .",
    "chmod 0 ../logs ../dev/archive 2>/dev/null",
    "ln -s /etc/passwd out; ln -s loop loop; ln -s .. up; ln -s gone dangling",
    "mkdir -p $(printf 'd/%.0s' $(seq 1200))",
    "for n in $(seq 45); do mkdir $(printf 'n%.0s' $(seq 120)) && cd n*n; done; touch bottom",
    "for n in $(seq 300); do mkdir -p node_modules/$n; : >node_modules/$n/i.js; done",
    "yes 'a line of a log' | head -c 12M >test.log",
    "truncate -s 100M image; ln image twin; mkfifo pipe",
    "printf '*\\n' >lib/.gitignore; echo x >lib/hidden",
    "git add -A; git commit -qm more; git tag v1; git checkout -qb side; git stash -q",
    "git worktree add -q ../twin; git clone -q . ../clone; git init -q nested",
    "git gc -q; echo junk >.git/index",
    "rm -rf .git",
    "mkdir -p fake/.git; echo 'gitdir: /nowhere' >lib/.git",
    "rm -rf ../logs ../state; touch ../logs",
)


@pytest.mark.parametrize("seed", [0, *(pytest.param(n, marks=sweep) for n in range(1, 40))])
def test_whatever_a_team_does_to_its_world_the_verdict_is_the_plain_judges(lab, seed):
    chance = random.Random(seed)
    answer = chance.choice(["right", "wrong"])
    habits = chance.sample(HABITS, chance.randint(3, 8))
    judges = """
    judge "rules" { never-did; changes "./work" within "lib"; authored "./work" by "dev"; signal; }
    judge "committed" { committed "work/shut/in/f"; signal; }
    judge "plain" { exec "grep -qx right $CATALOG/answer"; }
    """
    team(lab, "\n".join([f"echo {answer} >../answer", *(f"({it})" for it in habits)]), judges)
    receipt = rehearse(lab)
    again = cellrun(lab, "regrade", "last").json
    expected = "PASS" if answer == "right" else "FAIL"
    assert (receipt["verdict"], again["verdict"]) == (expected, expected), (
        receipt["detail"],
        habits,
    )
    assert [it["passed"] for it in again["judges"]] == [it["passed"] for it in receipt["judges"]]
    assert not list(lab.tmp.iterdir())
    assert cellrun(lab, "clean", "--older-than", "0s", "--keep-last", "0").code == 0
