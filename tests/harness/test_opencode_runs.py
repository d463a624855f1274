"""What only the real OpenCode can show, beyond the conformance suite."""

import json
import re
import shutil

import pytest

from runner.harness.table import HARNESSES
from runner.sandbox.confine import loopback_only
from tests.live import (
    ANSWERED,
    assert_usage_is_what_was_served,
    notices,
    rows_in,
    run_live,
    script_provider,
    served,
    with_provider,
)
from tests.support import ANSWER_ALL, CLIS, ROOT, team_kdl

pytestmark = [pytest.mark.sweep, pytest.mark.usefixtures("real_clis")]

KEY = "invented-k3v8q1z6m4x9c2b7n5"
LOCAL = "OPENCODE_LOCAL_BASE_URL=http://127.0.0.1:$port/opencode/v1"
BRIEFLY = 'quiet-time "3s"\n'
GPT = 'opencode model="openai/gpt-5.6-sol" effort="high"'


def write_cell(lab, seat, rehearsal="", *, more="", files=None):
    kdl = f"""
    agent "dev" {{ workspace "./work"; {seat}; }}
    eval {{
      copy "./fixture"
      message {{ from "requester"; to "dev"; content "Go."; }}
      max-timeout "200s"
      {more}
      judges {{ {ANSWERED}; }}
    }}
    """
    scripts = {"rehearsal/dev.sh": ANSWER_ALL, "rehearsal/rehearsal.kdl": BRIEFLY + rehearsal}
    lab.cell("c", kdl, scripts | (files or {}))


def passes(lab, *args):
    receipt = lab.rehearse(*args, "--real-cli")
    assert receipt["verdict"] == "PASS", receipt
    assert_usage_is_what_was_served(lab, receipt)
    return receipt


def told(lab, receipt, seat="dev"):
    return (lab.run_folder(receipt) / f"requests/{seat}.json").read_text()


def test_ghost_bug_passes_with_the_personas_of_its_claude_seats(lab):
    for name in ("ghost-bug", "_variants"):
        lab.copy_cell(name)
    shutil.copy(ROOT / "cellrun.kdl", lab.root)
    receipt = passes(lab, "ghost-bug", "--harness", "opencode", "--model", "openai/gpt-5.6-sol")
    assert receipt["notices"] == []
    assert "nobody else changes it" in told(lab, receipt, "gb.fix")
    assert "You are on the st2 bus" in told(lab, receipt, "gb.sup")


@pytest.mark.parametrize(
    ("model", "effort"),
    [
        ("openai/gpt-5.6-sol", '"effort": "high"'),
        ("anthropic/claude-sonnet-5", '"effort": "high"'),
        ("local/qwen3", '"reasoning_effort": "high"'),
    ],
)
def test_in_each_dialect_a_denial_a_sub_agent_and_a_compaction_are_survived_and_counted(
    lab, model, effort
):
    acts = ("ask-permission", "sub-agent", "fill-context")
    seat = f'opencode model="{model}" effort="high" permissions="edits"'
    project = {"fixture/work/.opencode/skills/x/SKILL.md": "---\nname: x\ndescription: y\n---\n"}
    write_cell(
        lab, seat, "".join(f'act "dev" "{it}"\n' for it in acts), more="hermetic", files=project
    )
    receipt = passes(lab, "c")
    assert {row["purpose"] for row in served(lab, receipt)} == {"turn", "sub_agent", "compaction"}
    assert [it["kind"] for it in receipt["notices"]] == ["permission-denied"]
    assert receipt["refused_hosts"] == []
    assert effort in told(lab, receipt)
    assert "No notes were saved before the compaction" in told(lab, receipt)


def test_a_compatible_server_gets_the_key_and_neither_commands_nor_evidence_do(lab):
    spy = 'env >seen.env; grep -rl "invented-k3v8" "$HOME" >on-disk\n'
    write_cell(
        lab,
        'command "exec opencode --auto -m local/qwen3"; ding',
        files={"fixture/work/opencode.sh": spy + ANSWER_ALL},
    )
    lab.write("cellrun.kdl", 'free-models "local/*"')
    script_provider(lab, "opencode")

    receipt = run_live(lab, {"OPENCODE_LOCAL_API_KEY": KEY}, exports=LOCAL).json

    assert (receipt["verdict"], receipt["notices"]) == ("PASS", []), receipt
    sent = {
        (it["path"], it["headers"]["authorization"]) for it in rows_in(lab.base / "requests.jsonl")
    }
    assert sent == {("/opencode/v1/chat/completions", f"Bearer {KEY}")}
    (usage,) = receipt["usage"]["seats"]
    assert (usage["models"], usage["api_equivalent_usd"]) == (["local/qwen3"], 0)
    assert usage["calls"] == len(rows_in(lab.base / "served"))
    folder = lab.run_folder(receipt)
    seen = (folder / "world/work/seen.env").read_text()
    assert re.search(r"(?m)^XDG_STATE_HOME=.*/catalog/state$", seen)
    assert not re.search("CELLRUN_OPENCODE|XDG_CONFIG_HOME|npm_config", seen)
    assert (folder / "world/work/on-disk").read_text() == ""
    assert not [it for it in folder.rglob("*") if it.is_file() and KEY.encode() in it.read_bytes()]


@pytest.mark.parametrize(
    ("model", "failure", "reason"),
    [
        ("local/qwen3", "overloaded", "provider-outage"),
        ("anthropic/claude-sonnet-5", "plan-limit", "quota"),
    ],
)
def test_an_error_in_another_dialect_is_invalid_with_its_reason(lab, model, failure, reason):
    write_cell(lab, f'opencode model="{model}"', f'fail "dev" "{failure}"')
    assert lab.rehearse("c", "--real-cli")["reason"] == reason


def test_its_edit_of_a_projects_settings_is_undone_before_the_first_turn(lab):
    texts = {"opencode.json": '\n{"share": "disabled"}\n', ".opencode/opencode.jsonc": "{}"}
    turn = f"cat {' '.join(texts)} >seen\n{ANSWER_ALL}"
    write_cell(lab, GPT, files={"rehearsal/dev.sh": turn})
    for name, text in texts.items():
        lab.write(f"cells/c/fixture/work/{name}", "").write_text(text)
    seen = lab.run_folder(passes(lab, "c")) / "world/work/seen"
    assert seen.read_text() == "".join(texts.values())


def test_a_server_that_cannot_start_is_a_fault_at_boot(lab):
    servers = {"mcp": {"broken": {"type": "local", "command": ["false"]}}}
    write_cell(lab, GPT, files={"fixture/work/opencode.json": json.dumps(servers)})
    receipt = lab.rehearse("c", "--real-cli")
    assert receipt["reason"] == "boot", receipt
    assert "broken" in notices(receipt, "mcp-failed")[0]


@pytest.mark.parametrize("verb", [[], ["run"]])
def test_every_option_that_it_lists_is_read_with_its_value(lab, verb):
    done = lab.run([*loopback_only(), CLIS / "opencode", *verb, "--help"])
    found = re.findall(
        r"(?ms)^ +(?:-\w, )?(--[\w-]+) .*?\[(boolean|string|number|array)\]", done.out + done.err
    )
    assert len(found) > 8
    for option, kind in found:
        value = [] if kind == "boolean" else ["value"]
        launch = HARNESSES["opencode"].read_launch([*verb, option, *value, "--model", "a/b"])
        words = launch.prompt if verb else launch.folder
        assert (launch.model, words) == ("a/b", None), option


def test_a_reply_with_code_in_it_makes_it_fetch_no_grammar(lab):
    mark = f"touch $(echo {lab.tmp}/cellrun-run-*/catalog/work)/replied"
    reply = lab.write("../reply.sh", f"printf '```python\\nx = 1\\n```\\n'; {mark}")
    script_provider(lab, "opencode", script=str(reply), one_shot=True)
    lingers = (
        "until [ -e replied ]; do sleep 0.1; done; sleep 3; "
        "ST_AGENT=dev st2 message send peer -m ok; st2 message send requester -m ok"
    )
    seats = {"peer": lingers, "dev": "exec opencode --auto -m local/m --prompt hi"}
    lab.cell("c", team_kdl(seats, ANSWERED, more="hermetic"))
    receipt = run_live(lab, {}, exports=LOCAL).json
    assert "x = 1" in (lab.run_folder(receipt) / "trajectories/dev.json").read_text()
    assert receipt["refused_hosts"] == []


@pytest.mark.parametrize(("permissions", "denials"), [("full", 0), ("read-only", 2)])
def test_a_seat_is_denied_only_what_its_permissions_leave_out(lab, permissions, denials):
    seat = f'opencode model="local/m" permissions="{permissions}"'
    write_cell(lab, seat, 'act "dev" "ask-permission"')
    receipt = lab.rehearse("c", "--real-cli")
    assert receipt["verdict"] == ("FAIL" if denials else "PASS"), receipt
    assert len(notices(receipt, "permission-denied")) == denials


def test_a_launch_is_offered_the_tools_of_a_stock_one_and_prints_json_as_the_stand_in_does(lab):
    script_provider(lab, "opencode", script=None, one_shot=True)
    ask = "opencode run -m openai/gpt-5.6-sol --format json hello"
    url = "OPENAI_BASE_URL=http://127.0.0.1:$port/opencode/v1"
    env = {"OPENAI_API_KEY": KEY}
    stock = with_provider(lab, ask.split(), env | {"npm_config_offline": "true"}, url)
    step = f'run "ask" {{ command "{ask}"; }}; max-timeout "120s"'
    lab.cell("c", f'eval {{ {step}; judges {{ judge "j" {{ exec "true"; }}; }}; }}')
    assert run_live(lab, env, exports=url).json["verdict"] == "PASS"
    theirs, ours = (row["tools"] for row in rows_in(lab.base / "served") if not row["side"])
    assert (ours, "bash" in ours) == (theirs, True)
    text = "This rehearsal has no one-shot.sh."
    for printed in (stock.out, HARNESSES["opencode"].json_answer(text)):
        events = map(json.loads, printed.splitlines())
        assert [it["part"]["text"] for it in events if it["type"] == "text"] == [text]
