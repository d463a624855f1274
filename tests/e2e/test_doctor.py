import pytest

from runner.harness.table import HARNESSES
from tests.support import CLAUDE, CLIS, team_kdl


def health(done):
    return {check["check"]: check["health"] for check in done.json["checks"]}


@pytest.mark.sweep
def test_doctor_boots_each_real_cli_for_free(lab, real_clis):
    env = {"PATH": f"{CLIS}:{lab.env['PATH']}", "OPENAI_API_KEY": "sk-invented-for-the-doctor"}
    env |= {"GEMINI_API_KEY": "sk-invented-for-gemini"}
    done = lab.cellrun("doctor", "--json", env=env)
    assert done.code == 0, done.out
    assert {name: word for name, word in health(done).items() if word != "ok"} == {
        "claude login": "warning"
    }
    assert {"claude boot", "codex boot", "gemini boot", "isolation"} <= health(done).keys()
    assert "sk-invented" not in done.out
    assert not list(lab.tmp.iterdir())


def test_doctor_names_the_fix_for_each_problem(lab):
    script = '#!/bin/sh\n[ "$1" = --version ] && echo 9.9.9 || { echo "unknown flag"; exit 1; }'
    fake = lab.write("../fakes/claude", script).resolve()
    lab.write("../home/.claude/.credentials.json", "{}")
    env = {"PATH": f"{fake.parent}:{lab.env['PATH']}", "CELLRUN_WITHOUT": "bubblewrap,landlock"}
    done = lab.cellrun("doctor", env=env)
    assert done.code == 1
    for expected in (
        "✗ isolation: none: a team could read its judges\n    fix: install bubblewrap",
        f"! claude: 9.9.9 at {fake}; the tested version is 2.1.358\n",
        "to a seat\n    fix: for a subscription, run `claude setup-token`",
        "✗ claude boot: seat exited with code 1 at boot\n    | unknown flag\n",
        "! codex: not on PATH\n    fix: npm install -g @openai/codex@0.177.3\n",
        "! hermetic: only in part: the home folder is not hidden; daemons' sockets can be",
        f"\n3 problems, {len(HARNESSES) + 1} warnings\n",
    ):
        assert expected in done.out


@pytest.mark.sweep
def test_a_broken_cli_is_only_a_warning_for_a_corpus_that_uses_another(lab):
    fake = lab.write("../fakes/gemini", "#!/bin/sh\nexit 1")
    env = {"PATH": f"{fake.parent}:{lab.env['PATH']}"}
    assert lab.cellrun("doctor", env=env).code == 1
    lab.cell("c", team_kdl({"dev": CLAUDE}))
    lab.write("cellrun.kdl", 'harness "chat" { ready "a"; busy "b"; }')
    done = lab.cellrun("doctor", "--json", env=env)
    assert (done.code, health(done)["gemini boot"], health(done)["chat"]) == (
        0,
        "warning",
        "warning",
    )
