"""`st2 agent desired-state`, `rename` and `describe`."""

import os

import pytest

from runner.daemon import edits
from tests.support import finish

CAT = 'command "cat"'
SUSPEND = ("agent", "desired-state", "dev", "suspended", "--reason", "later")
RENAME = ("rename", "dev", "Dev")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_each_edit_reports_itself_and_keeps_the_mode_and_every_other_byte(net, encoding):
    path = net.declare("dev", "")
    text = f'// é\r\nagent "dev" {{\r\n\t{CAT}\r\n%s}}\r\n'
    path.write_bytes((text % "\tretired #true\r\n").encode(encoding))
    path.chmod(0o664)

    assert net.here(*SUSPEND).out == 'lab.dev desired-state suspended reason="later" (changed)\n'
    node = '\tdesired-state "suspended" reason="later"\r\n'
    assert path.read_bytes() == (text % node).encode(encoding)
    assert net.here(*SUSPEND, "--json").json == {
        "result": "unchanged",
        "identity": "lab.dev",
        "desired_state": "suspended",
        "reason": "later",
    }
    said = [net.here("describe", "lab.dev", it).out for it in ['a "b"'] * 2 + ["--clear"] * 2]
    done = ['set to "a \\"b\\""', 'already "a \\"b\\""', "cleared", "already clear"]
    assert said == [f"lab.dev description: {each}\n" for each in done]
    resumed = net.here("agent", "--catalog", net.catalog, "desired-state", "dev", "running")
    assert resumed.out == "lab.dev desired-state running (changed)\n"
    assert path.read_bytes() == (text % "").encode(encoding)
    assert (path.stat().st_mode & 0o777, os.listdir(path.parent)) == (0o664, ["agent.kdl"])


@pytest.mark.parametrize(
    ("code", "call", "body", "other"),
    [
        ("invalid-desired-state", SUSPEND[:4], CAT, "{"),
        ("catalog-malformed", RENAME, CAT, "{"),
        ("target-not-found", ("rename", "deb", "Dev"), CAT, None),
        ("target-ambiguous", SUSPEND, CAT, CAT),
        ("invalid-presentation", ("rename", "dev", "two\nlines"), CAT, None),
        ("nix-managed-declaration", SUSPEND, 'meta { managed-by "nix" }', None),
        ("unsafe-source-shape", RENAME, 'command r#"cat"#', None),
    ],
)
def test_a_refusal_has_its_code_and_changes_nothing(net, code, call, body, other):
    before = (path := net.declare("dev", body)).read_bytes()
    if other:
        net.declare("dev", other, host="far")
    done = net.here(*call, "--json")
    asked = "field" if call[0] == "rename" else "desiredState"
    assert list(done.json) == ["result", "code", "identity", asked, "error"]
    assert (done.code, done.json["code"], path.read_bytes()) == (1, code, before)
    assert done.err.startswith(f"Error: {code}: ")


def test_another_format_a_missing_catalog_and_a_wrong_call_are_refused(net):
    net.declare("dev", 'command = "cat"', "agent.toml")
    assert net.here(*RENAME, "--json").json["code"] == "unsupported-declaration-format"
    missing = net.base / "nowhere"
    assert net.here(*RENAME, "--json", "--catalog", missing).json["code"] == "catalog-lock-failed"
    assert not missing.exists()
    wrong = [("agent", "desired-state", "dev", "paused"), ("rename", "dev"), (*RENAME, "--clear")]
    assert [net.here(*call).code for call in wrong] == [2, 2, 2]


def test_only_the_agent_and_those_above_it_may_edit_it(net):
    for name, above in {"dev": "lead", "lead": "lab.top", "top": "lead", "intern": "dev"}.items():
        net.declare(name, f'{CAT}; supervisor "{above}"')
    net.declare("lead", CAT, host="far")
    codes = {}
    for actor in ("lab.dev", "lab.lead", "lab.top", "", "lab.intern", "far.lead"):
        net.env["ST_AGENT"] = actor
        codes[actor] = [net.here(*call, "--json").json.get("code") for call in (SUSPEND, RENAME)]
    refused = ["desired-state-not-authorized", "presentation-not-authorized"]
    assert list(codes.values()) == [[None, None]] * 4 + [refused] * 2


@pytest.mark.parametrize("code", ["source-changed", "declaration-write-failed"])
def test_a_write_that_meets_another_or_fails_loses_nothing(net, monkeypatch, code):
    path, write_new = net.declare("dev", CAT), edits.write_new

    def disturbed(draft, data, **options):
        if code == "declaration-write-failed":
            raise OSError(28, "No space left on device")
        write_new(draft, data, **options)
        net.declare("dev", f"{CAT}; ding")

    monkeypatch.setattr(edits, "write_new", disturbed)
    assert net.here(*RENAME, "--json").json["code"] == code
    text = path.read_text()
    assert ("ding" in text, "Dev" in text) == (code == "source-changed", False)
    assert os.listdir(path.parent) == ["agent.kdl"]


def test_edits_of_one_file_at_the_same_time_all_last(net):
    (net.catalog / "all.kdl").write_text("".join(f'agent "{it}"\n' for it in "abc"))
    renames = [net.popen(["st2", "rename", it, it.upper()]) for it in "abc"]
    assert [finish(each).code for each in renames] == [0, 0, 0]
    assert [row["name"] for row in net.here("agents", "--json").json] == ["A", "B", "C"]
