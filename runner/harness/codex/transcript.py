"""Codex's rollouts, as steps.

A model calls one JavaScript tool, which wraps the others. Its commands are read from that source,
which is there even if the seat was stopped midway, and from the record of each one that finished,
which is there even if the source built it at run time.
"""

import json
import re
import shlex
from pathlib import Path

from runner.harness.session import Row, row_time
from runner.harness.transcript import Source, ToolUse, Transcript, TranscriptStep, text_in

_LITERAL = r"""["']?\s*:\s*(?:"((?:[^"\\]|\\.)*+)"|'((?:[^'\\]|\\.)*+)'|`((?:[^`\\]|\\.)*+)`)"""
_PATCHED = re.compile(r"\*\*\* (?:(?:Add|Update|Delete) File|Move to): ([^\n\\\"'`]+)")
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r"}


class CodexTranscript(Transcript):
    pattern = "sessions/*/*/*/rollout-*.jsonl"

    def __init__(self, path: Path) -> None:
        self._model: str | None = None
        self._delegated = False
        self._latest = ""
        self._announced: set[str] = set()
        super().__init__(path)

    def _read(self, row: Row) -> None:
        match row["type"], row["payload"]:
            case "session_meta", {"cli_version": str(version)} as meta:
                self.version, self._delegated = version, isinstance(meta.get("source"), dict)
            case "turn_context", {"model": str(model)}:
                self._model = model
            case "response_item", {"type": "message", "role": "assistant", "content": content}:
                self._step(row, text_in(content))
            case "response_item", {"type": "function_call", "name": str(name)} as call:
                self._step(row, "", _use(str(call["call_id"]), name, json.loads(call["arguments"])))
            case "response_item", {"type": "custom_tool_call", "name": str(name)} as call:
                self._step(row, "", _use(str(call["call_id"]), name, {"input": call["input"]}))
            case "response_item", {"call_id": str(call), "output": output}:
                self._amend(call, result=text_in(output))
            case "event_msg", {"type": "item_completed", "item": dict(item)}:
                self._read_item(row, item)

    def _read_item(self, row: Row, item: Row) -> None:
        match item:
            case {"type": "UserMessage", "content": content}:
                text, delegated = text_in(content), self._delegated
                self._add(TranscriptStep(row_time(row), Source.USER, text, delegated=delegated))
            case {"type": "CommandExecution", "command": list(words)}:
                if (script := _script(words)) not in self._announced:
                    self._amend(self._latest, commands=(*self._tool(self._latest).commands, script))
            case {"type": "FileChange", "changes": dict(changes)}:
                edits = dict.fromkeys((*self._tool(self._latest).edits, *changes))
                self._amend(self._latest, edits=tuple(edits))

    def _step(self, row: Row, text: str, tool: ToolUse | None = None) -> None:
        at = row_time(row)
        self._add(TranscriptStep(at, Source.AGENT, text, tool, self._model, self._delegated))
        if tool:
            self._latest = tool.id
            self._announced = {*tool.commands} or self._announced


def _use(call: str, name: str, given: Row) -> ToolUse:
    source = str(given.get("input", ""))
    commands = _literals("cmd", source) if name == "exec" else []
    folders = {*_literals("workdir", source)} or {str(given.get("workdir") or ".")}
    if command := given.get("cmd") or given.get("command"):
        commands.append(_script(command) if isinstance(command, list) else str(command))
    patches = (each for each in (source, *commands) if "*** Begin Patch" in each)
    edits = dict.fromkeys(path.strip() for patch in patches for path in _PATCHED.findall(patch))
    folder = folders.pop() if len(folders) == 1 else None
    return ToolUse(call, name, given, tuple(commands), tuple(edits), folder)


def _literals(key: str, javascript: str) -> list[str]:
    found = re.findall(rf"\b{key}{_LITERAL}", javascript, re.DOTALL)
    return [_unescaped("".join(spellings)) for spellings in found]


def _script(words: list[str]) -> str:
    return str(words[2]) if len(words) == 3 and words[1] in ("-c", "-lc") else shlex.join(words)


def _unescaped(literal: str) -> str:
    return re.sub(r"\\(.)", lambda found: _ESCAPES.get(found[1], found[1]), literal, flags=re.S)
