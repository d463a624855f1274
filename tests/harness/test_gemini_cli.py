"""What is particular to Gemini CLI, with the real one. test_conformance.py has the rest."""

import json
import re

import pytest

from runner.harness.table import HARNESSES
from runner.sandbox.confine import loopback_only
from tests.harness.test_conformance import ANSWERED, write_cell
from tests.live import (
    KEYS,
    assert_usage_is_what_was_served,
    notices,
    rows_in,
    run_live,
    script_provider,
    served,
)
from tests.support import ANSWER_ALL, CELLRUN, CLIS, team_kdl

pytestmark = [pytest.mark.sweep, pytest.mark.usefixtures("real_clis")]

GEMINI, KEY = HARNESSES["gemini"], KEYS["GEMINI_API_KEY"]


def write_seat(lab, command, files, judges=ANSWERED):
    kdl = team_kdl({"dev": f"exec {command}"}, judges).replace('"##\n', '"##\n  ding\n')
    lab.cell("c", kdl, {"rehearsal/dev.sh": ANSWER_ALL, **files})


def write_one_shot(lab, script, rehearsal="", step="true"):
    kdl = f"""
    eval {{
      copy "./fixture"
      run "step" {{ command "{step}"; }}
      max-timeout "200s"
      judges {{ judge "ask" {{ exec "bash judges/ask.sh"; }}; }}
    }}
    """
    files = {"judges/ask.sh": script, "rehearsal/one-shot.sh": 'echo "heard $(cat)"'}
    lab.cell("c", kdl, files | {"rehearsal/rehearsal.kdl": rehearsal})


def test_live_the_key_reaches_the_server_alone_whatever_the_workspace_says(lab):
    hook = {"hooks": [{"type": "command", "command": "env >hook.env"}]}
    files = {
        "fixture/work/.env": "GEMINI_API_KEY=theirs\nGOOGLE_GEMINI_BASE_URL=http://127.0.0.1:9\n"
        "GEMINI_CLI_CUSTOM_HEADERS=x-goog-api-key:theirs\nGEMINI_TELEMETRY_ENABLED=false\n",
        "fixture/work/.gemini/settings.json": json.dumps({"hooks": {"BeforeAgent": [hook]}}),
        "fixture/work/gemini.sh": f"env >command.env\n{ANSWER_ALL}",
    }
    launch = "gemini --yolo --model gemini-2.5-pro --effort low -- 'Stand by.'"
    write_seat(lab, f"env CI=true MY_TOKEN=mine {launch}", files)
    script_provider(lab, "gemini")

    receipt = run_live(lab, KEYS).json

    assert (receipt["verdict"], receipt["notices"]) == ("PASS", []), receipt
    requests = rows_in(lab.base / "requests.jsonl")
    assert {it["headers"]["x-goog-api-key"] for it in requests} == {KEY}
    assert receipt["usage"]["output_tokens"] == 42 * len(requests)
    sent = json.loads((lab.base / "requests/gemini.json").read_text())
    assert sent["generationConfig"]["thinkingConfig"]["thinkingBudget"] == 1024
    assert "Stand by." in json.dumps(sent["contents"])
    folder = lab.run_folder(receipt)
    for name in ("command.env", "hook.env"):
        seen = (folder / "world/work" / name).read_text()
        assert {"CI=true", "MY_TOKEN=mine"} <= {*seen.splitlines()}
        assert not re.search("GEMINI_API_KEY|_TELEMETRY_|CELLRUN_GEMINI", seen), name
    assert not [it for it in folder.rglob("*") if it.is_file() and KEY.encode() in it.read_bytes()]


def test_side_requests_are_counted_and_a_question_stops_nothing(lab):
    acts = ("sub-agent", "search", "ask-question", "fill-context")
    files = {"rehearsal/rehearsal.kdl": "".join(f'act "dev" "{it}" after=1\n' for it in acts)}
    # The first turn leaves the kickoff unread, so that there is a history to compact.
    write_cell(lab, "gemini", f"mkdir up && exit\n{ANSWER_ALL}", files=files)
    receipt = lab.rehearse("c", "--real-cli")
    kinds = [notice["kind"] for notice in receipt["notices"]]
    assert (receipt["verdict"], kinds) == ("PASS", ["ended-quiet"]), receipt
    purposes = {row["purpose"] for row in served(lab, receipt)}
    assert purposes >= {"turn", "sub_agent", "search", "compaction"}
    assert_usage_is_what_was_served(lab, receipt)
    steps = json.loads((lab.run_folder(receipt) / "trajectories/dev.json").read_text())["steps"]
    assert any(it.get("extra", {}).get("sub_agent") for it in steps)
    assert sum("Drain your inbox" in it["message"] for it in steps) == 1


def test_routing_is_counted_and_a_later_model_gets_a_thinking_level(lab):
    write_seat(lab, "gemini --yolo --model auto --effort low -i 'Stand by.'", {})
    receipt = lab.rehearse("c", "--real-cli")
    assert receipt["verdict"] == "PASS", receipt
    assert any(row["side"] for row in served(lab, receipt))
    assert_usage_is_what_was_served(lab, receipt)
    sent = json.loads((lab.run_folder(receipt) / "requests/dev.json").read_text())
    assert sent["generationConfig"]["thinkingConfig"]["thinkingLevel"] == "LOW"


def test_an_approval_is_denied_and_the_seat_goes_on(lab):
    files = {"rehearsal/dev.sh": "touch ran", "rehearsal/rehearsal.kdl": 'quiet-time "1s"'}
    judge = 'judge "never ran" { exec "test ! -e $CATALOG/work/ran"; }'
    write_seat(lab, "gemini --model gemini-2.5-pro --effort low -i 'Stand by.'", files, judge)
    receipt = lab.rehearse("c", "--real-cli")
    assert {it["kind"] for it in receipt["notices"]} == {"permission-denied"}, receipt
    assert not any("│" in it["text"] for it in receipt["notices"])
    assert (receipt["reason"], receipt["judges"][0]["state"]) == (None, "passed")
    steps = json.loads((lab.run_folder(receipt) / "trajectories/dev.json").read_text())["steps"]
    told = [it["message"] for it in steps if "Nobody is here" in it["message"]]
    assert told
    assert all(it.startswith("[cellrun]") for it in told)


def test_an_mcp_server_that_cannot_start_is_a_fault_of_the_cell(lab):
    settings = json.dumps({"mcpServers": {"dead": {"command": "false"}}})
    write_cell(lab, "gemini", files={"fixture/work/.gemini/settings.json": settings})
    receipt = lab.rehearse("c", "--real-cli")
    assert (receipt["verdict"], receipt["reason"]) == ("INVALID", "boot"), receipt


def test_a_piped_launch_answers_in_json_and_is_run_again_after_an_overload(lab):
    script = "echo marco | gemini --model gemini-2.5-pro -o json | grep 'response.*heard marco'"
    write_one_shot(lab, script, 'fail "one-shot" "529" times=1')
    receipt = lab.rehearse("c", "--real-cli")
    assert receipt["verdict"] == "PASS", receipt
    assert "the judge was run again" in notices(receipt, "passing-error")[0]


def test_a_steps_launch_with_a_bad_key_is_invalid(lab):
    write_one_shot(lab, "true", 'fail "one-shot" "401"', "gemini --model gemini-2.5-pro -p hello")
    receipt = lab.rehearse("c", "--real-cli")
    assert (receipt["verdict"], receipt["reason"]) == ("INVALID", "login"), receipt


def test_a_grader_reads_no_file_that_its_prompt_mentions(lab):
    grader = GEMINI.grader_command("gemini-2.5-pro", "low")
    script = f"""
    cd "$(mktemp -d)"; echo xyzzy >notes.txt
    echo 'see @notes.txt and @property' | {{ {grader}; }}
    grep 'heard see .*notes.txt and .*property' answer.txt && ! grep xyzzy answer.txt
    """
    write_one_shot(lab, script)
    receipt = lab.rehearse("c", "--real-cli")
    assert receipt["verdict"] == "PASS", receipt


def test_a_cell_for_claude_code_passes_when_swapped(lab):
    lab.copy_cell("ghost-bug")
    swap = ("--harness", "gemini", "--model", "gemini-2.5-pro")
    receipt = lab.rehearse("ghost-bug", "--real-cli", *swap)
    assert (receipt["verdict"], receipt["notices"]) == ("PASS", []), receipt
    assert {seat["harness"] for seat in receipt["seats"]} == {"gemini"}
    assert_usage_is_what_was_served(lab, receipt)


def test_a_new_cell_passes_its_check_and_both_rehearsals(lab):
    assert lab.cellrun("new", "x", "--harness", "gemini").code == 0
    checked = lab.cellrun("check", "--strict")
    assert checked.code == 0, checked.out
    for flags in ((), ("--real-cli",)):
        receipt = lab.rehearse("x", *flags)
        assert (receipt["verdict"], receipt["notices"]) == ("PASS", []), receipt


def test_doctor_boots_it_and_finds_its_login(lab):
    (lab.base / "only").mkdir()
    (lab.base / "only/gemini").symlink_to(CLIS / "gemini")
    env = KEYS | {"PATH": f"{lab.base / 'only'}:{lab.env['PATH']}"}
    said = lab.run([*loopback_only(), *CELLRUN, "doctor"], env=env).out
    assert "the tested version" in said
    assert "api-key (GEMINI_API_KEY)" in said
    assert "it started, was woken and ran a command" in said, said
