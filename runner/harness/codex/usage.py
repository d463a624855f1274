"""Codex's two accounts of what it used: telemetry, and the rows of a rollout."""

from __future__ import annotations

import time
from dataclasses import replace

from runner.harness.session import Row, count, row_time
from runner.provider.base import ModelCall, special_tier

_ROLLOUT_NAMES = (
    *("input_tokens", "cached_input_tokens", "cache_write_input_tokens", "output_tokens"),
    "reasoning_output_tokens",
)
_TELEMETRY_NAMES = tuple(
    f"{kind}_token_count" for kind in ("input", "cached", "cache_write", "output", "reasoning")
)
_SILENT_TOOL_CALLS = 3
"""After so many with no usage at all, a turn is not waited for to call it unmetered."""

Counts = tuple[int, ...]


def read_telemetry(record: Row) -> ModelCall | None:
    counts = tuple(count(record, name) for name in _TELEMETRY_NAMES)
    if record.get("event.kind") != "response.completed" or not any(counts):
        return None
    model, thread = str(record["model"]), str(record.get("conversation.id"))
    tier = special_tier(record.get("service_tier"))
    return _with_counts(ModelCall(model, time.time(), tier=tier, thread=thread), counts)


class Rollout:
    """The requests of one thread. A fork's file begins with rows of its parent's."""

    def __init__(self, name: str, parent: Rollout | None) -> None:
        self.id = self._name = name
        self.model = "unknown"
        self.delegated = False
        self.last_row_at = 0.0
        self._tier: str | None = None
        self._parent = parent
        self._itemized: dict[str, ModelCall] = {}
        self._differences: dict[str, ModelCall] = {}
        self._totals: list[Counts] = []
        self._blanks: dict[str, ModelCall] = {}
        self._turn = ""
        self._turn_has_usage = False
        self._tool_calls = 0

    def calls(self) -> dict[str, ModelCall]:
        """By a name that is the same in each file. Older releases write only running totals."""
        return (self._itemized or self._differences) | self._blanks

    def read(self, row: Row) -> None:
        at = row_time(row)
        match row["type"], row["payload"]:
            case "session_meta", {"id": str(thread)} as meta if self.id == self._name:
                self.id, self.delegated = thread, isinstance(meta.get("source"), dict)
            case "turn_context", {"model": str(model)}:
                self.model = model
            case "event_msg", {"thread_settings": dict(settings)}:
                self._tier = special_tier(settings.get("service_tier"))
            case "token_usage_record", {"response_id": str(name), "usage": usage} as record:
                call = self._call(at, _counts(usage))
                own = {"model": record.get("model"), "thread": record.get("thread_id")}
                self._itemized[name] = replace(call, **{k: v for k, v in own.items() if v})
                self._note_usage()
            case "event_msg", {"type": "token_count", "info": dict(info)}:
                self._read_totals(at, info)
            case "event_msg", {"type": "task_started"}:
                self._turn, self._turn_has_usage = f"{self.id} at {at}", False
            case "event_msg", {"type": "task_complete", "last_agent_message": str()}:
                self._note_silence(at)
            case "response_item", {"call_id": _, "output": _}:
                self._tool_calls += 1
                if self._tool_calls >= _SILENT_TOOL_CALLS and not self.calls():
                    self._note_silence(at)

    def _read_totals(self, at: float, info: Row) -> None:
        totals = _counts(info["total_token_usage"])
        inherited = self._parent._totals if self._parent else []
        if self._totals[-1:] == [totals]:
            return
        before = self._totals[-1:] or [each for each in inherited if sum(each) <= sum(totals)]
        self._totals.append(totals)
        self._note_usage()
        if totals in inherited:
            return
        counts = _counts(info["last_token_usage"]) if info.get("last_token_usage") else totals
        if before and sum(before[-1]) < sum(totals):
            counts = tuple(max(0, now - then) for now, then in zip(totals, before[-1], strict=True))
        self._differences[f"{self.id} {len(self._totals)}"] = self._call(at, counts)

    def _note_usage(self) -> None:
        self._turn_has_usage = True
        self._blanks.pop(self._turn, None)

    def _note_silence(self, at: float) -> None:
        if not (self._turn_has_usage or self._parent):
            self._blanks[self._turn] = self._call(at, _counts({}))

    def _call(self, at: float, counts: Counts) -> ModelCall:
        return _with_counts(ModelCall(self.model, at, tier=self._tier, thread=self.id), counts)


def _counts(usage: Row) -> Counts:
    return tuple(count(usage, name) for name in _ROLLOUT_NAMES)


def _with_counts(call: ModelCall, counts: Counts) -> ModelCall:
    """OpenAI counts the cached tokens as a part of the input."""
    given, cached, written, output, reasoning = counts
    fresh = max(0, given - cached - written)
    return replace(
        call,
        input=fresh,
        cache_read=cached,
        cache_write=written,
        output=output,
        reasoning=reasoning,
    )
