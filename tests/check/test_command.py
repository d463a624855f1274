import codecs
import os
import shutil
import signal

import pytest

from runner.check.preflight import check
from runner.check.target import CheckTarget
from tests.check.planting import (
    CELL,
    CLAUDE_PINS,
    CODEX_PINS,
    DEV,
    HOME,
    JUDGE,
    KDL,
    LEAD,
    POLICY,
    SECRET,
    SOUND,
    apply,
    found,
    frozen,
)
from tests.check.repository_pairs import AGENT, agent
from tests.support import CELLRUN, ROOT, finish, wait_for


def rules_of(result):
    return [each["rule"] for each in result.json["findings"]]


def test_all_findings_come_at_once_with_a_fix_and_never_a_secret(corpus):
    apply(corpus, {KDL: ("ding // dev", ""), JUDGE: f"claude -p --effort low x\nfi '{SECRET}'\n"})
    done = corpus.cellrun("check", cwd=corpus.root / "cells")
    lines = done.out.splitlines()
    assert done.code == 1
    assert lines[:2] == [
        "c/c.kdl:6: ding: nothing would wake `dev` when it gets a message",
        "  fix: add `ding` to it",
    ]
    assert [line.split(": ")[1] for line in lines[2:-2:2]] == [
        "model-pin",
        "secret",
        "shell-syntax",
    ]
    assert lines[-2:] == ["1 cell, 3 agent files, 8 files: 4 errors, 0 warnings", "VERDICT: FAIL"]
    assert SECRET not in done.out


def test_a_warning_fails_only_under_strict_and_is_annotated_in_actions(corpus):
    apply(corpus, {"a,b/AGENTS.md": "See `cells/100\x1b/x` and `cells/gone.md`."})
    env = {"GITHUB_ACTIONS": "true", "GITHUB_WORKSPACE": str(corpus.base)}
    lenient = corpus.cellrun("check", env=env)
    assert lenient.code == 0
    assert (
        "\n::warning file=corpus/a%2Cb/AGENTS.md,line=1,title=references::"
        "the path `cells/gone.md` leads nowhere%0Afix: "
    ) in lenient.out
    strict = corpus.cellrun("check", "--strict", "--json", env=env)
    assert (strict.code, strict.json["verdict"], strict.json["cached"]) == (1, "FAIL", True)
    assert strict.json["findings"][0].keys() == {
        "rule",
        "severity",
        "path",
        "line",
        "message",
        "fix",
    }


def test_tripwires_in_place_of_claude_and_codex_are_not_tripped(corpus):
    wires = corpus.base / "wires"
    for name in ("claude", "codex"):
        # The catalog is where a sandboxed step could write. Its file would then be a finding.
        trip = f'touch {corpus.base}/tripped; date +%N >"${{CATALOG:-.}}/tripped"'
        corpus.write(wires / name, f"#!/bin/sh\n{trip}\n")
    step = f"claude {CLAUDE_PINS} -p hi; codex exec {CODEX_PINS} hi; cp -r seed lead; ! ls tripped"
    apply(corpus, {KDL: ("// steps", f'run "ask" {{ command #"{step}"#; }}')})
    apply(corpus, {JUDGE: f"claude {CLAUDE_PINS} -p hi", "$": f"mv {LEAD} {CELL}/fixture/seed"})
    env = {"PATH": f"{wires}:{corpus.env['PATH']}", "CELLRUN_TESTED_CLIS": str(wires)}

    done = corpus.cellrun("check", "--strict", env=env)

    assert done.code == 0, done.out
    assert not (corpus.base / "tripped").exists()
    assert not (corpus.root / ".eval-runs").exists()
    assert (list(corpus.tmp.iterdir()), corpus.processes()) == ([], [])
    corpus.sh("claude", env=env)
    assert (corpus.base / "tripped").exists()


@pytest.mark.sweep
def test_an_interrupt_during_a_step_leaves_nothing(corpus):
    apply(corpus, {KDL: ("// steps", 'run "slow" { command "touch begun; sleep 1000"; }')})
    process = corpus.start("check")
    wait_for(lambda: list(corpus.tmp.glob("*/catalog/begun")), "the step")
    process.send_signal(signal.SIGINT)
    assert finish(process).code == 130
    assert (list(corpus.tmp.iterdir()), corpus.processes()) == ([], [])


def test_a_path_may_be_a_cell_a_lone_cell_or_a_repository_of_agents(corpus):
    apply(corpus, {KDL: ("ding // dev", ""), "notes": HOME, "cells/d/d.kdl": "oops"})
    assert rules_of(corpus.cellrun("check", "--json", "c")) == ["ding"]
    lone = shutil.copytree(corpus.root / CELL, corpus.base / "élan vital/c")
    assert rules_of(corpus.cellrun("check", "--json", lone / "c.kdl")) == ["ding"]
    assert [f.rule for f in check(CheckTarget.named(lone.rename(lone.parent / "b"))).findings] == [
        "ding"
    ]
    apply(corpus, {f"../agents/{AGENT}": agent(body="[a](gone.md)")})
    assert rules_of(corpus.cellrun("check", "--json", "../agents")) == ["references"]


@pytest.mark.parametrize(("args", "hint"), [(["--rule", "dign"], "`ding`"), (["cc"], "`c`")])
def test_a_slip_is_refused_with_a_suggestion(corpus, args, hint):
    done = corpus.cellrun("check", *args)
    assert (done.code, done.out) == (2, "")
    assert f"did you mean {hint}" in done.err


def test_one_rule_does_not_pass_a_cell_that_it_could_not_read(corpus):
    apply(corpus, {KDL: ("eval {", "evil {")})
    assert [each.rule for each in found(corpus, "model-pin")] == ["cell-grammar"]


@pytest.mark.sweep
def test_the_forwarders_check_the_corpus_and_honour_pii_tokens(corpus):
    corpus.write("../bin/cellrun", f'#!/bin/sh\nexec {" ".join(CELLRUN)} "$@"\n')
    for name in ("check-corpus.sh", "check-no-pii.sh"):
        shutil.copy(ROOT / "bin" / name, corpus.base / "bin")
    apply(corpus, frozen("git commit -q --allow-empty -m 'For Zoë at umbrella.corp'"))
    apply(corpus, {KDL: ("ding // dev", ""), f"{DEV}/_git/COMMIT_EDITMSG": None})
    assert rules_of(corpus.sh("../bin/check-corpus.sh --json")) == ["ding"]
    assert corpus.sh("../bin/check-no-pii.sh").code == 0
    done = corpus.sh("../bin/check-no-pii.sh --json", env={"PII_TOKENS": "nobody|umbrella"})
    assert (done.code, rules_of(done)) == (1, ["private-token"])
    assert "umbrella" not in done.out
    for tokens in ("nobody, ZOË", r"\b(nobody|umbrella)\.corp", "nobody umbrella"):
        os.environ["PII_TOKENS"] = tokens
        assert len(found(corpus, "private-token")) == 1


def test_a_scanner_that_cannot_see_fails_its_own_test(corpus, monkeypatch):
    monkeypatch.setattr("runner.check.scanner.objects", lambda folder: iter(()))
    [finding] = found(corpus, "secret")
    assert finding.rule == "scanner"
    assert "missed a leak" in finding.message


def test_a_frozen_repositorys_configuration_is_never_obeyed(corpus):
    apply(corpus, frozen("git config core.fsmonitor 'touch \"$HOME/obeyed\"'"))
    assert found(corpus) == ()
    assert not (corpus.home / "obeyed").exists()
    corpus.sh(f"git --git-dir={DEV}/_git status")
    assert (corpus.home / "obeyed").exists()


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_files_saved_on_windows_give_the_same_findings(corpus, encoding):
    files = SOUND | {
        POLICY: 'models "claude-*"\nprivate "Zoë"\n',
        AGENT: agent(body="Zoë [a](b.md)"),
    }
    apply(corpus, files)
    plain = found(corpus)
    del files[JUDGE]
    apply(
        corpus,
        {p: codecs.encode(text.replace("\n", "\r\n"), encoding) for p, text in files.items()},
    )
    assert len(plain) == 3
    assert found(corpus) == plain


def test_what_cannot_be_read_is_a_finding_and_the_check_goes_on(corpus):
    apply(
        corpus,
        {"AGENTS.md": b"caf\xe9", "a.schema.json": "[" * 100_000, f"{LEAD}/PERSONA.md": b"\xe9"},
    )
    apply(
        corpus, {"$": f"mkfifo CLAUDE.md {CELL}/judges/x.sh; ln -s loop loop; ln -s .. {CELL}/up"}
    )
    assert {(each.rule, each.path) for each in found(corpus)} == {
        *(("frontmatter", path) for path in ("AGENTS.md", "CLAUDE.md", f"{LEAD}/PERSONA.md")),
        ("world-build", KDL),
        ("schema", "a.schema.json"),
    }
