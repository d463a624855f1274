import os
import random
import time
from dataclasses import replace

import pytest

from runner.check import engine
from runner.check.cache import Cache
from runner.check.preflight import check
from runner.check.target import CheckTarget
from runner.util.files import remove_tree
from tests.check.planting import CELL, DEV, HOME, JUDGE, KDL, LEAD, POLICY, apply, frozen
from tests.check.repository_pairs import AGENT, COMMIT, COPIES, LEDGER, agent, ledger, row

FURNISHED = {
    **COPIES,
    **ledger(row("a")),
    "evidence/a.json": "{}",
    AGENT: agent(body="[guide](../../docs/guide.md) and `docs/more.md`"),
    "docs/guide.md": "# Guide\n",
    ".gitignore": "private/\n",
    "private/notes": HOME,
}
NEW_FILES = (
    *("cells/d/d.kdl", f"{CELL}/b.kdl", f"{CELL}/judges/new.sh", f"{LEAD}/deep/er/x", "out/b"),
    *("docs/more.md", "docs/.gitignore", "private/more", ".cursor/rules/a.mdc", "AGENTS.md"),
)
CONTENTS = ("", "harmless\n", HOME, "claude -p hi\n", "[a](gone.md)\n", "fi {\n")


def warm_and_cold(lab):
    target = CheckTarget.whole(lab.root)
    return check(target), check(target, cached=False)


def remembered(lab):
    """Check until the pass is cached, and show that it is."""
    target = CheckTarget.whole(lab.root)
    assert not check(target).errors
    assert check(target).cached


def change_at_random(root, chance):
    """Returns a function that undoes the change."""
    files = sorted(p for p in root.rglob("*") if p.is_file() and ".git" not in p.parts)
    action = chance.choice(("add", "delete", "append", "replace", "disguise"))
    path = root / chance.choice(NEW_FILES) if action == "add" else chance.choice(files)
    before = path.read_bytes() if path.exists() else None
    made = next((each for each in reversed((path, *path.parents)) if not each.exists()), None)
    text = chance.choice(CONTENTS).encode()
    if action == "delete":
        path.unlink()
    elif action == "disguise":
        status = path.stat()
        path.write_bytes(text.ljust(len(before))[: len(before)])
        os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    else:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes((before if action == "append" else b"") + text)
    return lambda: remove_tree(made) if made else path.write_bytes(before)


@pytest.mark.parametrize(
    "seed", [0, *(pytest.param(n, marks=pytest.mark.sweep) for n in range(1, 5))]
)
def test_after_any_change_the_warm_result_equals_the_cold_one(corpus, seed):
    apply(corpus, FURNISHED | {"$": COMMIT})
    chance, outcomes = random.Random(seed), []
    remembered(corpus)
    while len(outcomes) < (30 if seed else 8) or len(set(outcomes)) < 2:
        assert len(outcomes) < 60, "the changes should both break the corpus and leave it sound"
        undo = change_at_random(corpus.root, chance)
        warm, cold = warm_and_cold(corpus)
        assert replace(warm, cached=False) == cold
        outcomes.append(bool(cold.errors))
        if cold.errors:
            undo()
        remembered(corpus)


@pytest.mark.parametrize(
    ("given", "change", "rule"),
    [
        (
            {"AGENTS.md": "[a](../outside.md)", "../outside.md": ""},
            {"../outside.md": None},
            "references",
        ),
        ({"../t.md": "Go.", KDL: ("./task.md", "../../../t.md")}, {"../t.md": HOME}, "home-path"),
        ({"../j": "true", "$": f"ln -sf $PWD/../j {JUDGE}"}, {"../j": "fi"}, "shell-syntax"),
        ({"$": "mkdir -p empty/er"}, {"empty/er/x": HOME}, "home-path"),
        (
            {"x": HOME, "$": "git init -q; echo x >.git/info/exclude"},
            {".git/info/exclude": ""},
            "home-path",
        ),
        ({"x": HOME, ".gitignore": "x", "$": "git init -q"}, {"$": "git add -f x"}, "home-path"),
        (
            frozen(""),
            {"$": f"echo {HOME} | git --git-dir={DEV}/_git hash-object -w --stdin"},
            "home-path",
        ),
        (
            ledger(row("a"))
            | {"evidence/a.json": "", "$": f"{COMMIT}; sed -i 2d {LEDGER}; git commit -qam b"},
            {"$": "git reset -q --soft HEAD~"},
            "ledger-append-only",
        ),
    ],
)
def test_a_change_that_is_easy_to_overlook_is_seen_warm(corpus, given, change, rule):
    apply(corpus, given)
    remembered(corpus)
    apply(corpus, change)
    findings = check(CheckTarget.whole(corpus.root)).findings
    assert [each.rule for each in findings if each.rule != "git-leftovers"] == [rule]


def test_new_private_tokens_are_seen_warm_and_never_stored(corpus):
    os.environ["PII_TOKENS"] = "umbrella"
    remembered(corpus)
    assert "umbrella" not in Cache(CheckTarget.whole(corpus.root)).file.read_text()
    os.environ["PII_TOKENS"] = "umbrella|forty-two"
    assert [each.rule for each in check(CheckTarget.whole(corpus.root)).findings] == [
        "private-token"
    ]


def test_a_failure_is_never_cached_and_a_warning_is_replayed(corpus):
    apply(corpus, {POLICY: 'ignore "ding" reason="r"', "x": HOME})
    target = CheckTarget.whole(corpus.root)
    assert check(target).errors
    assert not Cache(target).file.exists()
    apply(corpus, {"x": None})
    remembered(corpus)
    assert not check(target).passes(strict=True)


def test_a_change_made_during_the_check_is_not_remembered_as_sound(corpus, monkeypatch):
    def then_spoil(*args, run=engine.run_rules):
        result = run(*args)
        apply(corpus, {JUDGE: "fi"})
        return result

    with monkeypatch.context() as patch:
        patch.setattr(engine, "run_rules", then_spoil)
        assert not check(CheckTarget.whole(corpus.root)).errors
    assert check(CheckTarget.whole(corpus.root)).errors


def test_a_damaged_cache_another_day_or_another_checker_means_a_cold_check(corpus, monkeypatch):
    target = CheckTarget.whole(corpus.root)
    remembered(corpus)
    file = Cache(target).file
    sound = file.read_bytes()
    for damaged in (b"", b"\xff", sound[:-9], sound.replace(b'"cells": 1', b'"cells": 2')):
        file.write_bytes(damaged)
        assert Cache(target).recall() is None
    file.write_bytes(sound)
    assert str(engine.__file__).encode() in sound
    for name, value in (
        ("time.gmtime", lambda: time.localtime(0)),
        ("runner.check.cache.__version__", "9"),
    ):
        assert Cache(target).recall()
        with monkeypatch.context() as patch:
            patch.setattr(name, value)
            assert Cache(target).recall() is None


def test_a_cache_that_cannot_be_written_changes_nothing(corpus):
    (corpus.home / ".cache").write_text("a file, and so not a folder")
    warm, cold = warm_and_cold(corpus)
    assert warm == cold
