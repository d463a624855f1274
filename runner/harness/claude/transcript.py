"""Claude Code's transcripts, as steps."""

from runner.harness.session import Row, row_time
from runner.harness.transcript import Source, ToolUse, Transcript, TranscriptStep, text_in

_EDIT_TOOLS = ("Edit", "Write", "MultiEdit", "NotebookEdit")


class ClaudeTranscript(Transcript):
    pattern = "projects/*/**/*.jsonl"

    def _read(self, row: Row) -> None:
        if row["type"] not in ("user", "assistant") or row.get("isMeta"):
            return
        self.version = str(row.get("version") or "") or self.version
        message, at, delegated = row["message"], row_time(row), bool(row.get("isSidechain"))
        source = Source.USER if row["type"] == "user" else Source.AGENT
        model = str(message["model"]) if "model" in message else None
        content = message["content"]
        for block in [{"type": "text", "text": content}] if isinstance(content, str) else content:
            match block:
                case {"type": "text", "text": str(text)} if model != "<synthetic>":
                    self._add(TranscriptStep(at, source, text, None, model, delegated))
                case {"type": "tool_use", "id": str(call), "name": str(name), "input": dict(given)}:
                    tool = _use(call, name, given, str(row.get("cwd") or "."))
                    self._add(TranscriptStep(at, Source.AGENT, "", tool, model, delegated))
                case {"type": "tool_result", "tool_use_id": str(call)}:
                    result = text_in(block.get("content"))
                    self._amend(call, result=result, failed=bool(block.get("is_error")))


def _use(call: str, name: str, given: Row, folder: str) -> ToolUse:
    command = given.get("command")
    path = given.get("file_path") or given.get("notebook_path")
    return ToolUse(
        call,
        name,
        given,
        commands=(command,) if isinstance(command, str) else (),
        edits=(path,) if name in _EDIT_TOOLS and isinstance(path, str) else (),
        folder=folder,
    )
