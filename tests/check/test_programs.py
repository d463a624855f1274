"""`missing-file` accepts a program that is made before it is run, and no other."""

import pytest

from tests.check.planting import apply, found

FIXTURE = {
    "cells/t/fixture/scripts/here.sh": "true\n",
    "cells/t/fixture/scripts/build.sh": "make\n",
    "cells/t/fixture/_git/hooks/check": "",
}


def missing(corpus, *commands):
    steps = "\n".join(f'run "s{n}" {{ command #"{each}"#; }}' for n, each in enumerate(commands))
    kdl = f'eval {{\ncopy "./fixture"\n{steps}\nmax-timeout "9s"\n}}\n'
    apply(corpus, FIXTURE | {"cells/t/t.kdl": kdl, "cells/c": None})
    return [each.message.split()[2] for each in found(corpus, "missing-file")]


@pytest.mark.parametrize(
    "commands",
    [
        ["python3 -m venv env && env/bin/pip install x && . env/bin/activate"],
        ["python3.11 -m venv $CATALOG/.venv", ".venv/bin/python -V"],
        ["uv sync && .venv/bin/pytest"],
        ["cc -O2 main.c -o app && ./app"],
        ["gcc main.c", "./a.out"],
        ["cargo build && target/debug/tool"],
        ["go build ./... && ./tool"],
        ["npm ci && node_modules/.bin/tsc"],
        ["npm run build && node scripts/bundle.js"],
        ["echo true >scripts/new.sh", "bash scripts/new.sh"],
        ["cp -r scripts copy && copy/here.sh"],
        ["for n in 1 2; do echo true >s$n.sh; done; bash s1.sh"],
        ["bash scripts/build.sh && ./tool"],
        ["use() { ./tool; }; make; use"],
        ["test ! -e extra.sh || bash extra.sh"],
        [".git/hooks/check"],
    ],
    ids=" then ".join,
)
def test_a_program_that_may_have_been_made_is_not_missing(corpus, commands):
    assert missing(corpus, *commands) == []


@pytest.mark.parametrize(
    ("commands", "lost"),
    [
        (["python3 -m venv env && . env/bin/activate && bash ./gone.sh"], "gone.sh"),
        (["python3 -m venv env", "vne/bin/pip -V"], "vne/bin/pip"),
        (["npm install && bash scripts/gone.sh"], "scripts/gone.sh"),
        (["cc main.c -o app && ./ap"], "ap"),
        (["./tool; make"], "tool"),
        (["bash late.sh", "echo true >late.sh"], "late.sh"),
        (["git init; mkdir out; bash scripts/here.sh", "sh -c 'out/tool'"], "out/tool"),
    ],
)
def test_one_that_nothing_before_it_could_make_is(corpus, commands, lost):
    assert missing(corpus, *commands) == [lost]


def test_a_setup_comes_before_the_steps_and_is_checked_like_one(corpus):
    kdl = """eval {
      copy "./fixture"
      run "use" { command ". .venv/bin/activate; bash gone.sh"; }
      setup "deps" { command "python3 -m venv .venv"; }
      setup "more" { command "echo 'x"; }
      max-timeout "9s"
    }"""
    apply(corpus, FIXTURE | {"cells/t/t.kdl": kdl, "cells/c": None})
    findings = found(corpus, "missing-file", "shell-syntax")
    assert [(each.rule, each.line) for each in findings] == [
        ("missing-file", 3),
        ("shell-syntax", 5),
    ]
    assert "gone.sh" in findings[0].message
    apply(corpus, {"cells/t/t.kdl": ("python3", "bash lost.sh; python3")})
    assert 4 in [each.line for each in found(corpus, "missing-file")]
