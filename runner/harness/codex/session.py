"""Following Codex, by the state that it writes to its terminal and by its rollouts."""

import re
from pathlib import Path

from runner.harness.session import Activity, Row, Session, count, row_time
from runner.provider.base import ModelCall, ProviderError, ProviderErrorKind, kind_for_status

_STATE = re.compile(rb"\x1b\]7501;state=(\w+)([^\x1b\x07]{0,200})(?:\x1b\\|\x07)")
_ERROR_KINDS = {
    "usage_limit_exceeded": ProviderErrorKind.QUOTA,
    "rate_limit_exceeded": ProviderErrorKind.RATE_LIMIT,
    "unauthorized": ProviderErrorKind.LOGIN,
    "model_not_found": ProviderErrorKind.NO_SUCH_MODEL,
    "api_key_spend_limit_exceeded": ProviderErrorKind.BILLING,
    "project_spend_limit_exceeded": ProviderErrorKind.BILLING,
    "organization_spend_limit_exceeded": ProviderErrorKind.BILLING,
}
# Any error that is not known to come of what the team did is the rig's.
_THE_TEAMS_OWN_ERRORS = (
    *("context_window_exceeded", "session_budget_exceeded", "bad_request", "invalid_prompt"),
    *("cyber_policy", "bio_policy", "misalignment_policy_violation"),
)


class CodexSession(Session):
    dialogs = re.compile(
        r"Trust this folder\?|Try new model|Hooks need review|Sign in with ChatGPT"
        r"|Continue anyway\?|Update available!"
    )
    screen_tells_more = True

    def __init__(self, config: Path) -> None:
        super().__init__(config)
        self._unparsed = b""
        self._state = ""
        self._has_worked = False
        self._turns: set[Path] = set()
        self._in_a_tool = False
        self._resets_at: float | None = None
        self._models: dict[Path, str] = {}
        self._running_totals: dict[Path, ModelCall] = {}
        self._itemized: set[Path] = set()

    def transcripts(self) -> list[Path]:
        return sorted(self.config.glob("sessions/*/*/*/rollout-*.jsonl"))

    def launched(self, *, has_prompt: bool, may_ask_approval: bool) -> None:
        super().launched(has_prompt=has_prompt, may_ask_approval=may_ask_approval)
        self._state, self._has_worked = "", False
        self._turns.clear()

    def feed(self, output: bytes) -> None:
        stream, end = self._unparsed + output, 0
        for found in _STATE.finditer(stream):
            self._state, end = found[1].decode(), found.end()
            self._has_worked |= self._state == "working"
            asks_leave = b"kind=permission" in found[2]
            self.blocked_on = "permission prompt" if asks_leave else "input needed"
        self._unparsed = stream[end:][-256:]

    def offline(self, screen: str) -> bool:
        return not self._in_a_tool and bool(re.search(r"waiting for network.*interrupt", screen))

    def calls(self) -> list[ModelCall]:
        """A release that does not record each response has a running total, never to be summed."""
        totals = [call for path, call in self._running_totals.items() if path not in self._itemized]
        return [*self._calls.values(), *totals]

    def _read(self, path: Path, row: Row) -> None:
        payload = row["payload"]
        match row["type"], payload.get("type"):
            case "session_meta", _:
                self.version = payload["cli_version"]
            case "turn_context", _:
                self._models[path] = str(payload["model"])
            case "token_usage_record", _:
                model = str(payload.get("model") or self._models[path])
                self._calls[payload["response_id"]] = _call(model, row, payload["usage"])
                self._itemized.add(path)
            case "response_item", str(kind):
                self._in_a_tool = kind.endswith("_call")
            case "event_msg", _:
                self._read_event(path, row, payload)

    def _read_event(self, path: Path, row: Row, event: Row) -> None:
        match event:
            case {"type": "task_started"}:
                self._turns.add(path)
                self._has_worked = True
            case {"type": "task_complete" | "turn_aborted"}:
                self._turns.discard(path)
                if error := event.get("error"):
                    self._note_error(error)
            case {"type": "item_completed", "item": {"type": "UserMessage", "content": parts}}:
                self.prompts.append("".join(part.get("text", "") for part in parts))
            case {"type": "token_count"}:
                limit = (event.get("rate_limits") or {}).get("primary") or {}
                self._resets_at = limit.get("resets_at") or self._resets_at
                total = event["info"]["total_token_usage"]
                self._running_totals[path] = _call(self._models[path], row, total)

    def _note_error(self, error: Row) -> None:
        info, message = error.get("codex_error_info"), str(error.get("message"))
        if info in _THE_TEAMS_OWN_ERRORS:
            return
        status = (
            next(iter(info.values())).get("http_status_code") if isinstance(info, dict) else None
        )
        kind = _ERROR_KINDS.get(str(info)) or kind_for_status(status) or ProviderErrorKind.OUTAGE
        if kind is ProviderErrorKind.QUOTA and "billing" in message:
            kind = ProviderErrorKind.BILLING
        resets_at = self._resets_at if kind is ProviderErrorKind.QUOTA else None
        self.errors.append(ProviderError(kind, message, resets_at))

    def _observe(self) -> Activity:
        if self._state == "blocked":
            return Activity.BLOCKED if self._has_worked else Activity.STARTING
        if self._state == "working" or self._turns:
            return Activity.BUSY
        # An `idle` can come before the boot turn, and what is typed then stays unsent.
        ready = self._has_worked or (self._state == "idle" and not self._has_boot_prompt)
        return Activity.IDLE if ready else Activity.STARTING


def _call(model: str, row: Row, usage: Row) -> ModelCall:
    cached, written = count(usage, "cached_input_tokens"), count(usage, "cache_write_input_tokens")
    return ModelCall(
        model,
        row_time(row),
        input=max(0, count(usage, "input_tokens") - cached - written),
        cache_read=cached,
        cache_write=written,
        output=count(usage, "output_tokens"),
        reasoning=count(usage, "reasoning_output_tokens"),
    )
