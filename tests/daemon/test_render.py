"""Rendering, beyond what the render-safety cell shows."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from runner.daemon.render import merged, with_line

JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from("abc"), inner),
    max_leaves=6,
)


@pytest.fixture
def work(net):
    (folder := net.catalog / "work").mkdir()
    return folder


def render(net, directives, name="dev", more=""):
    body = f'workspace "$CATALOG/work"; command "cat"; {more}\nrender {{\n{directives}\n}}'
    net.declare(name, body)
    return net.here("up", "--materialize-only", "--host", "lab")


def test_notes_name_each_operation_and_an_exclude_without_git_only_warns(net, work):
    (net.catalog / "source").write_bytes(b"\xff$ST_AGENT")
    done = render(
        net,
        'copy "source" "a"; file "b" { content "$ST_AGENT $OWN $HOME"; }; json-upsert "c" "{}"\n'
        'ensure-line "d" "line"; git-exclude "e"',
        more='env { OWN "own"; }',
    )
    assert done.out.splitlines() == [
        *("dev: copied a", "dev: wrote b", "dev: upserted c", "dev: ensured d"),
        "materialized 4 operations for host 'lab'; 0 errors",
    ]
    assert (done.code, done.err[:32]) == (0, "warning: dev: cannot exclude e: ")
    written = [(work / name).read_bytes() for name in "abcd"]
    assert written == [b"\xff$ST_AGENT", f"lab.dev own {net.home}".encode(), b"{}\n", b"line\n"]


def test_a_value_with_quotes_stays_text_in_json_and_a_bare_one_is_a_number(net, work):
    net.env |= {"TRICKY": '", "evil": "\\é', "PORT": "80"}
    (work / "s.json").write_bytes(b'\xef\xbb\xbf{"mine": [1]}\r\n')
    (work / "s.json").chmod(0o600)
    render(net, 'json-upsert "s.json" #"{"a": "$TRICKY"}"#; json-upsert "s.json" #"{"b": $PORT}"#')
    assert json.loads((work / "s.json").read_text()) == {
        "mine": [1],
        "a": net.env["TRICKY"],
        "b": 80,
    }
    assert (work / "s.json").stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(
    ("directive", "cause"),
    [
        ('file "/abs" "x"', "unsafe destination"),
        ('file "a/../../b" "x"', "unsafe destination"),
        ('file "" "x"', "unsafe destination"),
        ('file "out" "x"', "a link leads it out"),
        ('file "a"', "takes 2 values"),
        ('fiel "a" "b"', "did you mean `file`?"),
        ('copy "gone" "a"', "'gone' does not exist"),
        ('copy "work" "a"', "cannot copy 'work'"),
        ('json-upsert "a" "{"', "invalid JSON"),
        ('json-upsert "a" "[]"', "takes a JSON object"),
        ('json-upsert "a" #"{"n": 1e999}"#', "not a finite number"),
        ('json-upsert "text" "{}"', "is not valid JSON"),
        ('file "text/below" "x"', "Not a directory"),
        ('file "first/below" "x"', "both a file and a folder"),
        ('file "a" "$ST_HOOKS/codex-stop.sh"', "needs a verified hook set"),
    ],
)
def test_a_bad_directive_is_named_and_nothing_of_its_agent_is_written(net, work, directive, cause):
    (work / "text").write_text("mine")
    (work / "out").symlink_to(net.base / "dangling")
    done = render(net, f'file "first" "x"\n{directive}')
    assert done.code == 1
    assert cause in done.err
    assert sorted(path.name for path in work.iterdir()) == ["out", "text"]
    assert not (net.base / "dangling").exists()


def test_a_tracked_file_is_found_through_a_link_or_when_deleted(net, work):
    (work / "tracked*").write_text("theirs")
    (work / "deleted").write_text("theirs")
    (work / "link").symlink_to("tracked*")
    assert net.sh("git init -q && git add -A && rm deleted", cwd=work).code == 0
    for destination in ("link", "deleted"):
        assert "git-tracked file" in render(net, f'file "{destination}" "ours"').err
    assert render(net, 'file "t*" "ours"; file "link" "theirs"').code == 0


def test_a_repository_that_cannot_be_read_is_not_written_to(net, work):
    (work / ".git").write_text("gitdir: /nowhere")
    assert "cannot inspect" in render(net, 'file "a" "x"').err
    assert not (work / "a").exists()


def test_owners_may_share_a_file_when_they_agree_or_one_is_retired(net, work):
    (net.catalog / "source").write_text("same")
    render(net, 'file "a" "other"', "old", more="retired #true")
    render(net, 'copy "source" "a"; json-upsert "b" #"{"x": 1, "y": 2}"#', "one")
    assert render(net, 'file "./a" "same"; json-upsert "b" #"{"y":2,"x":1}"#', "two").code == 0
    assert (work / "a").read_text() == "same"


def test_an_unknown_agent_is_an_error(net, work):
    render(net, 'file "a" "x"')
    done = net.here("up", "--materialize-only", "--host", "lab", "--agent", "lab.dve")
    assert done.code == 1
    assert "did you mean `lab.dev`?" in done.err


@given(JSON, JSON)
def test_merging_twice_is_merging_once(base, patch):
    assert merged(once := merged(base, patch), patch) == once


@given(st.text("ab\n", max_size=8), st.text("ab\n", max_size=3), st.sampled_from(["\n", "\r\n"]))
def test_a_line_is_appended_at_most_once_and_nothing_is_lost(text, line, end):
    before = text.replace("\n", end).encode()
    after = with_line(before, line.encode())
    assert after.startswith(before)
    assert f"\n{line}\n" in "\n" + after.decode().replace("\r\n", "\n") + "\n"
    assert with_line(after, line.encode()) == after
