"""Gemini CLI's transcripts, as steps. A message is written again each time that it changes."""

import re
from pathlib import Path

from runner.harness.gemini.rows import CHATS, Prompts
from runner.harness.session import Row, row_time
from runner.harness.transcript import Source, ToolUse, Transcript, TranscriptStep, text_in

_EDIT_TOOLS = ("write_file", "replace")
_BAD_EXIT = re.compile(r"(?m)^Exit Code: [1-9]")


class GeminiTranscript(Transcript):
    pattern = CHATS

    def __init__(self, path: Path) -> None:
        self._delegated = path.parent.name != "chats"
        self._prompts = Prompts()
        self._said: set[str] = set()
        super().__init__(path)

    def _read(self, row: Row) -> None:
        if prompt := self._prompts.confirmed_by(row):
            at, delegated = row_time(prompt[0]), self._delegated
            self._add(TranscriptStep(at, Source.USER, prompt[1], delegated=delegated))
        match row:
            case {"cli_version": str(version)}:
                self.version = version
            case {"type": "gemini", "id": str(name), "model": str()}:
                if name not in self._said and (text := text_in(row.get("content"))):
                    self._said.add(name)
                    self._step(row, text)
                for call in row.get("toolCalls", ()):
                    self._read_call(row, call)

    def _read_call(self, row: Row, call: Row) -> None:
        if call["id"] not in self._calls:
            self._step(row, "", _use(call["id"], call["name"], call["args"]))
        if parts := call.get("result"):
            replies = [
                it["functionResponse"]["response"] for it in parts if "functionResponse" in it
            ]
            result = "\n".join(str(it.get("output") or it.get("error") or "") for it in replies)
            exited_badly = bool(self._tool(call["id"]).commands and _BAD_EXIT.search(result))
            self._amend(
                call["id"], result=result, failed=exited_badly or call["status"] != "success"
            )

    def _step(self, row: Row, text: str, tool: ToolUse | None = None) -> None:
        at = row_time(row)
        self._add(TranscriptStep(at, Source.AGENT, text, tool, row["model"], self._delegated))


def _use(call: str, name: str, given: Row) -> ToolUse:
    if name == "run_shell_command" and "command" in given:
        folder = str(given.get("dir_path") or ".")
        return ToolUse(call, name, given, (str(given["command"]),), folder=folder)
    edits = (str(given["file_path"]),) if name in _EDIT_TOOLS and "file_path" in given else ()
    return ToolUse(call, name, given, edits=edits)
