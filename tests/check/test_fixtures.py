"""What is ahead of a fixture's HEAD, and what the corpus's commit would do to a fixture."""

import os

import pytest

from runner.check.preflight import check
from runner.check.target import CheckTarget
from tests.check.planting import CELL, DEV, POLICY, apply, found, frozen

GIT = f"{DEV}/_git"
FIX = "echo fixed >fix; git add fix; git commit -qm fix; FIX=$(git rev-parse HEAD); "
BACK = "git reset -q --hard HEAD~; rm .git/ORIG_HEAD; "
LOGGED = "git config core.logAllRefUpdates true; "
CRLF = {f"{DEV}/a é.txt": b"one\r\ntwo\r\n"}
INIT = "git init -q -b main; "
COMMIT = "git add -A 2>/dev/null; git commit -qm all --allow-empty; "


@pytest.mark.parametrize(
    ("script", "where", "said"),
    [
        (f"{FIX}{BACK}git branch later $FIX", "refs/heads/later", "branch `later`"),
        (f"{FIX}git checkout -q --detach HEAD~", "refs/heads/main", "branch `main`"),
        (f"{FIX}{BACK}git tag -am new v2 $FIX; git gc -q", "refs/tags/v2", "tag `v2`"),
        (f"{FIX}{BACK}for n in 1 2 3 4 5 6; do git tag v$n $FIX; done", "refs/tags", "6 tags"),
        (f"{FIX}{BACK}git update-ref refs/remotes/o/m $FIX", "refs/remotes/o/m", "`o/m`"),
        (f"{FIX}{BACK}git update-ref refs/pull/1/head $FIX", "refs/pull/1/head", "refs/pull/1"),
        ("git tag hint $(echo 42 | git hash-object -w --stdin)", "refs/tags/hint", "`hint`"),
        ("git notes add -m 'try 42'", "refs/notes/commits", "notes"),
        (f"{FIX}git reset -q --hard HEAD~", "ORIG_HEAD", "ORIG_HEAD names"),
        (f"printf '{'a1' * 20}\\t\\tbranch x\\n' >.git/FETCH_HEAD", "FETCH_HEAD", "a1a1a1a1a1"),
        (f"{LOGGED}{FIX}{BACK}rm -r .git/logs/refs", "logs/HEAD", "the reflog names"),
        (f"{FIX}{BACK}", "", "(1 commit, 1 tree, 1 blob)"),
        ("echo 42 | git hash-object -w --stdin", "", "(1 blob)"),
        ("echo 42 >a; git add a; git write-tree; git rm -qf a", "", "(1 tree, 1 blob)"),
        ("echo 42 >a; git add a; echo 41 >a", "index", "staged version of a"),
        ("mkdir -p .git/objects/info; echo ../x >.git/objects/info/alternates",
         "objects/info/alternates", "borrows"),
        ("echo >.git/objects/pack/pack-1.pack", "objects/pack/pack-1.pack", "no index"),
    ],
)  # fmt: skip
def test_each_way_to_the_future_is_one_warning(corpus, script, where, said):
    apply(corpus, frozen(script))
    [finding] = found(corpus, "git-leftovers")
    assert (finding.path, finding.severity) == (f"{GIT}/{where}".rstrip("/"), "warning")
    assert said in finding.message


@pytest.mark.parametrize(
    "script",
    [
        f"{LOGGED}git tag -am old v1; git branch old; {FIX}git checkout -q old; git merge -q main",
        "echo x >b; git add -N b; echo new >a; git add a",
        f"{FIX}mv .git ../up; git clone -q --depth 1 file://$PWD/../up ../cut; mv ../cut/.git .;"
        "rm -rf ../up ../cut",
        "git init -q --bare -b master ../o.git; git push -q ../o.git main",
    ],
    ids=["a reflog and refs of the past", "staged work", "shallow", "a bare twin"],
)
def test_the_past_and_the_working_files_are_no_warning(corpus, script):
    apply(corpus, frozen(script))
    assert found(corpus, "git-leftovers") == ()


def test_a_bare_repository_may_not_be_ahead_of_its_clone(corpus):
    apply(corpus, frozen(f"{FIX}git clone -q --bare . ../o.git; {BACK}git prune"))
    [finding] = found(corpus, "git-leftovers")
    assert finding.path == f"{CELL}/fixture/o.git/refs/heads/main"
    assert "the HEAD of its clone" in finding.message


def test_an_ignore_hides_one_packed_branch_with_its_reflog_and_no_other(corpus):
    branches = "git branch pr $FIX; git branch oops $FIX; git pack-refs --all"
    apply(corpus, frozen(f"{LOGGED}{FIX}{BACK}{branches}"))
    apply(corpus, {POLICY: 'ignore "git-leftovers" path="**/refs/heads/pr" reason="in review"'})
    assert [each.path for each in found(corpus, "git-leftovers")] == [f"{GIT}/refs/heads/oops"]


def test_a_damaged_pack_is_a_finding_and_starts_no_seat(corpus):
    apply(corpus, frozen("git gc -q; chmod u+w .git/objects/pack/*"))
    [pack] = (corpus.root / GIT).glob("objects/pack/*.pack")
    whole = pack.read_bytes()
    pack.write_bytes(whole[:12] + whole[15:])
    assert "git cannot read" in found(corpus, "git-leftovers")[0].message
    done = corpus.cellrun("eval", "c", "--rehearse")
    assert (done.code, "git cannot read" in done.err, corpus.events("boot")) == (2, True, [])


def files_of(folder):
    return {it.relative_to(folder): it.read_bytes() for it in folder.rglob("*") if it.is_file()}


@pytest.mark.parametrize(
    ("files", "before", "said"),
    [
        ({f"{DEV}/:a.log": "", ".gitignore": b"\xef\xbb\xbf\r\n*.log\r\n"}, "", "2 of .gitignore"),
        ({f"{DEV}/a.log": ""}, "echo '*.log' >.git/info/exclude;", "of .git/info/exclude"),
        ({"../home/.config/git/ignore": "settings.local.json"}, "", "global ignore file"),
        (frozen("git gc -q") | {".gitignore": "*.pack"}, "", "`*.pack`"),
        (CRLF | {".gitattributes": "* text=auto"}, "", "a é.txt, because of text=auto"),
        (CRLF, "git config core.autocrlf input;", "core.autocrlf=input"),
        ({f"{DEV}/.gitattributes": "*.md eol=crlf"}, "", "eol=crlf"),
        ({f"{DEV}/a": "$Id$", f"{DEV}/.gitattributes": "a ident"}, "", "because of ident"),
        ({"$": f"cd {DEV}; {INIT}{COMMIT}"}, "", "commits only its id"),
        ({"$": f"cd {DEV}; {INIT}{COMMIT}"}, f"{COMMIT}mv {DEV}/.git {GIT};", "as a submodule"),
        (
            CRLF | {"$": f"touch -t 200101010000 {DEV}/a*"},
            "git -c core.autocrlf=input add -A;",
            "git's index holds in another form",
        ),
        (CRLF, "", None),
        (CRLF | {f"{DEV}/.gitattributes": "*.txt eol=crlf"}, "", None),
        (CRLF, f"{COMMIT}echo '* text=auto' >.gitattributes;", None),
        (CRLF | {"cells/.gitattributes": "* -text"}, "git config core.autocrlf true;", None),
        ({f"{DEV}/a.log": "", f"{DEV}/.gitignore": "*.log\n!a.log"}, "", None),
    ],
)
def test_there_is_a_warning_exactly_when_a_real_clone_differs(corpus, files, before, said):
    apply(corpus, files)
    apply(corpus, {"$": INIT + before})
    state = files_of(corpus.root / ".git")
    findings = found(corpus, "fixture-commit")
    assert files_of(corpus.root / ".git") == state
    apply(corpus, {"$": f"{COMMIT}git clone -q . ../clone"})
    original, clone = (files_of(corpus.base / at / CELL) for at in ("corpus", "clone"))
    assert (original != clone, len(findings)) == (bool(said), bool(said)), findings
    assert all(said in each.message for each in findings), findings


def test_a_filter_is_reported_and_never_run(corpus):
    apply(corpus, {".gitattributes": "AGENTS.md filter=big"})
    apply(corpus, {"$": f"{INIT}git config filter.big.clean 'touch ~/ran; cat'"})
    [finding] = found(corpus, "fixture-commit")
    assert (finding.path, "filter=big" in finding.message) == (f"{DEV}/AGENTS.md", True)
    assert not (corpus.home / "ran").exists()
    apply(corpus, {"$": COMMIT})
    assert (corpus.home / "ran").exists()


def test_a_bare_repository_that_a_clone_would_break_is_reported(corpus):
    apply(corpus, {"$": f"git init -q --bare {DEV}/origin; git init -q --bare {DEV}/other.git"})
    assert [each.path for each in found(corpus, "fixture-commit")] == [
        f"{DEV}/origin/{name}" for name in ("objects", "refs")
    ]


def test_a_variants_overlay_is_a_fixture_and_a_linked_worktree_is_a_corpus(corpus):
    overlay = {POLICY: 'variant "v" { overlay "./x"; }', "x/a.log": "", ".gitignore": "*.log"}
    apply(corpus, overlay | {"$": f"{INIT}git add -f x; {COMMIT}git worktree add -q ../linked"})
    apply(corpus, {"../linked/x/b.log": ""})
    report = check(CheckTarget.whole(corpus.base / "linked"), ["fixture-commit"])
    assert [each.path for each in report.findings] == ["x/b.log"]


@pytest.mark.parametrize(
    "change",
    [
        "echo '* text' >.git/info/attributes",
        "echo '* text' >cells/.gitattributes",
        "mkdir -p ~/.config/git; echo '* text' >~/.config/git/attributes",
        "printf '[core]\\nautocrlf=input' >~/included",
    ],
)
def test_a_change_of_gits_settings_ends_a_cached_pass(corpus, change):
    apply(corpus, CRLF | {"$": f"{INIT}git config --global include.path included"})
    target = CheckTarget.named(os.path.join(corpus.root, CELL))
    assert (check(target).findings, check(target).cached) == ((), True)
    apply(corpus, {"$": change})
    assert [each.rule for each in check(target).findings] == ["fixture-commit"]
