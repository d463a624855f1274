"""Merging a CLI's two records of its requests, and pricing them."""

from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from runner.evidence.usage import Spender, add_up
from runner.harness.claude.session import ClaudeSession
from runner.harness.codex.session import CodexSession
from runner.harness.metering import merge_records
from runner.harness.table import HARNESSES, launch_usd, with_served_names
from runner.provider.base import SIDE, ModelCall, TokenCount
from runner.provider.prices import FREE, Price, Prices
from tests.harness.test_sessions import CODEX_FILE, append, event, reply, total

NOW = 1_798_000_000
FATES = ("both", "late output", "late input", "side", "export lost")


@given(st.lists(st.tuples(st.integers(1, 4), st.integers(2, 99), st.sampled_from(FATES))))
def test_each_request_counts_once_whichever_record_lacks_it(requests):
    served, metered, recorded = [], [], []
    for index, (size, output, fate) in enumerate(requests):
        # Requests of one size are answered alike, since nothing could tell them apart.
        call = ModelCall("m", NOW + 10 * index, input=size, output=size * 100)
        call = replace(call, thread=SIDE, output=output) if fate == "side" else call
        call = replace(call, input=10 + index) if fate in ("late input", "export lost") else call
        served.append(call)
        metered += [] if fate == "export lost" else [call]
        rows = {"late output": replace(call, output=1), "late input": replace(call, input=0)}
        recorded += [] if fate == "side" else [rows.get(fate, call)]
    merged = merge_records(metered, recorded)
    assert len(merged.calls) == len(served)
    assert sum(call.output for call in merged.calls) >= sum(call.output for call in metered)
    if not {"late input", "export lost"} <= {fate for *_, fate in requests}:
        assert sorted(merged.calls, key=lambda call: call.at) == served
        assert merged.disputed == len(served) - len(metered)


def test_a_forked_claude_session_does_not_repeat_its_parents_totals(tmp_path):
    def totals(output):
        usage = {"claude-sonnet-5": {"outputTokens": output}}
        return {"type": "cost-state", "startTime": 5, "totalCostUSD": output, "modelUsage": usage}

    session = ClaudeSession(tmp_path)
    append(session, "projects/p/parent.jsonl", reply("a", 1), totals(70))
    append(session, "projects/p/fork.jsonl", reply("a", 1), reply("b", 1), totals(100))
    assert total(session).output_tokens == 100


def running(tokens):
    return event(type="token_count", info={"total_token_usage": {"input_tokens": tokens}})


def on_model(name):
    return {"type": "turn_context", "payload": {"model": name}}


def test_running_totals_are_priced_request_by_request_and_follow_the_model(tmp_path):
    session = CodexSession(tmp_path)
    four = [running(100_000 * number) for number in range(1, 5)]
    append(
        session, CODEX_FILE, on_model("gpt-6-sol"), *four, on_model("gpt-6-luna"), running(500_000)
    )
    assert total(session).api_equivalent_usd == pytest.approx(4 * 0.2 + 0.01)


@pytest.mark.parametrize("replayed", [[], [running(400), running(1000)]])
def test_a_codex_fork_leaves_out_the_total_that_it_inherits(tmp_path, replayed):
    def meta(**fields):
        return {"type": "session_meta", "payload": fields}

    session = CodexSession(tmp_path)
    append(session, CODEX_FILE, meta(id="p"), running(400), running(1000))
    fork = CODEX_FILE.replace("-1", "-2")
    append(session, fork, meta(id="f", forked_from_id="p"), *replayed, running(1100))
    assert total(session).input_tokens == 1100


def test_a_codex_turn_that_ends_without_any_usage_is_a_blank_call(tmp_path):
    session = CodexSession(tmp_path)
    ended = event(type="task_complete", last_agent_message="Done.")
    append(session, CODEX_FILE, event(type="task_started"), ended)
    assert [call.is_blank for call in session.calls()] == [True]


def test_a_turn_that_neither_record_shows_is_not_taken_for_free(tmp_path):
    session = ClaudeSession(tmp_path)
    append(session, "prompts.jsonl", {"prompt": "Go."})
    (tmp_path / "sessions").mkdir()
    for status in ("busy", "idle"):
        (tmp_path / "sessions/1.json").write_text(f'{{"status": "{status}"}}')
        session.poll()
    session.has_ended = True
    assert session.worked_unmetered()
    session.metered.append(ModelCall("m", NOW, input=1))
    assert not session.worked_unmetered()


def charged(harness, overrides=None, planned=(), **call):
    spender = Spender(
        "dev", harness, None, [ModelCall(at=NOW, **call)], HARNESSES[harness].provider
    )
    usage = add_up([spender], Prices(overrides or {}), planned)
    return usage.api_equivalent_usd, usage.estimated_usd


def test_a_model_without_a_price_costs_the_clis_figure_or_else_the_dearest_rate():
    assert charged("claude", model="claude-new", output=9, cli_usd=0.5) == (0.5, 0.5)
    usd, estimated = charged("codex", model="gpt-new", output=10_000)
    assert usd == estimated >= charged("codex", model="gpt-5.5-pro", output=10_000)[0] > 0
    assert charged("codex", planned=["gpt-new"], model="gpt-new", output=9) == (None, 0)


def test_a_free_model_is_free_whatever_the_cli_says_and_even_unmetered():
    assert charged("claude", {"qwen*": FREE}, model="qwen3", output=9, cli_usd=0.5) == (0, 0)
    assert charged("claude", {"qwen*": FREE}, model="qwen3") == (0, 0)
    assert charged("claude", model="claude-sonnet-5") == (None, 0)


@pytest.mark.parametrize(
    ("line", "usd"),
    [
        ("claude --model claude-opus-5", 5),
        ("claude --model claude-opus-5[1m]", 5),
        ('claude --model claude-opus-5 --settings {"fastMode":true}', 10),
        ("claude --model haiku", 0.1),
        ("codex -m gpt-6-sol", 4),
        ("codex -m gpt-6-sol -c service_tier=default", 2),
        ("codex -m gpt-6-sol --disable fast_mode", 2),
        ("codex -m gpt-6-sol -c service_tier=flex", 1),
        ("codex -m own -c service_tier=fast", 14),
    ],
)
def test_a_launch_is_priced_as_it_asks(line, usd):
    name, *args = line.split()
    launch, prices = HARNESSES[name].read_launch(args), Prices({"own": Price(7, 0, 0, 0)})
    assert launch_usd(launch, TokenCount(input=10**6), prices) == pytest.approx(usd)


@pytest.mark.parametrize(
    ("line", "read"),
    [
        ("claude --resume --model m", ("m", None, False)),
        ("claude -r ID --model m go", ("m", "go", False)),
        ("claude -pc go --model=m", ("m", "go", True)),
        ("claude --autocompact 200k -w name go", (None, "go", False)),
        ("codex -mX -ck=v go", ("X", "go", False)),
        ("codex -cmodel=X", ("X", None, False)),
        ("codex resume ID", (None, None, False)),
        ("codex resume --last go", (None, "go", False)),
        ("codex fork ID go", (None, "go", False)),
        ("codex exec resume ID", (None, None, True)),
    ],
)
def test_launch_lines_are_read_as_the_clis_read_them(line, read):
    name, *args = line.split()
    launch = HARNESSES[name].read_launch(args)
    assert (launch.model, launch.prompt, launch.one_shot) == read


def test_claude_codes_wait_before_a_retry_is_measured_and_not_guessed(tmp_path):
    session = ClaudeSession(tmp_path)
    failed = "2026-07-28T12:00:00.000Z [ERROR] API error (attempt 1/11): 429 slow down\n"
    again = "2026-07-28T12:00:30.000Z [DEBUG] [API REQUEST] /v1/messages source=repl_main_thread\n"
    append(session, "debug.log", failed, again)
    assert [end - start for start, end in session.delays] == [30]


def test_an_mcp_server_that_is_still_starting_to_listen_is_not_yet_dead(tmp_path):
    session = ClaudeSession(tmp_path)
    refused = '0 [ERROR] MCP server "%s" Connection failed (ECONNREFUSED): nobody listens\n'
    append(session, "debug.log", refused % "late", refused % "never")
    assert not session.incidents
    append(session, "debug.log", '0 [DEBUG] MCP server "late": Successfully connected (http)\n')
    session.has_ended = True
    session.poll()
    assert [each.text.split('"')[1] for each in session.incidents] == ["never"]


def test_a_price_for_a_name_with_a_suffix_holds_for_the_model_that_is_served():
    own, launch = Price(7, 0, 0, 0), HARNESSES["claude"].read_launch(["--model", "firm[1m]"])
    assert with_served_names({"firm[1m]": own}, [launch])["firm"] == own
