"""Reading what Gemini CLI records. The rows have the shapes that 0.72.0 wrote, cut short."""

import json
from datetime import UTC, datetime
from types import SimpleNamespace

import anyio
import pytest

from runner.harness.gemini.rows import ENDED, JOURNAL
from runner.harness.session import Activity, FailedRequest
from runner.harness.table import HARNESSES
from runner.run.team.seat import RunningSeat
from runner.terminal.keys import RETURN, pasted

GEMINI, MODEL = HARNESSES["gemini"], "gemini-2.5-pro"
CHAT = "tmp/work/chats/session-2026-12-31T05-44-4a44c869.jsonl"
SET = {"$set": {"lastUpdated": "2026-12-31T05:44:22.176Z"}}
TOKENS = {"input": 400, "output": 42, "cached": 300, "thoughts": 8, "tool": 0, "total": 450}
OVERLOADED = '{"error":{"code":503,"message":"The model is overloaded.","status":"UNAVAILABLE"}}'


def stamp(seconds):
    return datetime.fromtimestamp(seconds, UTC).isoformat()


def row(kind, content, at=1, **more):
    return {"id": f"{kind}-{at}", "timestamp": stamp(at), "type": kind, "content": content, **more}


def reply(at, content="", model=MODEL, **more):
    return row("gemini", content, at, thoughts=[], tokens=TOKENS, model=model, **more)


def said(text, at=1):
    return row("user", [{"text": text}], at)


def write(config, *rows, name=CHAT):
    (config / name).parent.mkdir(parents=True, exist_ok=True)
    with (config / name).open("a") as file:
        file.writelines(json.dumps(it) + "\n" for it in rows)


def title(text):
    return f"\x1b]0;{f'{text} (work)':80}\x07".encode()


def fail(session, at, message=OVERLOADED, status=503, model=MODEL, thread="main"):
    session.failed_requests.append(FailedRequest(model, at, thread, status, message))
    session.poll()


@pytest.fixture
def seat(tmp_path):
    session = GEMINI.new_session(tmp_path)
    session.launched(has_prompt=True, may_ask_approval=False)
    return session


def test_the_title_tells_the_state_once_the_boot_prompt_is_taken_up(seat):
    states = []
    for text in ("◇  Ready", "✦  Working…", "✋  Action Required", "◇  Ready"):
        for byte in title(text):
            seat.feed(bytes([byte]))
        seat.poll()
        states.append((seat.activity, seat.accepts_input()))
    assert states == [(it, it is Activity.IDLE) for it in ("starting", "busy", "blocked")] + [
        (Activity.IDLE, True)
    ]


def test_context_and_a_history_that_is_written_again_are_no_prompts(seat):
    write(seat.config, said("<session_context>\nlinux\n</session_context>"), SET, said("Go."), SET)
    write(seat.config, said("Go.", 5), row("gemini", [{"text": "Done."}], 5), {"$patch": {}}, SET)
    seat.poll()
    assert seat.prompts == ["Go."]


def test_a_request_counts_once_however_often_it_is_written_or_reported(seat):
    write(seat.config, reply(2), SET, reply(2, toolCalls=[]))
    counts = {"input": 400, "cached_content": 300, "output": 42, "thoughts": 8}
    record = {f"{name}_token_count": str(it) for name, it in counts.items()} | {"model": MODEL}
    record |= {"event.name": "gemini_cli.api_response", "event.timestamp": stamp(2)}
    for role in ("main", "utility_compressor"):
        seat.metered.append(seat.read_telemetry(record | {"role": role}))
    seat.poll()
    used = [(it.thread, it.input, it.cache_read, it.output, it.reasoning) for it in seat.calls()]
    assert used == [("main", 100, 300, 50, 8), ("side", 100, 300, 50, 8)]
    assert seat.disagreement() is None


def test_retries_that_pass_give_their_time_back_and_a_switch_of_model_is_told(seat):
    fail(seat, 10)
    fail(seat, 15)
    write(seat.config, reply(25, model="gemini-3.8-flash"))
    seat.poll()
    assert (seat.errors, seat.setbacks, seat.delays) == ([], [], [(10, 15), (15, 25)])
    assert [it.kind for it in seat.incidents] == ["model-fallback"]


def test_retries_that_never_end_are_an_error_that_lasts(seat):
    for at in range(1, 20):
        fail(seat, at)
    assert not seat.errors
    fail(seat, 20)
    assert [(it.kind, it.message) for it in seat.errors] == [
        ("provider-outage", "The model is overloaded.")
    ]


@pytest.mark.parametrize(
    ("status", "message", "kind", "resets_at"),
    [
        (400, '{"error":{"code":400,"message":"API key not valid."}}', "login", None),
        (429, '"quotaId":"GenerateRequestsPerDayPerProjectPerModel"', "quota", None),
        (429, "Quota exceeded for metric: requests, limit: 0. Please retry in 9s", "quota", None),
        (429, '"retryDelay":"3600s"', "quota", 3610),
        (429, "Your project has exceeded its monthly spending cap.", "billing", None),
        (404, "models/x is not found", "model-unavailable", None),
    ],
)
def test_an_error_that_lasts_is_told_at_once_and_once(seat, status, message, kind, resets_at):
    fail(seat, 10, message, status)
    fail(seat, 11, message, status)
    assert [(it.kind, it.resets_at) for it in seat.errors] == [(kind, resets_at)]


def test_a_helper_model_that_is_missing_is_only_a_notice(seat):
    write(seat.config, reply(2))
    fail(seat, 3, "not found", 404, "gemini-3.5-flash-lite", "side")
    assert (seat.errors, [it.kind for it in seat.incidents]) == ([], ["sub-agent-error"])


def test_a_turn_that_an_error_ends_is_resumed_and_the_models_words_are_no_error(seat):
    limit = "[API Error: Please retry in 43s.]\nTo increase your limits, request a quota increase"
    long = '[API Error: {"error":{"code":400,"message":"The input token count is too large."}}]'
    write(seat.config, reply(1, limit), said(limit, 2), SET)
    seat.poll()
    assert not seat.setbacks
    write(seat.config, row("error", limit, 3), row("error", long, 4))
    seat.poll()
    assert ([it.kind for it in seat.setbacks], seat.errors) == (["rate-limit"], [])
    assert [it.kind for it in seat.incidents] == ["request-rejected"]


@pytest.mark.parametrize(("last", "errors"), [((), 1), ((reply(20),), 0)])
def test_a_one_shots_error_counts_if_it_was_the_last_try(tmp_path, last, errors):
    session = GEMINI.new_session(tmp_path)
    fail(session, 10)
    assert not session.errors
    write(tmp_path, *last)
    write(tmp_path, ENDED, name=JOURNAL)
    session.poll()
    assert len(session.errors) == errors


def test_a_transcript_has_each_command_and_edit_once_with_its_result(tmp_path):
    def ended(call, status, **response):
        return call | {"status": status, "result": [{"functionResponse": {"response": response}}]}

    run = {"id": "a", "name": "run_shell_command", "args": {"command": "make", "dir_path": "src"}}
    edit = {"id": "b", "name": "replace", "args": {"file_path": "a.py"}}
    calls = [ended(run, "success", output="Output: no\nExit Code: 2"), ended(edit, "success")]
    write(tmp_path, said("Go."), SET, reply(2, "Building."), SET)
    write(tmp_path, *(reply(2, "Building.", toolCalls=it) for it in ([run, edit], calls)))
    steps = GEMINI.transcript(tmp_path / CHAT).steps
    assert [it.text for it in steps] == ["Go.", "Building.", "", ""]
    assert [
        (it.tool.commands, it.tool.edits, it.tool.folder, it.tool.failed) for it in steps[2:]
    ] == [
        (("make",), (), "src", True),
        ((), ("a.py",), ".", False),
    ]
    assert steps[2].tool.result == "Output: no\nExit Code: 2"


def test_a_return_that_the_cli_swallows_is_pressed_again_and_the_notice_is_not(seat, monkeypatch):
    monkeypatch.setattr("runner.run.team.seat._LOST_AFTER", 0.01)
    typed = []

    async def type_(_, keys):
        typed.append(keys)
        if typed.count(RETURN) == 2:
            write(seat.config, said("[DING] mail"), SET)
            seat.poll()

    spec, link = SimpleNamespace(id="dev", terminal="dev", ding=False), SimpleNamespace(type=type_)
    running = RunningSeat(spec, None, None, link, *[None] * 5, live=False)
    running.session = seat
    seat.feed(title("✦  Working…") + title("◇  Ready"))
    assert anyio.run(running.type_into_cli, seat, "[DING] mail")
    assert typed == [pasted("[DING] mail"), RETURN, RETURN]
