"""Following Claude Code, by its status file, its transcripts and one hook."""

import re
import time
from collections import defaultdict
from pathlib import Path

from runner.harness.session import Activity, Row, Session, count, row_in, row_time
from runner.provider.base import ModelCall, ProviderError, ProviderErrorKind, kind_for_status
from runner.util.files import read_or_empty

PROMPT_JOURNAL = "prompts.jsonl"

_STATUSES = {
    "idle": Activity.IDLE,
    "busy": Activity.BUSY,
    "shell": Activity.BUSY,
    "waiting": Activity.BLOCKED,
}
_ERROR_KINDS = {
    "rate_limit": ProviderErrorKind.RATE_LIMIT,
    "server_error": ProviderErrorKind.OUTAGE,
    "overloaded": ProviderErrorKind.OUTAGE,
    "authentication_failed": ProviderErrorKind.LOGIN,
    "oauth_org_not_allowed": ProviderErrorKind.LOGIN,
    "billing_error": ProviderErrorKind.BILLING,
    "model_not_found": ProviderErrorKind.NO_SUCH_MODEL,
}
# Any error that is not known to come of what the team did is the rig's.
_THE_TEAMS_OWN_ERRORS = ("invalid_request", "max_output_tokens")
_IDLE_WITHOUT_A_PROMPT = 1.0
_IDLE_THOUGH_PROMPTED = 15.0


class ClaudeSession(Session):
    dialogs = re.compile(
        r"Trust this folder\?|Detected a custom API key|running in Bypass Permissions mode"
        r"|Allow external CLAUDE\.md|Unable to connect to Anthropic|[Ee]nter to confirm"
    )

    def __init__(self, config: Path) -> None:
        super().__init__(config)
        self._stale: dict[Path, Row] = {}
        self._status = ""
        self._prompts_at_launch = 0
        self._first_idle: float | None = None
        self._ids_by_session: defaultdict[str, set[str]] = defaultdict(set)
        self._totals: dict[str, tuple[float, Row]] = {}

    def transcripts(self) -> list[Path]:
        return [*sorted(self.config.glob("projects/*/**/*.jsonl")), self.config / PROMPT_JOURNAL]

    def launched(self, *, has_prompt: bool, may_ask_approval: bool) -> None:
        super().launched(has_prompt=has_prompt, may_ask_approval=may_ask_approval)
        self._stale = self._statuses()  # SIGKILL leaves them behind.
        self._prompts_at_launch, self._first_idle = len(self.prompts), None

    def is_at_prompt(self) -> bool:
        """It counts as busy while a background command runs, though its turn is over."""
        return super().is_at_prompt() or self._status == "shell"

    def calls(self) -> list[ModelCall]:
        """A side request, such as for a title, has no row: only the totals at exit show it."""
        unrecorded = [
            _remainder(model, at, total, [self._calls[each] for each in self._ids_by_session[name]])
            for name, (at, totals) in self._totals.items()
            for model, total in totals.items()
        ]
        return [*self._calls.values(), *(call for call in unrecorded if call.input or call.output)]

    def _read(self, path: Path, row: Row) -> None:
        if path.name == PROMPT_JOURNAL:
            self.prompts.append(str(row["prompt"]))
            return
        session = path.relative_to(self.config).parts[2].removesuffix(".jsonl")
        self.version = row.get("version") or self.version
        match row:
            case {"type": "assistant", "isApiErrorMessage": True}:
                self._note_error(row)
            case {
                "type": "assistant",
                "message": {"id": str(name), "model": str(model)} as message,
            }:
                if model != "<synthetic>":
                    self._note_call(name, _call(model, row_time(row), message["usage"]))
                    self._ids_by_session[session].add(name)
            case {"type": "cost-state", "modelUsage": dict(totals)}:
                sound = {model: dict(total) for model, total in totals.items()}
                self._totals[session] = (row_time(row), sound)
            # These stand in for the hook where a project has turned hooks off.
            case {"type": "user", "message": {"content": str(text)}}:
                self.prompts.append(text)
            case {"type": "queue-operation", "operation": "enqueue", "content": str(text)}:
                self.prompts.append(text)

    def _note_call(self, name: str, call: ModelCall) -> None:
        """Each block of a reply is a row that repeats the usage so far."""
        if name not in self._calls or call.output >= self._calls[name].output:
            self._calls[name] = call

    def _note_error(self, row: Row) -> None:
        kind, status = row.get("error"), row.get("apiErrorStatus")
        error_kind = _ERROR_KINDS.get(str(kind)) or kind_for_status(status)
        if not error_kind and kind in _THE_TEAMS_OWN_ERRORS:
            return
        resets_at = (row.get("quotaLimits") or {}).get("resetsAt")
        if error_kind is ProviderErrorKind.RATE_LIMIT and resets_at:
            error_kind = ProviderErrorKind.QUOTA
        text = " ".join(block.get("text", "") for block in row["message"]["content"])
        self.errors.append(ProviderError(error_kind or ProviderErrorKind.OUTAGE, text, resets_at))

    def _observe(self) -> Activity:
        current = [row for at, row in self._statuses().items() if row != self._stale.get(at)]
        status = max(current, key=lambda row: str(row.get("updatedAt")), default={})
        self._status = str(status.get("status"))
        activity = _STATUSES.get(self._status, self.activity)
        self.blocked_on = str(status.get("waitingFor") or "")
        if self.activity is not Activity.STARTING or activity is not Activity.IDLE:
            return activity
        # It reads idle for a moment before the boot prompt, and loses what is typed then.
        self._first_idle = self._first_idle or time.monotonic()
        patience = _IDLE_THOUGH_PROMPTED if self._has_boot_prompt else _IDLE_WITHOUT_A_PROMPT
        prompted = len(self.prompts) > self._prompts_at_launch
        waited = time.monotonic() - self._first_idle > patience
        return Activity.IDLE if prompted or waited else Activity.STARTING

    def _statuses(self) -> dict[Path, Row]:
        paths = self.config.glob("sessions/*.json")
        return {path: row for path in paths if (row := row_in(read_or_empty(path, 1 << 20)))}


def _call(model: str, at: float, usage: Row) -> ModelCall:
    written = count(usage, "cache_creation_input_tokens")
    for_an_hour = min(
        written, count(usage.get("cache_creation") or {}, "ephemeral_1h_input_tokens")
    )
    return ModelCall(
        model,
        at,
        input=count(usage, "input_tokens"),
        cache_read=count(usage, "cache_read_input_tokens"),
        cache_write=written - for_an_hour,
        cache_write_1h=for_an_hour,
        output=count(usage, "output_tokens"),
    )


def _remainder(model: str, at: float, total: Row, session: list[ModelCall]) -> ModelCall:
    model = model.partition("[")[0]  # The totals name a long context as `model[1m]`.
    seen = [it for it in session if it.model.startswith(model) or model.startswith(it.model)]
    written = sum(call.cache_write + call.cache_write_1h for call in seen)
    return ModelCall(
        model,
        at,
        input=max(0, count(total, "inputTokens") - sum(call.input for call in seen)),
        cache_read=max(0, count(total, "cacheReadInputTokens") - sum(c.cache_read for c in seen)),
        cache_write=max(0, count(total, "cacheCreationInputTokens") - written),
        output=max(0, count(total, "outputTokens") - sum(call.output for call in seen)),
    )
