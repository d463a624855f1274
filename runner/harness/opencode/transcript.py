"""The journal that our plugin writes, as steps."""

import re

from runner.harness.opencode.session import JOURNAL
from runner.harness.opencode.usage import served_as
from runner.harness.session import Row
from runner.harness.transcript import Source, ToolUse, Transcript, TranscriptStep

_PATCHED = re.compile(r"(?m)^\*\*\* (?:(?:Add|Update|Delete) File|Move to): *(.*\S)")


class OpenCodeTranscript(Transcript):
    pattern = JOURNAL

    def _read(self, row: Row) -> None:
        match row:
            case {"type": "session", "version": str(version)}:
                self.version = version
            case {"type": "prompt", "text": str(text)}:
                self._add(TranscriptStep(float(row["at"]), Source.USER, text, delegated=row["sub"]))
            case {"type": "text", "text": str(text)} if text:
                self._step(row, text)
            case {"type": "tool", "call": str(call)}:
                self._step(row, "", _use(call, row["tool"], row["input"]))
            case {"type": "result", "call": str(call)}:
                if call not in self._calls:  # It was refused before it could begin.
                    self._step(row, "", ToolUse(call, row["tool"], row["input"]))
                failed = "error" in row or row.get("exit", 0) != 0
                self._amend(call, result=row.get("error") or row.get("output"), failed=failed)

    def _step(self, row: Row, text: str, tool: ToolUse | None = None) -> None:
        model = served_as(row["model"])[0] if row.get("model") else None
        self._add(TranscriptStep(float(row["at"]), Source.AGENT, text, tool, model, row["sub"]))


def _use(call: str, name: str, given: Row) -> ToolUse:
    match name, given:
        case "bash", {"command": str(command)}:
            return ToolUse(call, name, given, (command,), folder=str(given.get("workdir") or "."))
        case "edit" | "write", {"filePath": str(path)}:
            return ToolUse(call, name, given, edits=(path,))
        case "apply_patch", {"patchText": str(patch)}:
            return ToolUse(call, name, given, edits=tuple(dict.fromkeys(_PATCHED.findall(patch))))
    return ToolUse(call, name, given)
