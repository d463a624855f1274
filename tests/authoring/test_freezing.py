import re
import shutil

import pytest

FOLDER = "cells/c/fixture/work"
LIVED_IN = """
git init -q -b main
echo one > 'a b é.txt'; echo '#!/bin/sh' > run.sh; chmod +x run.sh; ln -s run.sh link
git add -A; git commit -qm first; git tag -am release v1; git branch topic
echo the-answer > answer; git add answer; git commit -qm answer; git reset -q --hard HEAD~
echo stashed-answer >> run.sh; git stash -q
git remote add origin "$PWD/elsewhere"; git update-ref refs/remotes/origin/main HEAD
git config user.name someone; git config include.path "$PWD/more"
mkdir -p .git/hooks .git/info; echo 'exit 1' > .git/hooks/pre-commit
printf '\\xef\\xbb\\xbf# a comment\\r\\n\\r\\n*.log\\r\\n' > .git/info/exclude
echo staged > staged; git add staged; echo two >> 'a b é.txt'; echo x > loose; echo x > x.log
echo persona > AGENTS.md
"""


def repository(lab, script="git init -q -b main; echo 1 > a; git add a; git commit -qm first"):
    folder = lab.root / FOLDER
    folder.mkdir(parents=True)
    lab.sh(script, cwd=folder)
    return folder


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): path.read_bytes() for path in files}


def test_a_frozen_repository_keeps_its_work_and_nothing_of_its_past_or_its_machine(lab):
    folder = repository(lab, LIVED_IN)
    look = "git status --short; git log --format=%H main topic v1; git describe"
    objects = "git cat-file --batch-all-objects --batch"
    before = lab.sh(look, cwd=folder).out
    assert {"the-answer", "stashed-answer"} <= set(lab.sh(objects, cwd=folder).out.split())

    done = lab.cellrun("freeze", FOLDER)

    assert done.code == 0, done.err
    files = contents(folder / "_git")
    assert {re.sub("pack-[0-9a-f]+", "*", name) for name in files} == {
        *("HEAD", "config", "index", "info/exclude", "packed-refs"),
        *("objects/pack/*.idx", "objects/pack/*.pack"),
    }
    assert not any(bytes(lab.base) in data or b"someone" in data for data in files.values())
    assert files["info/exclude"] == b"*.log\n/AGENTS.md\n"
    assert re.search(r"uncommitted +a b é.txt, staged, loose\n", done.out)
    assert re.search(r"left out .*refs/stash.*setting user.name.*1 hook\n", done.out)
    original = re.search(r"original +(.*)", done.out)[1]
    assert "stash@{0}" in lab.sh(f"git --git-dir {original} stash list").out

    assert lab.cellrun("freeze", "--thaw", FOLDER).code == 0
    assert lab.sh(look, cwd=folder).out == before.replace("?? AGENTS.md\n", "")
    assert "answer" not in lab.sh(objects, cwd=folder).out
    assert lab.sh("git fsck --strict", cwd=folder).code == 0


def test_what_is_ahead_or_would_not_be_committed_is_a_warning_and_refs_can_be_dropped(lab):
    future = "git tag -am old v1; git checkout -qb later; git commit -qm fix --allow-empty"
    script = f"{LIVED_IN}\n{future}; git tag v2; git checkout -q main; echo '*.log' >.gitignore"
    folder = repository(lab, script)

    def warned_of(done):
        return re.findall(rf"(?m)^warning: {FOLDER}/(.*?): .*\n  fix: \w", done.out)

    kept = lab.cellrun("freeze", FOLDER)
    assert kept.code == 0
    assert warned_of(kept) == ["_git/refs/heads/later", "_git/refs/tags/v2", "x.log"]
    dropped = lab.cellrun("freeze", FOLDER, "--drop-ahead")
    assert warned_of(dropped) == ["x.log"]
    assert re.search(r"refs +main, topic, v1\n", dropped.out)
    assert re.search(r"left out +refs/heads/later, refs/tags/v2\n", dropped.out)
    lab.cellrun("freeze", "--thaw", FOLDER)
    objects = lab.sh("git cat-file --batch-all-objects --batch-check", cwd=folder).out
    assert objects.count(" commit ") == 1


def test_freezing_again_gives_the_same_bytes(lab):
    folder = repository(lab, LIVED_IN)
    lab.cellrun("freeze", FOLDER)
    first = contents(folder / "_git")
    assert re.search(r"uncommitted +a b é.txt, staged, loose\n", lab.cellrun("freeze", FOLDER).out)
    assert contents(folder / "_git") == first


def test_a_fixture_survives_the_corpus_being_cloned_and_keeps_the_settings_asked_for(lab):
    repository(lab, LIVED_IN)
    assert lab.cellrun("freeze", FOLDER, "--keep-config", "user.name").code == 0
    kdl = """
        eval {
          copy "./fixture"
          run "log" { workspace "work"; command "git commit -qm next && git log --format=%an" }
          max-timeout "60s"
          judges { judge "authors" { file ".runs/log.out" has "someone\\ntester" } }
        }
    """
    lab.cell("c", kdl)
    lab.commit()
    lab.sh("git clone -q . ../clone")
    assert lab.eval("c", cwd=lab.base / "clone")["verdict"] == "PASS"


@pytest.mark.sweep
@pytest.mark.parametrize(
    "script",
    [
        "git init -q",
        "git init -qb m; git commit -qm 1 --allow-empty; git checkout -q --detach; git branch -D m",
        "git init -q --object-format=sha256; echo 1 > a; git add a; git commit -qm 1",
        "git init -q ../up; for n in 1 2; do git -C ../up commit -qm $n --allow-empty; done; "
        'git clone -q --depth 1 "file://$PWD/../up" .',
        "git init -q ../up; git -C ../up commit -qm 1 --allow-empty; git clone -q --shared ../up .",
    ],
    ids=["empty", "detached", "sha256", "shallow", "borrowed objects"],
)
def test_unusual_repositories_keep_their_history(lab, script):
    folder = repository(lab, script)
    look = "git log --format=%H; git branch --show-current; git fsck 2>/dev/null; echo $?"
    before = lab.sh(look, cwd=folder).out
    assert lab.cellrun("freeze", FOLDER).code == 0
    shutil.rmtree(folder.parent / "up", ignore_errors=True)
    (folder / "_git/refs").mkdir()
    assert lab.sh(look, cwd=folder, env={"GIT_DIR": "_git"}).out == before


@pytest.mark.parametrize(
    ("spoil", "flags", "said"),
    [
        ("rm -rf .git", [], "has no .git"),
        ("mkdir -p cells/c; touch cells/c/c.kdl", [], "is a corpus, not a fixture"),
        ("mkdir _git", [], "both .git and _git"),
        ("mv .git ../real; echo 'gitdir: ../real' > .git", [], "only points to a repository"),
        ("git worktree add -q ../linked", [], "linked worktrees"),
        ("git rev-parse HEAD > .git/MERGE_HEAD", [], "middle of a merge"),
        ("rm -rf .git/objects/??", [], "git failed"),
        ("git config user.name x", ["--keep-config", "user.nam"], "did you mean `user.name`"),
        ("true", ["--thaw"], "already has a .git"),
    ],
)
def test_what_cannot_be_frozen_is_refused_and_left_as_it_was(lab, spoil, flags, said):
    folder = repository(lab)
    lab.sh(spoil, cwd=folder)
    before = contents(folder)
    done = lab.cellrun("freeze", FOLDER, *flags)
    assert (done.code, said in done.err) == (2, True), done.err
    assert contents(folder) == before
