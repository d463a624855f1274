"""Following OpenCode, by the journal that our plugin writes."""

import re
from dataclasses import replace
from pathlib import Path

from runner.harness.opencode.errors import is_a_refusal, message_of, provider_error
from runner.harness.opencode.usage import replied_call, step_call
from runner.harness.session import DEAD_MCP_SERVER, Activity, Row, Session
from runner.provider.base import ProviderError, ProviderErrorKind

JOURNAL = "opencode-journal.jsonl"

_BESIDE_THE_PROMPT = b"commands"
_BESIDE_A_TURN = b"interrupt"
_LONGEST_WAIT = 180.0
"""Seconds. OpenCode would wait for as long as a provider asks it to."""


class OpenCodeSession(Session):
    dialogs = re.compile(r"Connect a provider")
    input_box = re.compile(r"(?m)((?:^ *┃.*\n)+) *╹▀")
    floating_dialog = re.compile(r"(?m)\S+(?: \S+)*(?= {4,}esc(?: {2}|$))")

    def __init__(self, config: Path) -> None:
        super().__init__(config)
        self._last_output = b""
        self._has_started = self._has_worked = False
        self._shown: set[bytes] = set()
        self._working: set[str] = set()
        self._open_questions: set[str] = set()
        self._queued: dict[str, str] = {}
        self._refusals: dict[str, ProviderError | None] = {}
        """For each conversation, the error that its latest request got."""
        self._given_up: set[str] = set()
        self._usage: dict[str, tuple[int, Row]] = {}

    def transcripts(self) -> list[Path]:
        return [self.config / JOURNAL]

    def launched(self, *, has_prompt: bool, may_ask_approval: bool) -> None:
        super().launched(has_prompt=has_prompt, may_ask_approval=may_ask_approval)
        self._has_started = self._has_worked = False
        for of_the_last_life in (self._shown, self._working, self._open_questions, self._queued):
            of_the_last_life.clear()

    def feed(self, output: bytes) -> None:
        recent = self._last_output + output
        self._shown.update(it for it in (_BESIDE_THE_PROMPT, _BESIDE_A_TURN) if it in recent)
        self._last_output = recent[-len(_BESIDE_A_TURN) :]

    def accepts_input(self) -> bool:
        """Its first turn begins before its start screen has gone, and keys typed then are lost."""
        is_on_screen = self.activity is Activity.IDLE or _BESIDE_A_TURN in self._shown
        return is_on_screen and super().accepts_input()

    def _read(self, path: Path, row: Row) -> None:
        match row:
            case {"type": "start", "asks": bool(asks)}:
                self._has_started, self._may_ask_approval = True, asks
            case {"type": "session", "version": str(version)}:
                self.version = version
            case {"type": "prompt", "sub": False, "id": str(name), "text": str(text)}:
                self._queued[name] = text
            case {"type": "request", "session": str(session)}:
                self._has_worked = True
                self._refusals.pop(session, None)
                if not row["sub"]:
                    self._read_request(row)
            case {"type": "status", "session": str(session), "status": str(status)}:
                self._read_status(session, status, row)
            case {"type": "usage", "reply": str(reply), "usage": dict(usage)}:
                self._read_usage(reply, usage, row)
            case {"type": "step", "id": str(name)}:
                self._calls[name] = step_call(row)
            case {"type": "refused" | "error"}:
                self._read_error(row)
            case {"type": "asked", "id": str(name), "what": str(what)}:
                self.note("permission-denied", f"it asked for {what}")
                self._open_questions.add(name)
                self.blocked_on = "permission prompt"
            case {"type": "question", "id": str(name)}:
                self._open_questions.add(name)
                self.blocked_on = "input needed"
            case {"type": "answered", "id": str(name)}:
                self._open_questions.discard(name)
            case {"type": "mcp-failed", "name": str(name)}:
                self.note(DEAD_MCP_SERVER, f'MCP server "{name}": {row.get("error")}')

    def _read_request(self, row: Row) -> None:
        """A prompt counts once a request holds it: a turn that ends first leaves it unanswered."""
        for name in [name for name in self._queued if name <= row["prompt"]]:
            self.prompts.append(self._queued.pop(name))
        if (effort := row.get("effort")) and effort not in row["efforts"]:
            known = f", only {', '.join(row['efforts'])}" if row["efforts"] else ""
            self.note("effort-ignored", f"{row['model']} has no effort `{effort}`{known}")

    def _read_status(self, session: str, status: str, row: Row) -> None:
        if status == "idle":
            self._working.discard(session)
        else:
            self._working.add(session)
        if not self._working:
            self._open_questions.clear()
        if status != "retry":
            return
        now, until = float(row["at"]), float(row["next"])
        if until - now > _LONGEST_WAIT and session not in self._given_up:
            error = self._refusals.get(session)
            error = error or ProviderError(ProviderErrorKind.RATE_LIMIT, message_of(row))
            self._given_up.add(session)
            self.errors.append(replace(error, resets_at=until))
        elif session not in self._given_up:
            self.delays.append((now, until))

    def _read_usage(self, reply: str, usage: Row, row: Row) -> None:
        """A reply may tell its usage in parts."""
        index, known = self._usage.get(reply, (len(self.metered), {}))
        known = known | {name: value for name, value in usage.items() if value is not None}
        self.metered[index : index + 1] = [replied_call(row, known)]
        self._usage[reply] = index, known
        self._given_up.discard(row["session"])

    def _read_error(self, row: Row) -> None:
        """A `refused` request may yet be tried again. An `error` has ended the turn."""
        session, is_final = str(row.get("session")), row["type"] == "error"
        self._has_worked |= is_final and bool(self._queued)
        if row.get("name") == "MessageAbortedError" or session in self._given_up:
            return
        if is_a_refusal(row):
            self.note("refusal", f"the model refused a request: {message_of(row)}")
            return
        error = self._refusals[session] = provider_error(row)
        if error is None:
            if is_final:
                self.note("request-rejected", f"an error of its own making: {message_of(row)}")
        elif is_final or not error.may_pass:
            self._given_up.update([] if error.may_pass else [session])
            self._fail(error, delegated=row["sub"])

    def _observe(self) -> Activity:
        """It does half of its starting up within its first turn, before the first request."""
        is_waiting = self._has_started and _BESIDE_THE_PROMPT in self._shown
        if not (self._has_worked or (is_waiting and not self._has_boot_prompt)):
            return Activity.STARTING
        if not self._working:
            return Activity.IDLE
        return Activity.BLOCKED if self._open_questions else Activity.BUSY
