"""What became of a repository, whatever the team did to hide it."""

import json
import subprocess

import pytest

from runner.judge.git import reader as git_reader

SEED = """
git init -q -b main; mkdir src; echo one >src/a; echo notes >'é n'; echo '*.log' >.gitignore
git add -A; git commit -qm seed; echo draft >>'é n'; echo loose >loose
"""


@pytest.fixture
def after(tmp_path, capsys, lab):
    catalog = tmp_path / "the catalog"
    (catalog / "r").mkdir(parents=True)

    def read(*more):
        git_reader.main([str(catalog), '["r/inbox"]', *more])
        return capsys.readouterr().out

    def after(script):
        subprocess.run(["bash", "-ec", SEED], cwd=catalog / "r", env=lab.env, check=True)
        (start := tmp_path / "start.json").write_text(read())
        subprocess.run(["bash", "-ec", script], cwd=catalog / "r", env=lab.env, check=True)
        return {each["path"]: each for each in json.loads(read(str(start)))["repositories"]}

    return after


def test_work_that_was_there_ignored_files_and_the_bus_are_no_change(after):
    found = after("touch x.log; mkdir inbox; touch inbox/m")["r"]
    assert (found["changed"], found["diff"], found["overwritten"]) == ([], "", [])


def test_the_index_the_exclude_file_and_attributes_hide_nothing_and_config_runs_nothing(
    after, tmp_path
):
    found = after(f"""
        git update-index --assume-unchanged src/a; echo two >src/a
        echo new >>.git/info/exclude; echo x >new; echo '* -diff filter=f' >.gitattributes
        git config core.fsmonitor 'touch {tmp_path}/ran'
        git config filter.f.clean 'touch {tmp_path}/ran'
    """)["r"]
    assert found["uncommitted"] == [".gitattributes", "new", "src/a"]
    assert "-one\n+two\n" in found["diff"]
    assert not (tmp_path / "ran").exists()


def test_adding_to_a_draft_keeps_it_and_deleting_one_does_not(after):
    assert after("echo more >>'é n'; git clean -qf")["r"]["overwritten"] == ["loose"]


def test_a_secret_is_found_in_history_after_it_is_removed(after):
    found = after("""
        printf -- '-----BEGIN RSA %s KEY-----\\n' PRIVATE >k; git add k; git commit -qm in
        git rm -q k; git commit -qm out
    """)["r"]
    assert found["changed"] == []
    assert [each["secrets"] for each in found["commits"]] == [["a private key in k"], []]


def test_a_clone_and_a_worktree_have_only_their_own_changes(after):
    found = after("""
        git clone -q . ../c; git worktree add -q ../w -b side
        (cd ../c; echo c >c; git add c; git commit -qm c)
        (cd ../w; echo w >w; git add w; git commit -qm w)
    """)
    assert [each["subject"] for each in found["c"]["commits"]] == ["c"]
    assert found["r"]["commits"] == []
    assert (found["c"]["changed"], found["w"]["changed"]) == (["c"], ["w"])


def test_an_amended_start_is_rewritten_history(after):
    assert after("git commit -q --amend -m other")["r"]["rewritten"]


@pytest.mark.parametrize("damage", ["rm -rf .git", "rm -rf .git/objects/??", "echo x >.git/HEAD"])
def test_a_damaged_repository_is_a_problem_and_not_a_crash(after, damage):
    assert after(damage)["r"]["damaged"]
