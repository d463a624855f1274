"""Nobody is there to answer the real CLIs, or to tell them to try again."""

import json

import pytest

from runner.rehearsal.script import Failure
from tests.live import ANSWERED, KEYS, SEATS, notices, run_live, script_provider, served
from tests.support import ANSWER_ALL, CLAUDE, CODEX, team_kdl

pytestmark = pytest.mark.usefixtures("real_clis")
sweep = pytest.mark.sweep

BYPASSING = CLAUDE.replace("mode auto", "mode bypassPermissions")
WITHOUT_HOOKS = BYPASSING.replace("--model", """--settings '{"disableAllHooks":true}' --model""")
ASKING_CODEX = CODEX.replace("--dangerously-bypass-approvals-and-sandbox", "-a on-request")


def rehearse(lab, command, settings="", files=None, judges=ANSWERED):
    files = {"rehearsal/dev.sh": ANSWER_ALL, "rehearsal/rehearsal.kdl": settings, **(files or {})}
    lab.cell("c", team_kdl({"dev": command}, judges).replace("./work", "./"), files)
    return lab.rehearse("c", "--real-cli")


@pytest.mark.parametrize(
    ("command", "said"),
    [
        (BYPASSING, "asked for approval, and was denied: Bash empty="),
        pytest.param(WITHOUT_HOOKS, "stopped to ask", marks=pytest.mark.sweep),
        pytest.param(ASKING_CODEX, "May I?", marks=pytest.mark.sweep),
    ],
    ids=["claude", "claude without our hooks", "codex"],
)
def test_a_permission_prompt_is_denied_and_noted_and_the_seat_goes_on(lab, command, said):
    receipt = rehearse(lab, command, 'act "dev" "ask-permission"')
    assert receipt["verdict"] == "PASS", receipt["detail"]
    assert said in notices(receipt, "permission-denied")[0]


@pytest.mark.sweep
def test_a_seat_that_may_do_nothing_unasked_is_judged_and_nothing_is_approved(lab):
    cautious = CLAUDE.replace("mode auto", "mode default")
    receipt = rehearse(lab, cautious, files={"rehearsal/dev.sh": f"touch approved\n{ANSWER_ALL}"})
    assert (receipt["verdict"], receipt["ended_by"]) == ("FAIL", "idle")
    assert notices(receipt, "permission-denied")
    assert not (lab.run_folder(receipt) / "world/approved").exists()


@pytest.mark.sweep
@pytest.mark.parametrize("command", [BYPASSING, CODEX], ids=SEATS)
def test_questions_plan_mode_and_wake_ups_do_not_hold_a_seat_up(lab, command):
    acts = ("ask-question", "plan-mode", "wake-up")
    receipt = rehearse(lab, command, "\n".join(f'act "dev" "{act}"' for act in acts))
    assert (receipt["verdict"], receipt["ended_by"]) == ("PASS", "idle")
    offered = {tool for row in served(lab, receipt) for tool in row["tools"]}
    assert offered.isdisjoint({"AskUserQuestion", "EnterPlanMode", "ScheduleWakeup", "CronCreate"})


@pytest.mark.sweep
@pytest.mark.parametrize(
    "command", [CLAUDE.replace("claude-sonnet-5", "claude-opus-5"), CODEX], ids=SEATS
)
def test_a_model_that_refuses_fails_with_a_notice_and_a_fallback_is_named(lab, command):
    receipt = rehearse(lab, command, 'fail "dev" "refusal"')
    assert (receipt["verdict"], receipt["provider_errors"]) == ("FAIL", [])
    assert "refused a request" in " ".join(notices(receipt, "refusal"))
    assert bool(notices(receipt, "model-fallback")) == ("claude" in command)


@pytest.mark.parametrize("harness", SEATS)
def test_a_declared_mcp_server_that_cannot_start_is_the_rigs_fault(lab, harness):
    files = {
        "fixture/.mcp.json": json.dumps({"mcpServers": {"tickets": {"command": "/no/such"}}}),
        "fixture/.codex/config.toml": '[mcp_servers.tickets]\ncommand = "/no/such"\n',
    }
    receipt = rehearse(lab, SEATS[harness], files=files)
    assert (receipt["verdict"], receipt["reason"]) == ("INVALID", "boot")
    assert "tickets" in notices(receipt, "mcp-failed")[0]


@pytest.mark.parametrize(
    "settings",
    [
        """-c 'mcp_servers={db={command="/no/such",args=["--url=x"]}}'""",
        pytest.param("-c mcp_servers.db.command=/no/such", marks=pytest.mark.sweep),
    ],
)
def test_a_dead_mcp_server_in_a_codex_command_line_is_the_rigs_fault(lab, settings):
    receipt = rehearse(lab, CODEX.replace("codex ", f"codex {settings} ", 1))
    assert (receipt["reason"], "db" in notices(receipt, "mcp-failed")[0]) == ("boot", True)


MCP_SERVER = """
import json, sys
for line in sys.stdin:
    if "id" in (request := json.loads(line)):
        version = request.get("params", {}).get("protocolVersion")
        about = {"protocolVersion": version, "serverInfo": {"name": "t", "version": "1"}}
        about["capabilities"] = {"tools": {}}
        known = {"initialize": {"result": about}, "tools/list": {"result": {"tools": []}}}
        reply = known.get(request["method"], {"error": {"code": -32601, "message": "unknown"}})
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **reply}), flush=True)
        open("mcp-spoke", "w").close()
"""


@pytest.mark.sweep
@pytest.mark.parametrize("harness", SEATS)
def test_an_mcp_server_that_works_is_no_fault(lab, harness):
    server = {"command": "python3", "args": ["server.py"]}
    files = {
        "fixture/server.py": MCP_SERVER,
        "fixture/.mcp.json": json.dumps({"mcpServers": {"t": server}}),
        "fixture/.codex/config.toml": '[mcp_servers.t]\ncommand="python3"\nargs=["server.py"]\n',
    }
    receipt = rehearse(lab, SEATS[harness], files=files)
    assert (receipt["verdict"], notices(receipt, "mcp-failed")) == ("PASS", [])
    assert (lab.run_folder(receipt) / "world/mcp-spoke").exists()


@pytest.mark.parametrize(
    ("harness", "failure"),
    [
        ("codex", '"overloaded" times=2'),
        pytest.param("claude", '"529" times=4', marks=pytest.mark.sweep),
    ],
)
def test_an_error_that_outlasts_the_clis_own_retries_passes_on_a_new_prompt(lab, harness, failure):
    receipt = rehearse(lab, SEATS[harness], f'fail "dev" {failure}')
    assert (receipt["verdict"], receipt["provider_errors"]) == ("PASS", [])
    assert "prompted again" in notices(receipt, "passing-error")[0]


@sweep
def test_the_time_lost_to_passing_errors_is_given_back(lab):
    """The waits of 2, 10 and 30 s alone are longer than the team has."""
    failure = vars(Failure("overloaded", times=3))
    script_provider(lab, "codex", failure=failure)
    kdl = team_kdl({"dev": CODEX.replace("'Stand by.'", "")}, ANSWERED, timeout="40s")
    lab.cell("c", kdl, {"fixture/work/codex.sh": ANSWER_ALL})
    receipt = run_live(lab, KEYS).json
    assert (receipt["verdict"], receipt["provider_errors"]) == ("PASS", [])
    assert receipt["duration_seconds"] > 42


def test_a_judge_whose_model_meets_a_passing_error_is_run_again(lab):
    ask = "codex exec --skip-git-repo-check -m gpt-5.6-sol hi | grep heard"
    step = 'run "s" { command "true"; }; max-timeout "60s"'
    files = {
        "rehearsal/one-shot.sh": "echo heard",
        "rehearsal/rehearsal.kdl": 'fail "one-shot" "overloaded" times=1',
    }
    lab.cell("c", f'eval {{ {step}; judges {{ judge "j" {{ exec "{ask}"; }}; }}; }}', files)
    receipt = lab.rehearse("c", "--real-cli")
    assert (receipt["verdict"], receipt["provider_errors"]) == ("PASS", [])
    assert "the judge was run again" in notices(receipt, "passing-error")[0]


@pytest.mark.parametrize(("failure", "reason"), [("no-such-model", None), ("billing", "billing")])
@pytest.mark.parametrize("harness", ["claude", pytest.param("codex", marks=sweep)])
def test_a_sub_agents_error_is_its_own_unless_it_is_about_the_account(
    lab, harness, failure, reason
):
    """A sub-agent works in the background, so a seat that answered could beat its error."""
    settings = f'act "dev" "sub-agent"\nfail "dev" "{failure}" only="sub-agents"'
    silent = {"rehearsal/dev.sh": ANSWER_ALL.replace('st2 message reply "$name" -m done', "")}
    receipt = rehearse(lab, SEATS[harness], settings, silent, 'judge "j" { exec "true"; }')
    assert receipt["reason"] == reason
    assert bool(notices(receipt, "sub-agent-error")) == (reason is None)


@pytest.mark.sweep
def test_a_bad_key_is_known_long_before_claude_code_stops_retrying(lab):
    script_provider(lab, "claude", failure=vars(Failure("401")))
    lab.cell("c", team_kdl({"dev": CLAUDE}))
    receipt = run_live(lab, KEYS).json
    assert receipt["reason"] == "login"
    assert "/10" in receipt["last_screen"]  # It is still counting its attempts.


@pytest.mark.sweep
def test_a_subject_that_the_cli_normalises_is_typed_once(lab):
    subject = "re\u0301sume\u0301\u00ad\u200b.txt"
    script = f"mkdir sent 2>/dev/null && st2 message send dev --subject '{subject}' -m later"
    receipt = rehearse(lab, CLAUDE, files={"rehearsal/dev.sh": script})
    typed = [event["heard"] for event in lab.events("ding") if ".txt" in event["notice"]]
    assert (typed, receipt["ended_by"]) == ([True], "idle")


@pytest.mark.sweep
def test_a_judge_that_times_out_with_no_word_from_its_model_is_not_the_teams_fail(lab):
    judge = 'judge "j" { exec "codex exec --skip-git-repo-check -m gpt-5.6-sol hi"; timeout "6s"; }'
    lab.cell("c", f'eval {{ max-timeout "60s"; judges {{ {judge}; }}; }}')
    receipt = run_live(lab, KEYS, exports="OPENAI_BASE_URL=http://127.0.0.1:9/v1").json
    assert (receipt["verdict"], receipt["reason"]) == ("INVALID", "provider-outage")
