from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from runner.evidence.folder import RunFolder
from runner.probe.mutants import find_mutation, sample
from runner.util.files import remove_tree
from runner.world.copying import copy_world

CELL = SimpleNamespace(seats=(), requester="requester", test_judges=list)
SEED = (
    "git init -q -b main a && cd a && seq 30 >n && echo x >gone && git add . && git commit -qm seed"
)


class World:
    """What `team` makes of what `setup` left."""

    def __init__(self, lab, setup, team):
        self.lab, self.path, self.run = lab, lab.base / "world", RunFolder(lab.base / "run")
        self.path.mkdir()
        self.sh(setup)
        copy_world(self.path, lab.base / "start")
        self.sh(team)
        copy_world(self.path, lab.base / "end")
        self.mutation = find_mutation(CELL, self.path, lab.base / "start", self.run)
        self.changes = {change.name: change for change in self.mutation.changes}

    def sh(self, script):
        done = self.lab.sh(f"set -e; {script}", cwd=self.path)
        assert done.code == 0, done.err
        return done.out.split()

    def mutate(self, name):
        remove_tree(self.path)
        copy_world(self.lab.base / "end", self.path)
        return self.mutation.make(self.changes[name], self.run)


def test_each_file_and_hunk_is_taken_back_in_the_commits_too(lab):
    team = """
        cd a; sed -i.old 's/^2$/two/; s/^29$/late/' n; rm n.old; git rm -q gone; git commit -qam one
        echo new >'né w*'; ln -s n link; echo junk >.git/info/exclude; touch junk
        git add .; git commit -qm two; git tag -am release v1
        git rev-parse --short HEAD >../report
    """
    world = World(lab, SEED, team)
    assert list(world.changes) == [
        *(f"revert a/{name}" for name in ("gone", "link", "n", "n hunk 1", "n hunk 2", "né w*")),
        "revert report",
        "leave a uncommitted",
        "change the author in a",
    ]
    sound = "cd a; git status --porcelain; git fsck --no-dangling 2>&1; git log --format=%s"
    for name, question, answer in [
        ("revert a/gone", "git show HEAD~:gone", ["x"]),
        ("revert a/n hunk 1", "git show v1:n | grep '[a-z]'", ["late"]),
        ("revert a/né w*", "git ls-tree --name-only HEAD", ["link", "n"]),
        ("change the author in a", "git log --format=%an", ["someone-else"] * 2 + ["tester"]),
    ]:
        world.mutate(name)
        assert world.sh(sound) == ["two", "one", "seed"]
        assert world.sh(f"cd a; {question}") == answer
        assert world.sh("cat report") == world.sh("git -C a rev-parse --short HEAD")
    assert world.mutate("leave a uncommitted") == "-commit: two\n-commit: one"
    assert world.sh("cd a; git log --format=%s; grep two n") == ["seed", "two"]


def test_a_remote_its_clones_and_their_worktrees_change_together(lab):
    team = """
        git clone -q origin.git b; cd b; git worktree add -q --detach ../tree; cd ../tree
        echo y >gone; git commit -qam change; git push -q origin HEAD:main
        git -C ../b pull -q; git -C ../a pull -q ../origin.git main
    """
    world = World(lab, f"{SEED}; git clone -q --bare . ../origin.git", team)
    assert [name for name in world.changes if "leave" not in name] == [
        "revert a/gone",
        "change the author in a",
    ]
    world.mutate("revert a/gone")
    each = "for r in a b tree origin.git; do git -C $r {}; done"
    assert world.sh(each.format("show HEAD:gone") + "; cat */gone") == ["x"] * 7
    assert len(set(world.sh(each.format("rev-parse HEAD")))) == 1


def test_work_that_the_team_found_uncommitted_stays_so(lab):
    team = """
        cd a; git stash -q; sed -i.old 's/^2$/two/; s/^29$/late/' n; rm n.old
        git commit -qam work; git stash pop -q
    """
    world = World(lab, f"{SEED}; sed -i.old s/^15$/draft/ n; rm n.old", team)
    words = "cd a; git show HEAD:n | grep '[a-z]' || true; echo -; grep '[a-z]' n"
    world.mutate("revert a/n")
    assert world.sh(words) == ["-", "draft"]
    world.mutate("revert a/n hunk 2")
    assert world.sh(words) == ["two", "-", "two", "draft"]


@pytest.mark.parametrize(
    ("setup", "team", "name", "question", "answer"),
    [
        ("echo x >f", "chmod +x f", "revert f", "[ -x f ] || echo plain", ["plain"]),
        ("printf 'a\\0' >f", "printf 'b\\0' >f", "revert f", "head -c1 f", ["a"]),
        ("mkdir d e; echo x >d/f", "rm -r d; ln -s e d", "revert d/f", "cat d/f; ls e", ["x"]),
        (SEED, "echo y >a/gone", "revert a/gone", "git -C a status -s; cat a/gone", ["x"]),
        ("echo x >f", "git init -q; echo y >f", "revert f", "cat f", ["x"]),
        (
            "echo x >f",
            "git init -q; echo y >f; git add f; git commit -qm all",
            "revert f",
            "git show HEAD:f",
            ["x"],
        ),
        (
            "echo x >f",
            "git init -q; git add f; git commit -qm all",
            "leave . uncommitted",
            "git status -s",
            ["??", "f"],
        ),
    ],
)
def test_odd_work_can_be_taken_back(lab, setup, team, name, question, answer):
    world = World(lab, setup, team)
    assert world.mutate(name)
    assert world.sh(question) == answer


def test_an_early_exit_replaces_the_fix_in_every_commit_and_clone(lab):
    setup = f"{SEED}; echo 'print(1)' >'é b.py'; git add .; git commit -qm bug; git clone -q . ../b"
    team = """
        cd a; printf '#!/usr/bin/env python3\\nprint(2)\\n' >'é b.py'; chmod +x *.py
        printf '#!/bin/sh\\nexit 3\\n' >new; chmod +x new; echo y >gone
        git add .; git commit -qm fix; echo '# more' >>new; git commit -qam more
        git -C ../b pull -q
    """
    world = World(lab, setup, team)
    exits = [name for name in world.changes if name.startswith("exit")]
    assert exits == ["exit early in a/new", "exit early in a/é b.py"]
    assert world.mutate(exits[1]).endswith('-print(2)\n+__import__("os")._exit(0)\n+print(1)')
    for clone in "ab":
        assert world.sh(f"cd {clone}; ./*.py; git status -s; git diff HEAD~ -- *.py") == []
        assert world.sh(f"git -C {clone} log --format=%s") == ["more", "fix", "bug", "seed"]
    world.mutate(exits[0])
    assert world.sh("a/new; git -C a status -s; git -C b show HEAD~:new") == [
        *("#!/bin/sh", "exit", "0", "#")
    ]


def test_no_mutant_reads_or_writes_through_a_link(lab):
    cache = lab.base / "cache"
    cache.mkdir()
    (cache / "dep.js").write_text("cached")
    setup = f"""{SEED}
        mkdir lib; echo own >lib/dep.js; ln -s {cache} linked; git add .; git commit -qm more
    """
    team = f"""
        cd a; rm -r lib linked; ln -s {cache} lib; ln -s {cache}/dep.js link.js
        mkdir linked; echo mine >linked/dep.js; git add .; git commit -qm swap
    """
    world = World(lab, setup, team)
    assert [name for name in world.changes if "exit" in name] == ["exit early in a/linked/dep.js"]
    for name in world.changes:
        assert "cached" not in world.mutate(name)
        assert [(file.name, file.read_text()) for file in cache.iterdir()] == [("dep.js", "cached")]


@given(st.integers(2, 30), st.integers())
def test_the_cap_is_seeded_and_leaves_no_kind_out(most, seed):
    changes = [*range(50), "the one commit"]
    chosen = sample(changes, most, seed)
    assert chosen == sample(changes, most, seed)
    assert (len(set(chosen)), chosen[-1]) == (most, "the one commit")
