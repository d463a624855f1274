"""Reading OpenCode's journal. The one beside this file is from a run of the real CLI."""

import json
from pathlib import Path

import pytest

from runner.harness.opencode.session import JOURNAL
from runner.harness.session import Activity
from runner.harness.table import HARNESSES
from runner.provider.base import ModelCall
from tests.live import rows_in

OPENCODE = HARNESSES["opencode"]
CAPTURED = Path(__file__).with_name(JOURNAL)


class Journal:
    def __init__(self, folder, *, has_prompt=True):
        self.path, self.session = folder / JOURNAL, OPENCODE.new_session(folder)
        self.session.launched(has_prompt=has_prompt, may_ask_approval=False)

    def add(self, kind, **row):
        with self.path.open("a") as file:
            print(
                json.dumps({"type": kind, "at": 100, "session": "s", "sub": False} | row), file=file
            )
        self.session.poll()
        return self.session.activity

    def begin_a_turn(self):
        self.add("prompt", id="msg_1", text="Go.")
        self.add("status", status="busy")
        self.add("request", prompt="msg_1")
        return self.session


def test_a_captured_turn_gives_its_states_usage_and_denial(tmp_path):
    journal = Journal(tmp_path)
    states = [journal.add(row["type"], **row) for row in rows_in(CAPTURED)]
    changes = [now for before, now in zip([None, *states], states, strict=False) if now != before]
    assert changes == ["starting", "busy", "blocked", "busy", "idle"]
    session = journal.session
    calls = session.calls()
    assert [(it.model, it.input, it.output) for it in calls] == [("claude-sonnet-5", 100, 42)] * 7
    assert sum(call.cache_read for call in calls) == 6 * 300 + 990_000
    assert (session.version, session.turns, session.disagreement()) == ("1.19.5", 1, None)
    assert [it.text for it in session.incidents] == ["it asked for external_directory: /usr/*"]


def test_a_captured_turn_gives_its_steps():
    steps = OPENCODE.transcript(CAPTURED).steps
    tools = [step.tool for step in steps if step.tool]
    assert [(it.commands, it.failed) for it in tools] == [
        (("cd /usr && true",), True),
        ((), False),
        (("true",), False),
        (("bash dev.sh",), False),
    ]
    assert "Nobody is here" in tools[0].result
    assert [step.source for step in steps if step.delegated] == ["user", "agent"]
    assert (steps[-1].text, steps[-1].model) == ("Standing by.", "claude-sonnet-5")


def test_each_edit_tool_names_its_files(tmp_path):
    journal = Journal(tmp_path)
    patch = "*** Begin Patch\n*** Update File: a b.py\n*** Move to: c.py\n+*** Add File: no\n"
    journal.add("tool", call="1", tool="apply_patch", input={"patchText": patch})
    journal.add("tool", call="2", tool="write", input={"filePath": "d.py"})
    journal.add("tool", call="3", tool="read", input={"filePath": "e.py"})
    edits = [step.tool.edits for step in OPENCODE.transcript(journal.path).steps]
    assert edits == [("a b.py", "c.py"), ("d.py",), ()]


def test_without_a_boot_prompt_it_is_ready_once_it_has_drawn_its_own(tmp_path):
    journal = Journal(tmp_path, has_prompt=False)
    assert journal.add("start", asks=False) is Activity.STARTING
    for output in (b"ctrl+p comm", b"ands"):
        journal.session.feed(output)
    assert journal.add("other") is Activity.IDLE


@pytest.mark.parametrize("asks", [False, True])
def test_in_mid_turn_it_takes_keys_once_the_turn_shows_and_only_if_it_never_asks(tmp_path, asks):
    journal = Journal(tmp_path)
    journal.add("start", asks=asks)
    session = journal.begin_a_turn()
    assert not session.accepts_input()
    session.feed(b"esc interrupt")
    assert session.accepts_input() is not asks


def test_a_prompt_in_mid_turn_is_confirmed_only_when_a_request_holds_it(tmp_path):
    journal = Journal(tmp_path)
    session = journal.begin_a_turn()
    journal.add("prompt", id="msg_2", text="[DING]")
    journal.add("request", prompt="msg_1")
    assert session.prompts == ["Go."]
    journal.add("request", prompt="msg_2")
    assert session.prompts == ["Go.", "[DING]"]


def test_an_error_about_the_account_counts_at_once_and_once_though_it_retries(tmp_path):
    journal = Journal(tmp_path)
    session = journal.begin_a_turn()
    body = json.dumps({"error": {"code": "insufficient_quota", "message": "No credit."}})
    for kind in ("refused", "refused", "error"):
        journal.add(kind, status=429, body=body)
        assert [(it.kind, it.message) for it in session.errors] == [("billing", "No credit.")]


def test_a_passing_error_counts_only_when_it_gives_up_and_its_waits_are_given_back(tmp_path):
    journal = Journal(tmp_path)
    session = journal.begin_a_turn()
    journal.add("refused", status=529, body="")
    journal.add("status", status="retry", next=102)
    assert (session.setbacks, session.delays) == ([], [(100, 102)])
    journal.add("error", name="APIError", status=529)
    assert ([it.kind for it in session.setbacks], session.errors) == (["provider-outage"], [])


def test_a_wait_of_hours_is_an_error_with_its_end(tmp_path):
    journal = Journal(tmp_path)
    session = journal.begin_a_turn()
    journal.add("refused", status=429, body="")
    journal.add("status", status="retry", next=9000)
    assert [(it.kind, it.resets_at) for it in session.errors] == [("rate-limit", 9000)]


@pytest.mark.parametrize(
    ("row", "kinds"),
    [
        ({"name": "ContextOverflowError"}, ["request-rejected"]),
        ({"name": "APIError", "status": 400}, ["request-rejected"]),
        ({"name": "ContentFilterError"}, ["refusal"]),
        ({"name": "APIError", "status": 529, "sub": True}, ["sub-agent-error"]),
        ({"name": "MessageAbortedError"}, []),
    ],
)
def test_an_error_that_is_not_the_rigs_is_at_most_a_notice(tmp_path, row, kinds):
    journal = Journal(tmp_path)
    session = journal.begin_a_turn()
    journal.add("refused", status=500, body="")
    journal.add("error", **row)
    assert ([it.kind for it in session.incidents], session.errors + session.setbacks) == (kinds, [])


def test_an_effort_that_the_model_lacks_is_a_notice(tmp_path):
    journal = Journal(tmp_path)
    journal.add("request", prompt="msg_1", model="a/b", effort="max", efforts=["low"])
    assert [it.text for it in journal.session.incidents] == ["a/b has no effort `max`, only low"]


@pytest.mark.parametrize(
    "usage",
    [
        {
            "input_tokens": 40,
            "input_tokens_details": {"cached_tokens": 30},
            "output_tokens": 7,
            "output_tokens_details": {"reasoning_tokens": 2},
        },
        {
            "prompt_tokens": 40,
            "prompt_tokens_details": {"cached_tokens": 30},
            "completion_tokens": 7,
            "completion_tokens_details": {"reasoning_tokens": 2},
        },
        {
            "promptTokenCount": 40,
            "cachedContentTokenCount": 30,
            "candidatesTokenCount": 5,
            "thoughtsTokenCount": 2,
        },
    ],
)
def test_each_apis_usage_is_counted_before_its_step_ends_and_not_again_after(tmp_path, usage):
    journal = Journal(tmp_path)
    journal.add("usage", reply="r", model="local/m", usage=usage)
    wanted = [ModelCall("local/m", 100, input=10, cache_read=30, output=7, reasoning=2, thread="s")]
    assert journal.session.calls() == wanted
    tokens = {"input": 10, "output": 5, "reasoning": 2, "cache": {"read": 30, "write": 0}}
    journal.add("step", id="p", model="local/m", tokens=tokens)
    assert (journal.session.calls(), journal.session.disagreement()) == (wanted, None)
