"""The one launch finder, as the dry run and the lint both see it."""

import pytest

from tests.schedule.nights import directly, solo

LAUNCH = "claude -p --model claude-sonnet-5 hello"
FILES = {
    "run.sh": f"pty run -d -- {LAUNCH}",
    "later.sh": f"cat >go.sh <<'END'\n{LAUNCH}\nEND\nbash go.sh",
    "ask.py": 'subprocess.run(["claude", "-p", "--model", "claude-sonnet-5", "hello"])',
}


def seen(lab):
    (cell,) = directly(lab, "overnight", "--json").json["cells"]
    found = directly(lab, "check", "--rule", "effort-pin", "--json").json["findings"]
    return cell["models"], [finding["path"].rpartition("/")[2] for finding in found]


@pytest.mark.parametrize("name", FILES)
def test_a_launch_that_the_lint_finds_is_priced_too(lab, name):
    solo(lab, "a", step=f"{'python3' if name.endswith('.py') else 'bash'} {name}")
    lab.write(f"cells/a/fixture/{name}", FILES[name])
    assert seen(lab) == (["claude-sonnet-5"], [name])


def test_a_declaration_that_nothing_starts_is_linted_and_leaves_the_cell_free(lab):
    solo(lab, "a")
    lab.write("cells/a/fixture/agent.kdl", f'agent "x" {{ command "{LAUNCH}"; }}')
    assert seen(lab) == ([], ["agent.kdl"])
