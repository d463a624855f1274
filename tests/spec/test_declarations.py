"""Agent declarations in three formats, and finding them."""

import json
import subprocess
import sys
import tomllib
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from runner.bus.directory import write_index
from runner.spec.agent import Restart, RestartMode, TaskKind
from runner.spec.discovery import discover, read_catalog
from runner.spec.resources import is_absolute_uri
from tests.support import ROOT

KDL = """
agent {
  workspace "/wörk"; supervisor "boss"; keep #true; ding
  argv "run" "a b"
  restart { attempts 5; interval "2m"; delay 1; mode "fail"; }
  exec "watch" { id "w"; command "make"; cwd "/c"; lifecycle "adopt-only"; env { B "2"; } }
  pty "extra" { command "top"; tags k="v"; }
  resource "work" _tag="t" uri="urn:x"
  env { A "1"; B "1"; }
}
"""
TOML = """
workspace = "/wörk"
supervisor = "boss"
keep = true
ding = true
argv = ["run", "a b"]
restart = { attempts = 5, interval = "2m", delay = 1, mode = "fail" }
env = { A = "1", B = "1" }
exec.watch = { id = "w", command = "make", cwd = "/c", lifecycle = "adopt-only", env.B = "2" }
pty.extra = { command = "top", tags.k = "v" }
resource.work = { _tag = "t", uri = "urn:x" }
"""
JSON = json.dumps(tomllib.loads(TOML) | {"host": None}, indent=1, ensure_ascii=False)
RELATED = 'agent { resource "a" _tag="t" uri="a:b" %s; }'
CAT = 'agent { command "cat"; }'


def write(catalog, files):
    for name, text in files.items():
        (catalog / name).parent.mkdir(parents=True, exist_ok=True)
        (catalog / name).write_text(text, newline="")
    return read_catalog(catalog, "here")


@pytest.mark.parametrize("saved", [str, lambda text: "\ufeff\r\n" + text.replace("\n", "\r\n")])
def test_three_formats_declare_the_same_agent_however_they_are_saved(tmp_path, saved):
    texts = {"kdl": KDL, "toml": TOML, "json": JSON}
    found = write(tmp_path, {f"lab/dev/agent.{kind}": saved(text) for kind, text in texts.items()})
    first, *others = (replace(agent, path=None) for agent in found.agents)
    assert others == [first, first]
    assert [(task.id, task.kind) for task in first.tasks] == [
        ("lab.dev", TaskKind.PTY),
        ("lab.dev.ding", TaskKind.EXEC),
        ("lab.dev.extra", TaskKind.PTY),
        ("w", TaskKind.EXEC),
    ]
    assert first.tasks[-1].env == {"A": "1", "B": "2"}
    assert all(task.keep for task in first.tasks)
    assert first.restart == Restart(5, 120, 1, RestartMode.FAIL)


def test_the_path_gives_the_identity_and_host_that_the_content_does_not(tmp_path):
    named = 'agent "x" { command "cat"; host "h"; }\nagent "y"\nother "z"'
    files = {"agents/a/b/agent.kdl": CAT, "c/d.kdl": CAT, "e.kdl": CAT, "f/g.kdl": named}
    found = write(tmp_path, files)
    assert [agent.bus_id for agent in found.agents] == ["a.b", "c.d", "here.e", "h.x", "f.y"]


def test_only_declarations_are_read(tmp_path):
    skipped = (".hidden/a.kdl", "pty/a.kdl", "h/dev/resources/a.kdl", "x/inbox/a.kdl", "work/a.kdl")
    files = dict.fromkeys(skipped, CAT) | {
        "h/dev/agent.kdl": 'agent { command "cat"; workspace "$CATALOG/work"; }',
        "h/wide.kdl": 'agent { command "cat"; workspace "$CATALOG/h"; }',
        "work/deep/tsconfig.json": "{ // not JSON",
        "tools/package.json": '{"type": "module"}',
        "tools/list.json": "[1]",
    }
    (tmp_path / "link.kdl").symlink_to("h/dev/agent.kdl")
    found = write(tmp_path, files)
    assert ([agent.bus_id for agent in found.agents], found.unreadable) == (["h.dev", "h.wide"], ())
    assert discover(tmp_path / "missing", "here") == []


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("kdl", "agent { argv; }", "`argv` is empty"),
        ("kdl", 'agent { argv "" "x"; }', "`argv` is empty"),
        ("kdl", 'agent { command "a"; pty "agent"; }', '`pty "agent"` repeats'),
        ("kdl", 'agent { ding; exec "ding"; }', "`ding` repeats"),
        ("kdl", 'agent { ding; lifecycle "adopt"; }', "unknown lifecycle 'adopt'"),
        ("kdl", 'agent { ding; retired "false"; }', "takes true or false"),
        ("kdl", 'agent { ding; restart { mode "never"; } }', "unknown mode"),
        ("kdl", 'agent { ding; restart { interval "1.5s"; } }', "not a duration"),
        ("kdl", "agent { ding; restart { attempts -1; } }", "whole number"),
        ("kdl", 'agent { exec "a" { id "../b"; } }', "not a safe id"),
        ("kdl", 'agent { ding; env { "A=B" "c"; } }', "cannot name a variable"),
        ("kdl", 'agent { resource "" _tag="t" uri="a:b"; }', "needs a name"),
        ("kdl", 'agent { resource "a" uri="a:b"; }', "has no `_tag`"),
        ("kdl", 'agent { resource "a" _tag="" uri="a:b"; }', "empty `_tag`"),
        ("kdl", 'agent { resource "a" _tag="t" uri="a:b" { x; } }', "no children"),
        ("kdl", 'agent { desired-state "paused" reason="r"; }', "no desired state `paused`"),
        ("kdl", 'agent { desired-state "suspended"; }', "needs a `reason`"),
        ("kdl", 'agent { desired-state "running" reason="r"; }', "takes no `reason`"),
        ("kdl", 'agent { desired-state "retired" reason=" r"; }', "1..160 UTF-8 bytes"),
        ("kdl", 'agent { desired-state "retired" reason="%s"; }' % ("é" * 81), "1..160 UTF-8"),
        ("kdl", 'agent { desired-state "retired" reason="r" by="me"; }', "unknown property"),
        ("kdl", 'agent { desired-state "running"; desired-state "running"; }', "repeated"),
        ("kdl", 'agent { desired-state "running"; retired #false; }', "cannot be combined"),
        ("kdl", 'agent { ding; name "a"; name "b"; }', "repeated"),
        ("kdl", 'agent { ding; name "%s"; }' % ("a" * 161), "1..160 characters"),
        ("kdl", 'agent { ding; description "a\\u{2028}b"; }', "1..1000 characters"),
        ("kdl", RELATED % 'relation="uses"', "with `relation` must also declare string `reason`"),
        ("kdl", RELATED % 'reason="r"', "with `reason` must also declare string `relation`"),
        ("kdl", RELATED % 'relation="a--b" reason="r"', "ASCII kebab-case of 1..64 bytes"),
        ("kdl", RELATED % f'relation="{"a" * 65}" reason="r"', "ASCII kebab-case of 1..64 bytes"),
        ("kdl", RELATED % 'relation="uses" reason=""', "must be 1..160 UTF-8 bytes"),
        ("json", '{"desired_state": null}', "takes one string"),
        ("json", '{"desired_state": "running", "desired_state_reason": null}', "takes one string"),
        ("toml", 'desired_state_reason = "r"', "needs a `desired_state`"),
        ("toml", 'ding = true\ndesired-state = "suspended"', "write `desired_state`"),
        ("json", '{"argv": "cat"}', "takes a list"),
        ("json", '{"command": "a\\u0000"}', "NUL"),
        ("json", '{"command": "\\ud800"}', "surrogate"),
        ("json", '{"pty": []}', "takes a map"),
        pytest.param("json", "[" * 100_000, "nested too deeply", id="deep"),
        pytest.param("json", " " * (1 << 20) + "1", "larger than the limit", id="large"),
        ("toml", "command = 1979-05-27", "takes a string"),
    ],
)
def test_a_bad_file_is_one_error_that_names_the_cause(tmp_path, name, text, cause):
    found = write(tmp_path, {f"h/bad/agent.{name}": text, "h/good/agent.kdl": CAT})
    [issue] = found.unreadable
    assert cause in issue.message
    assert [agent.identity for agent in found.agents] == ["good"]


def test_the_three_formats_agree_on_state_labels_and_relations(tmp_path):
    binding = {"_tag": "t", "uri": "a:b", "relation": "works-on", "reason": "assigned"}
    fields = {"desired_state": "suspended", "desired_state_reason": "é" * 80, "name": "é" * 160}
    files = {
        "h/a/agent.json": json.dumps(fields | {"resource": {"r": binding}}),
        "h/b/agent.toml": "".join(f'{key} = "{value}"\n' for key, value in fields.items())
        + "[resource.r]\n"
        + "".join(f'{key} = "{value}"\n' for key, value in binding.items()),
        "h/c/agent.kdl": f'''agent {{
            desired-state "suspended" reason="{"é" * 80}"; name "{"é" * 160}"
            resource "r" _tag="t" uri="a:b" relation="works-on" reason="assigned"
        }}''',
    }
    found = write(tmp_path, files)
    said = [(str(it.desired), it.shown.name, it.resources[0].to_json()) for it in found.agents]
    assert said == [(f"suspended: {'é' * 80}", "é" * 160, {"name": "r", **binding})] * 3
    assert not found.flaws


@given(st.sampled_from([("kdl", KDL), ("toml", TOML), ("json", JSON)]), st.data())
def test_no_damaged_file_raises_or_retires_its_agent(tmp_path_factory, sample, data):
    kind, text = sample
    start = data.draw(st.integers(0, len(text)))
    end = data.draw(st.integers(start, len(text)))
    found = write(tmp_path_factory.mktemp("cut"), {f"h/a/agent.{kind}": text[:start] + text[end:]})
    assert len(found.agents) + len(found.unreadable) <= 1
    assert not any(agent.retired for agent in found.agents)


@pytest.mark.parametrize(
    ("uri", "valid"),
    [
        *((each, True) for each in ("a:", "urn:a:b", "file:///a", "x+y://u:p@[::1]:80/%2f?q#f")),
        *((each, False) for each in ("", "/a", "//h/a", "1a:b", "a:b c", "a:é", "a:%2", "a:b\n")),
        *((each, False) for each in ("a://h:port", "a://[zz]/", "a://a@b@c", "a:#b#c", "a:[b]")),
    ],
)
def test_a_uri_is_absolute_by_rfc_3986(uri, valid):
    assert is_absolute_uri(uri) is valid


def test_after_a_pass_a_message_loads_no_parser_until_a_declaration_changes(tmp_path):
    def send():
        entry = [sys.executable, "-I", "-S", "-X", "importtime", ROOT / "runner/entry.py"]
        words = ["message", "send", "dev", "--as", "a", "-m", "b", "--host", "here"]
        argv = [*entry, "runner.tools.st2", *words, "--catalog", tmp_path]
        return subprocess.run(argv, env={}, capture_output=True, text=True, check=True).stderr

    write_index(str(tmp_path), "here", write(tmp_path, {"h/any.kdl": 'agent "dev"'}))
    assert "kdlquery" not in send()
    write(tmp_path, {"h/any.kdl": 'agent "de'})
    assert "kdlquery" in send()
    assert len(list(tmp_path.glob("h/resources/inbox/*.md"))) == 2
