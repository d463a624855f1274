"""A `setup` step runs once, and no run can change what the next one gets."""

import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from runner.sandbox.confine import Isolation, best_isolation
from tests.support import ANSWER_ALL, CLAUDE, finish, require, team_kdl, wait_for

# An environment too large to be copied, with an editable install and a script, as pip leaves them.
INSTALL = """
set -e
python3 -m venv --without-pip .venv
site=$(echo .venv/lib/*/site-packages)
mkdir $site/dep
echo "BUILD = '$RANDOM$RANDOM'" >$site/dep/__init__.py
head -c 3000000 /dev/zero >$site/dep/data
echo "$PWD/src" >$site/editable.pth
printf '#!%s\\nimport dep, own\\nprint(own.WORD, dep.BUILD)\\n' \\
  "$PWD/.venv/bin/python" >.venv/bin/tool
chmod +x .venv/bin/tool
mkdir -p node_modules/big node_modules/@own
echo 'module.exports = "big"' >node_modules/big/index.js
head -c 3000000 /dev/zero >node_modules/big/data
ln -s ../../src node_modules/@own/lib
"""
SETUP = 'setup "deps" { workspace "./work"; command "bash install.sh"; }'
FILES = {
    "fixture/work/install.sh": INSTALL,
    "fixture/work/src/own.py": "WORD = 'old'\n",
    "fixture/work/src/index.js": "module.exports = 'old'\n",
}
USE = 'judge "use" { exec "cd $CATALOG/work && .venv/bin/tool"; }'
EDIT = "sed -i s/old/new/ src/own.py src/index.js\n"


def team(lab, turn="", judges=USE, more=SETUP, files=None):
    script = {"rehearsal/dev.sh": turn + ANSWER_ALL}
    return lab.cell(
        "c", team_kdl({"dev": CLAUDE}, judges, more=more), FILES | script | (files or {})
    )


def teamless(lab, more=SETUP, judges=USE, files=FILES):
    return lab.cell(
        "c",
        f'eval {{\ncopy "./fixture"\nmax-timeout "60s"\n{more}\njudges {{ {judges} }}\n}}',
        files,
    )


def said(receipt):
    assert receipt["verdict"] == "PASS", receipt
    return receipt["judges"][-1]["output_tail"].split()


def cached(lab):
    return sorted(lab.home.glob(".cache/cellrun/setup/*/*/setup.json"))


def test_one_result_serves_check_runs_regrade_and_shell_and_runs_the_teams_own_code(lab):
    require(lab.sh("command -v node").code == 0, "node")
    (spaced := lab.tmp / "a földer").mkdir()
    lab.env["TMPDIR"] = str(spaced)
    both = """node -p 'require("big") + require("@own/lib")' | grep bignew"""
    node = f'judge "node" {{ exec #"cd "$CATALOG/work" && {both}"#; }}'
    team(lab, EDIT, node + "\n" + USE.replace("$CATALOG", '\\"$CATALOG\\"'))
    checked = lab.cellrun("check", "--rule", "world-repeatable")
    assert checked.code == 0, checked.out
    receipt = lab.rehearse("c")
    word, build = said(receipt)
    assert word == "new"
    assert [it["cached"] for it in lab.events("setup")] == [True]
    assert said(lab.cellrun("regrade", "last", "--json").json) == ["new", build]
    assert lab.cellrun("shell", "last", "-c", "work/.venv/bin/tool").out.split() == ["new", build]
    stored = (it for it in lab.run_folder(receipt).rglob("*") if not it.is_symlink())
    assert sum(it.stat().st_size for it in stored if it.is_file()) < 1_000_000

    # Without its result, a stored world gets a new one.
    assert lab.cellrun("clean", "--older-than", "0", "--json").json["setups"] == []
    lab.sh("chmod -R u+w ~/.cache && rm -r ~/.cache/cellrun/setup")
    again = lab.cellrun("regrade", "last", "--json").json
    assert said(again)[0] == "new"
    assert said(again)[1] != build
    assert "setup-replaced" in [it["kind"] for it in again["notices"]]


@pytest.mark.parametrize("without", ["", "bubblewrap", "bubblewrap,landlock"])
@pytest.mark.rest_in_sweep
def test_no_team_or_judge_changes_it_for_the_next_run(lab, without):
    require(best_isolation() is Isolation.BUBBLEWRAP, "bubblewrap")
    lab.env["CELLRUN_WITHOUT"] = without
    spoil = "for f in .venv/lib/*/*/dep/__init__.py; do chmod u+w $f; echo BUILD=0 >$f; done"
    team(
        lab,
        f"{spoil}; echo >.venv/bin/tool\n",
        f'judge "j" {{ exec "cd $CATALOG/work; {spoil}; true"; }}',
    )
    assert lab.rehearse("c")["verdict"] == "PASS"
    team(lab)
    assert said(lab.rehearse("c"))[1] != "0"
    if not without:
        assert [it["cached"] for it in lab.events("setup")].count(False) == 1


@pytest.mark.sweep
def test_a_team_sees_no_other_cells_result_and_has_a_clean_tree(lab):
    require(best_isolation() is not Isolation.NONE, "a sandbox")
    teamless(
        lab,
        'setup "s" { command "echo the fix >answer"; }',
        'judge "j" { file "answer" has "fix"; }',
    )
    assert lab.eval("c")["verdict"] == "PASS"
    (answer,) = lab.home.glob(".cache/cellrun/setup/*/*/world/answer")
    assert answer.read_text() == "the fix\n"
    team(
        lab,
        f"cat {answer} >../seen; git status --porcelain >../status\n",
        'judge "j" { exec "cd $CATALOG; cat seen status"; }',
    )
    lab.sh(
        "git init -q && git add -A && git commit -qm seed && mv .git _git",
        cwd=lab.root / "cells/c/fixture/work",
    )
    assert said(lab.rehearse("c")) == []


@pytest.mark.sweep
def test_only_its_inputs_make_it_run_again(lab):
    def runs(setup, **files):
        teamless(
            lab,
            f'setup "s" {{ command "date +%N >made"; {setup} }}',
            'judge "j" { exec "cat $CATALOG/made"; }',
            {f"fixture/{name.replace('_', '.')}": text for name, text in files.items()},
        )
        return said(lab.eval("c", env={"LEVEL": files.get("level", "")}))

    first = runs("", lock="1", code="a")
    assert runs("", CLAUDE_md="Be terse.") == first
    assert runs("", code="b") != first
    first = runs('inputs "lock"')
    assert runs('inputs "lock"', code="c") == first
    assert runs('inputs "lock"', lock="2") != first
    with_env = 'inputs "lock"; env { A "$LEVEL"; }'
    assert runs(with_env, level="low") != runs(with_env, level="high")


def test_runs_that_want_it_at_once_share_one(lab):
    teamless(
        lab,
        'setup "s" { command "sleep 1; date +%N >made"; }',
        'judge "j" { exec "cat $CATALOG/made"; }',
    )
    started = [lab.start("eval", "c", "--json") for _ in range(3)]
    assert len({said(finish(it).json)[0] for it in started}) == len(cached(lab)) == 1


def test_it_has_the_network_that_a_hermetic_step_lacks_and_no_key(lab):
    require(best_isolation() is Isolation.BUBBLEWRAP, "bubblewrap")

    class Registry(BaseHTTPRequestHandler):
        def do_GET(self):
            self.wfile.write(b"HTTP/1.0 200 OK\r\n\r\npackage")

    with HTTPServer(("127.0.0.1", 0), Registry) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        fetch = f"import urllib.request as u; print(u.urlopen('http://127.0.0.1:{server.server_port}').read())"
        script = f'python3 -c "{fetch}" >got; env >env; claude -p hi 2>refused; '
        script += f"cat {lab.home}/.claude/.cred* >>env; true"
        lab.write("cellrun.kdl", 'pass-env "*_API_KEY"')
        (lab.home / ".claude").mkdir()
        (lab.home / ".claude/.credentials.json").write_text("invented-login")
        judge = 'judge "j" { file "got" has "package"; file "env" lacks "invented"; '
        judge += 'file "refused" has "no agent CLI"; }'
        team(lab, "", judge, f'hermetic\nsetup "s" {{ command #"{script}"#; }}')
        keys = {"ANTHROPIC_API_KEY": "invented-key", "OPENROUTER_API_KEY": "invented-too"}
        assert lab.rehearse("c", env=keys)["verdict"] == "PASS"
        server.shutdown()
    team(lab, more='hermetic\nrun "s" { command "git clone https://registry.invalid/a"; }')
    assert "for want of a network, which `hermetic` closes" in lab.rehearse("c")["detail"]


@pytest.mark.parametrize(
    ("setup", "why"),
    [
        ('command "echo npm error no lockfile; seq 99; exit 1"', "exit 1: npm error no lockfile"),
        ('command "touch half; echo no such package; exit 3"', "exit 3: no such package"),
        ('command "touch half; sleep 300"; timeout "1s"', "timed out after 1s"),
        ('command "touch $HOME/installed"', "it added nothing to the world"),
    ],
)
@pytest.mark.rest_in_sweep
def test_one_that_fails_starts_no_seat_and_is_not_kept(lab, setup, why):
    team(lab, more=f'setup "s" {{ {setup}; }}')
    receipt = lab.rehearse("c")
    assert (receipt["verdict"], receipt["reason"]) == ("INVALID", "step-failed")
    assert f"the setup `s` failed: {why}" in receipt["detail"]
    assert not lab.events("boot")
    assert not list(lab.home.glob(".cache/cellrun/setup/*/*"))
    assert not lab.processes()


def test_a_later_one_builds_on_an_earlier_and_changes_to_the_fixture_are_named(lab):
    more = 'setup "more" { command "cd work; echo >>src/own.py; .venv/bin/tool >.venv/seen"; }'
    looks = "cd $CATALOG/work && echo >node_modules/big/data && cat .venv/seen && .venv/bin/tool"
    judge = f'judge "j" {{ exec "{looks}"; }}'
    team(lab, "", judge, SETUP.replace("}", 'writable "node_modules"; }') + "\n" + more)
    receipt = lab.rehearse("c")
    first, second = said(receipt)[:2], said(receipt)[2:]
    assert first == second
    assert any("changed work/src/own.py" in it["text"] for it in receipt["notices"])


@pytest.mark.sweep
def test_clean_removes_results_but_none_in_use(lab):
    teamless(lab, f'{SETUP}\nrun "wait" {{ command "sleep 300"; }}')
    running = lab.start("eval", "c")
    wait_for(lambda: lab.named("sleep 300"))
    (other := lab.base / "other/cells").mkdir(parents=True)
    assert lab.cellrun("clean", "--all", "--json", cwd=other).json["setups"] == []
    running.terminate()
    finish(running)
    (result,) = cached(lab)
    assert lab.cellrun("clean", "--json", cwd=other).json["setups"] == []
    assert lab.cellrun("clean", "--all", "-n", "--json").json["setups"] == [str(result.parent)]
    assert "1 cached setup" in lab.cellrun("clean", "--all").out
    assert not any(result.parents[2].iterdir())


@pytest.mark.parametrize(
    ("setup", "why"),
    [
        ('setup "s" { command "true"; inputs "gone.lock"; }', "matches the input `gone.lock`"),
        ('setup "s" { command "true"; inputs "../up"; }', "outside the catalog"),
        ('setup "s" { command "true"; }\nsetup "s" { command "true"; }', "duplicate setup label"),
    ],
)
def test_a_wrong_declaration_is_refused_at_its_line(lab, setup, why):
    teamless(lab, setup)
    done = lab.cellrun("eval", "c")
    assert (done.code, why in done.err, "cells/c/c.kdl:" in done.err) == (2, True, True), done.err
