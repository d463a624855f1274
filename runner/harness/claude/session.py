"""Following Claude Code, by its status file, its transcripts, its debug log and our hooks."""

import contextlib
import re
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

from runner.harness.claude import usage
from runner.harness.session import (
    DEAD_MCP_SERVER,
    ODD_ROW,
    RULED_INPUT_BOX,
    Activity,
    Row,
    Session,
    plan_window,
    row_in,
    row_time,
)
from runner.provider.base import (
    ModelCall,
    ProviderError,
    ProviderErrorKind,
    kind_for_message,
    kind_for_status,
)
from runner.util.files import read_or_empty
from runner.util.text import decode, dollars

PROMPT_JOURNAL = "prompts.jsonl"
DEBUG_LOG = "debug.log"
STATUS_LINE = "status-line.json"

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
_RETRY = re.compile(rb"(\S+) \[ERROR\] API error \(attempt (\d+)/(\d+)\): (\S+) (.*)")
_REQUEST = re.compile(rb"(\S+) \[DEBUG\] \[API REQUEST\]")
_MCP = re.compile(
    rb'\S+ \[\w+\] MCP server "(.*?)":? (Connection failed(?! after).*|Successfully connected)'
)
_NOT_LISTENING = re.compile(r"(?i)ECONNREFUSED|ConnectionRefused|unable to connect|fetch failed")
_TIME_TO_LISTEN = 35.0
_LONGEST_WAIT = 180.0
_WINDOW_MINUTES = {"five_hour": 300, "seven_day": 10_080}
_ATTEMPTS_WITH_A_BAD_KEY = 3
_IDLE_WITHOUT_A_PROMPT = 1.0
_IDLE_THOUGH_PROMPTED = 15.0


@dataclass
class _Totals:
    """Those of a session and its forks, each of which goes on from the totals before it."""

    at: float = 0.0
    usd: float = 0.0
    by_model: dict[str, Row] = field(default_factory=dict)
    sessions: set[str] = field(default_factory=set)


class ClaudeSession(Session):
    dialogs = re.compile(
        r"Trust this folder\?|Detected a custom API key|running in Bypass Permissions mode"
        r"|Allow external CLAUDE\.md|Unable to connect to Anthropic|[Ee]nter to confirm"
    )
    input_box = RULED_INPUT_BOX
    faults_on_screen = re.compile(r"Auto mode can.t check actions")
    read_telemetry = staticmethod(usage.read_telemetry)

    def __init__(self, config: Path) -> None:
        super().__init__(config)
        self._stale: dict[Path, Row] = {}
        self._status = ""
        self._prompts_at_launch = 0
        self._prompts_by_source: Counter[str] = Counter()
        self._first_idle: float | None = None
        self._ids_by_session: defaultdict[str, set[str]] = defaultdict(set)
        self._totals: dict[object, _Totals] = {}
        self._unchecked = False
        self._waiting_since: float | None = None
        self._dead_servers: dict[str, tuple[float, str]] = {}

    def transcripts(self) -> list[Path]:
        return [*sorted(self.config.glob("projects/*/**/*.jsonl")), self.config / PROMPT_JOURNAL]

    def launched(self, *, has_prompt: bool, may_ask_approval: bool) -> None:
        super().launched(has_prompt=has_prompt, may_ask_approval=may_ask_approval)
        self._stale = self._statuses()  # SIGKILL leaves them behind.
        self._prompts_at_launch, self._first_idle = len(self.prompts), None

    def is_at_prompt(self) -> bool:
        """It counts as busy while a background command runs, though its turn is over."""
        return super().is_at_prompt() or self._status == "shell"

    def recorded(self) -> list[ModelCall]:
        """A gateway may send all the usage last, so a blank row means nothing while it streams."""
        rows = super().recorded()
        blanks = sum(call.is_blank for call in rows)
        streaming = blanks == 1 and not (self._is_at_rest() and len(rows) == 1)
        if streaming or not all(call.is_blank for call in self.metered):
            rows = [call for call in rows if not call.is_blank]
        return rows if self.metered else [*rows, *self._side_calls()]

    def disagreement(self) -> str | None:
        totalled = sum(each.usd for each in self._totals.values())
        metered = sum(call.cli_usd or 0 for call in self.metered)
        if (found := super().disagreement()) or totalled - metered < 0.01:
            return found
        return f"its own total is {dollars(totalled)}, and its telemetry shows {dollars(metered)}"

    def poll(self) -> None:
        for line in self._new_lines(self.config / DEBUG_LOG):
            with contextlib.suppress(*ODD_ROW):
                self._read_debug_line(line)
        self._note_wait(time.time())
        for due, text in self._dead_servers.values():
            if self.has_ended or time.monotonic() >= due:
                self.note(DEAD_MCP_SERVER, text)
        with contextlib.suppress(*ODD_ROW):
            limits = row_in(read_or_empty(self.config / STATUS_LINE, 1 << 20))["rate_limits"]
            for name in limits.keys() & _WINDOW_MINUTES:
                minutes, used = _WINDOW_MINUTES[name], limits[name]["used_percentage"]
                self.plan_windows[minutes] = plan_window(
                    minutes, used, limits[name].get("resets_at")
                )
        super().poll()

    def _side_calls(self) -> Iterator[ModelCall]:
        """A side request, such as for a title, has no row: only the totals at exit show it."""
        for totals in self._totals.values():
            names = {name for session in totals.sessions for name in self._ids_by_session[session]}
            rows = [self._calls[name] for name in names]
            for model, total in totals.by_model.items():
                if not (call := usage.remainder(model, totals.at, total, rows)).is_blank:
                    yield call

    def _read_debug_line(self, line: bytes) -> None:
        """Nothing else tells of the CLI's own retries until it gives up, after three minutes."""
        if server := _MCP.match(line):
            name, news = decode(server[1]), decode(server[2])
            # It tries a server at a URL again, which a task beside the seat may be starting.
            grace = _TIME_TO_LISTEN if _NOT_LISTENING.search(news) else 0
            if news.startswith("Connection failed"):
                text = f'MCP server "{name}" {news}'
                self._dead_servers.setdefault(name, (time.monotonic() + grace, text))
            else:
                self._dead_servers.pop(name, None)
        elif request := _REQUEST.match(line):
            self._note_wait(datetime.fromisoformat(decode(request[1])).timestamp())
            self._waiting_since = None
        elif retry := _RETRY.match(line):
            at = datetime.fromisoformat(decode(retry[1])).timestamp()
            attempt, most, status = int(retry[2]), int(retry[3]), retry[4]
            if status == b"401" and attempt == _ATTEMPTS_WITH_A_BAD_KEY < most:
                self._fail(ProviderError(ProviderErrorKind.LOGIN, decode(retry[5])[:500]))
            elif attempt < most and (status == b"429" or not status.startswith(b"4")):
                self._waiting_since = at

    def _note_wait(self, until: float) -> None:
        """The provider may name any wait, so it is known only by the next request."""
        if since := self._waiting_since:
            self.delays.append((since, min(until, since + _LONGEST_WAIT)))
            self._waiting_since = since if until < since + _LONGEST_WAIT else None

    @property
    def turns(self) -> int:
        """`prompts` has each from both sources. The transcript has sub-agents' prompts too."""
        return self._prompts_by_source["hook"] or self._prompts_by_source["transcript"]

    def _read_hook(self, row: Row) -> None:
        match row:
            case {"prompt": str(prompt)}:
                self.prompts.append(prompt)
                self._prompts_by_source["hook"] += 1
            case {"tool_name": str(tool), "tool_input": dict(given)}:
                what = given.get("command") or given.get("file_path") or ""
                self.note(
                    "permission-denied", f"it asked for approval, and was denied: {tool} {what}"
                )

    def _note_totals(self, session: str, row: Row, by_model: dict[str, Row]) -> None:
        totals = self._totals.setdefault(row.get("startTime") or session, _Totals())
        totals.sessions.add(session)
        if (usd := float(row.get("totalCostUSD") or 0)) >= totals.usd:
            totals.at, totals.usd, totals.by_model = row_time(row), usd, by_model

    def _read(self, path: Path, row: Row) -> None:
        if path.name == PROMPT_JOURNAL:
            self._read_hook(row)
            return
        session = path.relative_to(self.config).parts[2].removesuffix(".jsonl")
        self.version = row.get("version") or self.version
        match row:
            case {"type": "assistant", "isApiErrorMessage": True}:
                self._note_error(row)
            case {"type": "system", "originalModel": str(old), "fallbackModel": str(new)}:
                self.note("model-fallback", f"the CLI fell back from {old} to {new}")
            case {"type": "user", "message": {"content": [{"type": "tool_result"}, *_]}}:
                self._unchecked = row.get("toolDenialKind") == "automode-unavailable"
            case {
                "type": "assistant",
                "message": {"id": str(name), "model": str(model)} as message,
            }:
                if model != "<synthetic>":
                    self._note_call(name, usage.row_call(model, row_time(row), message["usage"]))
                    self._ids_by_session[session].add(name)
            case {"type": "cost-state", "modelUsage": dict(totals)}:
                self._note_totals(session, row, {name: dict(it) for name, it in totals.items()})
            # These stand in for the hook where a project has turned hooks off.
            case {"type": "user", "message": {"content": str(text)}}:
                self.prompts.append(text)
                self._prompts_by_source["transcript"] += not row.get("isMeta")
            case {"type": "queue-operation", "operation": "enqueue", "content": str(text)}:
                self.prompts.append(text)

    def _note_call(self, name: str, call: ModelCall) -> None:
        """Each block of a reply is a row that repeats the usage so far."""
        if name not in self._calls or call.output >= self._calls[name].output:
            self._calls[name] = call

    def _note_error(self, row: Row) -> None:
        kind, status, message = row.get("error"), row.get("apiErrorStatus"), row["message"]
        text = " ".join(block.get("text", "") for block in message["content"])
        error_kind = _ERROR_KINDS.get(str(kind)) or kind_for_status(status)
        resets_at = (row.get("quotaLimits") or {}).get("resetsAt")
        if told := kind_for_message(text):
            error_kind = told
        elif error_kind is ProviderErrorKind.RATE_LIMIT and resets_at:
            error_kind = ProviderErrorKind.QUOTA
        if message.get("stop_reason") == "refusal":
            self.note("refusal", f"a refusal ended a turn: {text}")
        elif not error_kind and kind in _THE_TEAMS_OWN_ERRORS:
            self.note("request-rejected", f"an error of its own making ended a turn: {text}")
        else:
            error = ProviderError(error_kind or ProviderErrorKind.OUTAGE, text, resets_at)
            self._fail(error, delegated=bool(row.get("isSidechain")))

    def _observe(self) -> Activity:
        current = [row for at, row in self._statuses().items() if row != self._stale.get(at)]
        status = max(current, key=lambda row: str(row.get("updatedAt")), default={})
        self._status = str(status.get("status"))
        activity = _STATUSES.get(self._status, self.activity)
        self.blocked_on = str(status.get("waitingFor") or "")
        if self._unchecked and activity is Activity.IDLE:
            self._unchecked = False
            self._fail(ProviderError(ProviderErrorKind.OUTAGE, "auto mode's check is unavailable"))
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
