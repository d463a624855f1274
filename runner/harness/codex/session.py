"""Following Codex, by the state that it writes to its terminal and by its rollouts."""

import re
from pathlib import Path

from runner.harness.codex.usage import Rollout, read_telemetry
from runner.harness.session import (
    DEAD_MCP_SERVER,
    RULED_INPUT_BOX,
    Activity,
    Row,
    Session,
    plan_window,
    row_time,
)
from runner.provider.base import (
    ModelCall,
    ProviderError,
    ProviderErrorKind,
    kind_for_message,
    kind_for_status,
)
from runner.util.text import decode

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
_THE_TEAMS_OWN_ERRORS = ("context_window_exceeded", "session_budget_exceeded", "bad_request")
_REFUSALS = ("invalid_prompt", "cyber_policy", "bio_policy", "misalignment_policy_violation")
_DEAD_MCP = re.compile(rb"required MCP servers? failed to initialize: ([^\x1b\r\n]+)[\x1b\r\n]")


class CodexSession(Session):
    dialogs = re.compile(
        r"Trust this folder\?|Try new model|Hooks need review|Sign in with ChatGPT"
        r"|Continue anyway\?|Update available!"
    )
    input_box = RULED_INPUT_BOX
    screen_tells_more = True
    read_telemetry = staticmethod(read_telemetry)

    def __init__(self, config: Path) -> None:
        super().__init__(config)
        self._unparsed = b""
        self._state = ""
        self._has_worked = False
        self._turns: set[Path] = set()
        self._in_a_tool = False
        self._rollouts: dict[Path, Rollout] = {}

    def transcripts(self) -> list[Path]:
        return sorted(self.config.glob("sessions/*/*/*/rollout-*.jsonl"))

    def launched(self, *, has_prompt: bool, may_ask_approval: bool) -> None:
        super().launched(has_prompt=has_prompt, may_ask_approval=may_ask_approval)
        self._state, self._has_worked = "", False
        self._turns.clear()

    def feed(self, output: bytes) -> None:
        stream, end = self._unparsed + output, 0
        if not self._has_worked and (dead := _DEAD_MCP.search(stream)):
            self.note(DEAD_MCP_SERVER, f"MCP server {decode(dead[1])}")
        for found in _STATE.finditer(stream):
            self._state, end = found[1].decode(), found.end()
            self._has_worked |= self._state == "working"
            asks_leave = b"kind=permission" in found[2]
            self.blocked_on = "permission prompt" if asks_leave else "input needed"
        self._unparsed = stream[end:][-256:]

    def offline(self, screen: str) -> bool:
        return not self._in_a_tool and bool(re.search(r"waiting for network.*interrupt", screen))

    def recorded(self) -> list[ModelCall]:
        calls = {name: call for it in self._rollouts.values() for name, call in it.calls().items()}
        return list(calls.values())

    @property
    def replies(self) -> int:
        return sum(len(it.calls()) for it in self._rollouts.values() if not it.delegated)

    def worked_unmetered(self) -> bool:
        return super().worked_unmetered() and not self.recorded()

    def _read(self, path: Path, row: Row) -> None:
        payload = row["payload"]
        if path not in self._rollouts:
            known = self._rollouts.values()
            parent = next((it for it in known if it.id == payload.get("forked_from_id")), None)
            self._rollouts[path] = Rollout(path.name, parent)
        rollout = self._rollouts[path]
        at, previous = row_time(row), rollout.last_row_at
        rollout.last_row_at = at
        match row["type"], payload:
            case "session_meta", {"cli_version": str(version)}:
                self.version = version
            case "response_item", {"type": str(kind)}:
                self._in_a_tool = kind.endswith("_call")
            case "event_msg", {"type": "task_started"}:
                self._turns.add(path)
                self._has_worked = True
            case "event_msg", {"type": "task_complete" | "turn_aborted"}:
                self._turns.discard(path)
                if error := payload.get("error"):
                    self._note_error(error, rollout, (previous or at, at))
            case "event_msg", {"item": {"type": "UserMessage", "content": parts}}:
                self.prompts.append("".join(part.get("text", "") for part in parts))
            case "event_msg", {
                "type": "model_reroute",
                "from_model": str(old),
                "to_model": str(new),
            }:
                self.note("model-fallback", f"the provider fell back from {old} to {new}")
            case "event_msg", {"type": "token_count", "rate_limits": dict(limits)}:
                # Either of the two can be the weekly one.
                for it in filter(None, (limits.get("primary"), limits.get("secondary"))):
                    minutes = it.get("window_minutes") or 0
                    window = plan_window(minutes, it["used_percent"], it.get("resets_at"))
                    self.plan_windows[window.minutes] = window
        rollout.read(row)

    def _note_error(self, error: Row, rollout: Rollout, waited: tuple[float, float]) -> None:
        info, message = error.get("codex_error_info"), str(error.get("message"))
        if info in _REFUSALS:
            self.note("refusal", f"{rollout.model} refused a request ({info}): {message}")
        elif info in _THE_TEAMS_OWN_ERRORS and not kind_for_message(message):
            self.note("request-rejected", f"an error of its own making ended a turn: {message}")
        else:
            kind = _kind_of(info, message)
            resets_at = self._reset_time() if kind is ProviderErrorKind.QUOTA else None
            self._fail(ProviderError(kind, message, resets_at), delegated=rollout.delegated)
            self.delays += [] if rollout.delegated else [waited]

    def _reset_time(self) -> float | None:
        """That of the fullest window, or of the one that stays full longer."""
        windows = [
            (min(it.used_percent, 100), it.resets_at or 0) for it in self.plan_windows.values()
        ]
        return max(windows, default=(0, 0))[1] or None

    def _observe(self) -> Activity:
        if self._state == "blocked":
            return Activity.BLOCKED if self._has_worked else Activity.STARTING
        if self._state == "working" or self._turns:
            return Activity.BUSY
        # An `idle` can come before the boot turn, and what is typed then stays unsent.
        ready = self._has_worked or (self._state == "idle" and not self._has_boot_prompt)
        return Activity.IDLE if ready else Activity.STARTING


def _kind_of(info: object, message: str) -> ProviderErrorKind:
    status = next(iter(info.values())).get("http_status_code") if isinstance(info, dict) else None
    kind = _ERROR_KINDS.get(str(info)) or kind_for_status(status)
    if kind is ProviderErrorKind.QUOTA and "billing" in message:
        return ProviderErrorKind.BILLING
    return kind_for_message(message) or kind or ProviderErrorKind.OUTAGE
