"""Reading launches, usage and errors."""

import json

import pytest

from runner.cell.launches import launches_in_shell
from runner.evidence.usage import Spender, add_up
from runner.harness.claude.session import ClaudeSession
from runner.harness.codex.session import CodexSession
from runner.harness.session import Activity
from runner.harness.table import HARNESSES
from runner.provider.base import ModelCall, ProviderErrorKind
from runner.provider.prices import Prices
from tests.support import CODEX

CLAUDE_FILE = "projects/-work/s1.jsonl"
CODEX_FILE = "sessions/2026/07/28/rollout-1.jsonl"


def append(session, name, *rows):
    path = session.config / name
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a") as file:
        file.writelines(row if isinstance(row, str) else json.dumps(row) + "\n" for row in rows)
    session.poll()
    return path


def total(session):
    return add_up([Spender("dev", "x", None, session.calls())], Prices({}))


def reply(name, output, model="claude-sonnet-5"):
    usage = {"input_tokens": 10, "output_tokens": output, "cache_read_input_tokens": 100}
    return {"type": "assistant", "message": {"id": name, "model": model, "usage": usage}}


def event(**payload):
    return {"type": "event_msg", "payload": payload}


def test_three_claude_rows_of_one_message_count_once(tmp_path):
    session = ClaudeSession(tmp_path)
    append(session, CLAUDE_FILE, reply("m", 5), reply("m", 90), "junk\n", reply("m", 90))
    append(session, CLAUDE_FILE, reply("e", 7, "<synthetic>"), {"type": "assistant"})
    assert (total(session).calls, total(session).output_tokens) == (1, 90)


def test_sub_agents_side_requests_and_deleted_transcripts_all_count(tmp_path):
    session = ClaudeSession(tmp_path)
    line = json.dumps(reply("a", 1)) + "\n"
    append(session, CLAUDE_FILE, line[:20])
    append(session, CLAUDE_FILE, line[20:])
    append(session, "projects/-work/s1/subagents/agent-1.jsonl", reply("b", 20)).unlink()
    totals = {"inputTokens": 25, "outputTokens": 321, "cacheReadInputTokens": 200}
    state = {"type": "cost-state", "modelUsage": {"claude-sonnet-5": totals}}
    append(session, CLAUDE_FILE, state, state)
    append(session, "projects/-work/respawned.jsonl", reply("c", 4000))
    used = total(session)
    assert (used.input_tokens, used.cache_read_input_tokens, used.output_tokens) == (35, 300, 4321)


def test_codex_running_totals_are_not_summed_and_cached_input_counts_once(tmp_path):
    session = CodexSession(tmp_path)
    used = {"input_tokens": 1000, "cached_input_tokens": 400, "output_tokens": 50}
    running = event(type="token_count", info={"total_token_usage": used})
    context = {"type": "turn_context", "payload": {"model": "gpt-5.6-sol"}}
    append(session, CODEX_FILE, context, running, running)
    assert (total(session).input_tokens, total(session).cache_read_input_tokens) == (600, 400)
    records = [{"response_id": name, "usage": used} for name in ("r1", "r2", "r2")]
    append(session, CODEX_FILE, *({"type": "token_usage_record", "payload": r} for r in records))
    assert (total(session).calls, total(session).output_tokens) == (2, 100)


def test_a_price_follows_the_date_and_an_unknown_model_is_unpriced_and_not_free():
    def usage(*calls):
        return add_up([Spender("dev", "codex", None, calls)], Prices({}))

    july, september = 1785240000, 1789000000
    tokens = {"input": 100_000, "cache_read": 100_000, "output": 10_000}
    assert usage(ModelCall("gpt-5.6-sol", july, **tokens)).api_equivalent_usd == pytest.approx(0.85)
    assert usage(ModelCall("gpt-5.6-sol", september, **tokens)).api_equivalent_usd == pytest.approx(
        0.64
    )
    mixed = usage(ModelCall("gpt-5.6-sol", july, **tokens), ModelCall("homegrown", july, input=1))
    assert (mixed.api_equivalent_usd, mixed.unpriced_models) == (None, ("homegrown",))


@pytest.mark.parametrize(
    ("info", "trouble"),
    [
        ("context_window_exceeded", None),
        ("other", ProviderErrorKind.OUTAGE),
        ("never_seen_before", ProviderErrorKind.OUTAGE),
        ("project_spend_limit_exceeded", ProviderErrorKind.BILLING),
        ({"http_connection_failed": {"http_status_code": 404}}, ProviderErrorKind.NO_SUCH_MODEL),
    ],
)
def test_a_codex_error_is_the_rigs_unless_it_is_known_to_be_the_teams(tmp_path, info, trouble):
    session = CodexSession(tmp_path)
    failed = event(type="task_complete", error={"message": "m", "codex_error_info": info})
    append(session, CODEX_FILE, failed)
    assert [error.kind for error in session.errors] == ([trouble] if trouble else [])


@pytest.mark.parametrize(
    ("message", "trouble"),
    [
        ("400 Budget has been exceeded! Current cost: 2", ProviderErrorKind.BILLING),
        ("Invalid model name passed in model=m", ProviderErrorKind.NO_SUCH_MODEL),
    ],
)
def test_a_gateways_refusal_is_known_by_its_words(tmp_path, message, trouble):
    claude, codex = ClaudeSession(tmp_path), CodexSession(tmp_path)
    row = {"type": "assistant", "isApiErrorMessage": True, "apiErrorStatus": 400}
    append(claude, CLAUDE_FILE, row | {"message": {"content": [{"text": message}]}})
    error = {"message": message, "codex_error_info": "other"}
    append(codex, CODEX_FILE, event(type="task_complete", error=error))
    assert [error.kind for error in (*claude.errors, *codex.errors)] == [trouble] * 2


def test_codex_takes_no_input_before_its_first_turn_or_at_a_dialog(tmp_path):
    session = CodexSession(tmp_path)
    session.launched(has_prompt=True, may_ask_approval=False)
    seen = []
    for state in ("idle", "blocked:kind=permission", "working", "blocked:kind=permission", "done"):
        for byte in f"\x1b]7501;state={state}:app=codex\x1b\\".encode():
            session.feed(bytes([byte]))
        session.poll()
        seen.append((session.activity, session.accepts_input()))
    assert seen == [
        (Activity.STARTING, False),
        (Activity.STARTING, False),
        (Activity.BUSY, True),
        (Activity.BLOCKED, False),
        (Activity.IDLE, True),
    ]


def test_claude_is_not_ready_on_a_dead_lifes_status_or_before_its_boot_prompt(tmp_path):
    session = ClaudeSession(tmp_path)
    append(session, "sessions/7.json", {"status": "busy"})
    session.launched(has_prompt=True, may_ask_approval=False)
    seen = []
    for status in (None, "idle", "shell", "waiting", "idle"):
        (tmp_path / "sessions/8.json").write_text(json.dumps({"status": status, "updatedAt": 2}))
        session.poll()
        seen.append(session.activity)
    assert seen == ["starting", "starting", "busy", "blocked", "idle"]


def test_launches_are_found_by_parsing_the_shell():
    script = f"""# claude -p in a comment
    command -v claude && claude --version && echo "claude -p quoted"
    x=$(timeout 5 env A=b claude --tools a b --model=m -p "hi there")
    bash -c 'codex exec -m "g" -c model_reasoning_effort=low -'
    {CODEX}
    """
    found = [
        (line, e.model, e.effort, e.prompt, e.one_shot)
        for line, e, _ in launches_in_shell(script, HARNESSES)
    ]
    assert found == [
        (3, "m", None, "hi there", True),
        (4, "g", "low", None, True),
        (5, "gpt-5.6-sol", "medium", "Stand by.", False),
    ]


@pytest.mark.parametrize(
    ("screen", "found"),
    [
        ("• You have 3 usage limit resets available. Run /usage to use one.", True),
        ("You have 1 usage limit reset available. Run /usage to use one.", True),
        ("The docs say You have 3 usage limit resets available.", False),
    ],
)
def test_the_reset_banner_is_told_from_talk_about_it(screen, found):
    assert bool(HARNESSES["codex"].reset_banner(f"above\n{screen}\nbelow")) == found
