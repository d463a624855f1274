"""Rows in the shapes that the tested versions of the CLIs write, cut down to what is read."""

import json

from hypothesis import given
from hypothesis import strategies as st

from runner.harness.claude.transcript import ClaudeTranscript
from runner.harness.codex.transcript import CodexTranscript

JAVASCRIPT = (
    r'await tools.exec_command({cmd: "echo \"lit\" > a.txt"}); const v = "ta" + "g";'
    r"await tools.exec_command({cmd: `git ${v} v9`});"
    r'await tools.apply_patch("*** Begin Patch\n*** Add File: new.txt\n+hi\n*** End Patch");'
)


def read(kind, folder, rows):
    lines = [json.dumps({"timestamp": "2026-01-01T00:00:00Z"} | row) for row in rows]
    (folder / "t.jsonl").write_text("\n".join([*lines, '{"torn']))
    return kind(folder / "t.jsonl").steps


def test_codex_commands_come_from_its_javascript_and_from_what_really_ran(tmp_path):
    def item(**fields):
        return {"type": "response_item", "payload": {"call_id": "c", **fields}}

    def completed(**fields):
        return {"type": "event_msg", "payload": {"type": "item_completed", "item": fields}}

    rows = [
        item(type="custom_tool_call", name="exec", input=JAVASCRIPT),
        completed(type="CommandExecution", command=["/bin/bash", "-c", 'echo "lit" > a.txt']),
        completed(type="CommandExecution", command=["/bin/bash", "-c", "git tag v9"]),
        completed(type="FileChange", changes={"/w/other.txt": {"type": "add"}}),
        item(type="custom_tool_call_output", output=[{"type": "input_text", "text": "completed"}]),
    ]
    (step,) = read(CodexTranscript, tmp_path, rows)
    assert step.tool.commands == ('echo "lit" > a.txt', "git ${v} v9", "git tag v9")
    assert (step.tool.edits, step.tool.result) == (("new.txt", "/w/other.txt"), "completed")


def test_claude_calls_are_joined_to_their_results(tmp_path):
    def said(kind, **block):
        return {"type": kind, "message": {"content": [block]}}

    rows = [
        said("assistant", type="tool_use", id="1", name="Write", input={"file_path": "c.txt"}),
        said("assistant", type="tool_use", id="2", name="Read", input={"file_path": "d.txt"}),
        said("user", type="tool_result", tool_use_id="1", content="denied", is_error=True),
        said("assistant", type="text", text="I could not."),
    ]
    write, look, report = read(ClaudeTranscript, tmp_path, rows)
    assert (write.tool.edits, write.tool.result, write.tool.failed) == (("c.txt",), "denied", True)
    assert (look.tool.edits, look.tool.result, report.text) == ((), None, "I could not.")


KEYS = st.sampled_from(["type", "content", "call_id", "item", "text", "output", "name", "input"])
WORDS = st.sampled_from(["text", "message", "custom_tool_call", "item_completed", "tool_result"])
JUNK = st.recursive(
    WORDS | st.none(), lambda x: st.lists(x) | st.dictionaries(KEYS, x), max_leaves=6
)


@given(st.sampled_from(["user", "assistant", "response_item", "event_msg"]), JUNK)
def test_a_row_of_an_unknown_shape_does_not_lose_the_next(tmp_path, kind, junk):
    odd = {"type": kind, "message": junk, "payload": junk}
    claude = {"type": "assistant", "message": {"content": "last"}}
    message = {"type": "message", "role": "assistant", "content": [{"text": "last"}]}
    codex = {"type": "response_item", "payload": message}
    assert read(ClaudeTranscript, tmp_path, [odd, claude])[-1].text == "last"
    assert read(CodexTranscript, tmp_path, [odd, codex])[-1].text == "last"
