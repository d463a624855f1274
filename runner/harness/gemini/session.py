"""Following Gemini CLI, by its terminal's title, its transcripts and its telemetry."""

import re
from collections import defaultdict
from pathlib import Path

from runner.harness.gemini.errors import message_in, provider_error
from runner.harness.gemini.rows import CHATS, DEBUG_LOG, ENDED, Prompts
from runner.harness.gemini.usage import MAIN, SUB_AGENT, call_in, read_telemetry
from runner.harness.session import DEAD_MCP_SERVER, Activity, FailedRequest, Row, Session, row_time
from runner.provider.base import ProviderError, ProviderErrorKind
from runner.util.text import decode

_TITLE = re.compile(rb"\x1b\]0;([^\x1b\x07 ]{1,4}) [^\x1b\x07]{0,400}\x07")
_STATES = {
    "\N{WHITE DIAMOND}": Activity.IDLE,
    "\N{BLACK FOUR POINTED STAR}": Activity.BUSY,
    "\N{TIMER CLOCK}": Activity.BUSY,
    "\N{RAISED HAND}": Activity.BLOCKED,
}
_DEAD_MCP = re.compile(r"\S+ \[LOG\] \[MCP error\] Error during discovery for (MCP server .*)")
_MOST_FAILURES = 20
"""In a row. A seat's CLI begins its ten tries again for as long as the provider is overloaded."""
_OF_ONE_MODEL = (ProviderErrorKind.QUOTA, ProviderErrorKind.NO_SUCH_MODEL)


class GeminiSession(Session):
    dialogs = re.compile(
        r"Do you trust the files in this folder\?|How would you like to authenticate"
        r"|Enter Gemini API Key|New Agents Discovered|Do you want to connect"
    )
    # An earlier prompt looks the same, but a reply or a frame follows it.
    input_box = re.compile(r"(?m)^ [>*] (.*)(?=(?:\n(?! [>*] )[^\n╭╰│✦]*){1,12}\Z)")
    pause_before_return = 0.15
    read_telemetry = staticmethod(read_telemetry)

    def __init__(self, config: Path) -> None:
        super().__init__(config)
        self.blocked_on = "permission prompt"
        self._unparsed = b""
        self._shown = Activity.STARTING
        self._has_worked = False
        self._prompts_in: defaultdict[Path, Prompts] = defaultdict(Prompts)
        self._model: str | None = None
        self._has_exited = False
        self._settled_at = 0.0
        """The time of the last prompt, reply, or error that ended a turn."""
        self._failures_seen = 0
        self._retried: list[FailedRequest] = []
        """The failures since then."""

    def transcripts(self) -> list[Path]:
        return sorted(self.config.glob(CHATS))

    def launched(self, *, has_prompt: bool, may_ask_approval: bool) -> None:
        super().launched(has_prompt=has_prompt, may_ask_approval=may_ask_approval)
        self._shown, self._has_worked, self._retried = Activity.STARTING, False, []

    def feed(self, output: bytes) -> None:
        stream, end = self._unparsed + output, 0
        for found in _TITLE.finditer(stream):
            self._shown, end = _STATES.get(decode(found[1]), self._shown), found.end()
            self._has_worked |= self._shown in (Activity.BUSY, Activity.BLOCKED)
        self._unparsed = stream[end:][-512:]

    def accepts_input(self) -> bool:
        """The CLI would hold a line until the turn ends, and a Return could switch its model."""
        return self.activity is Activity.IDLE

    @property
    def replies(self) -> int:
        return sum(call.thread == MAIN for call in self._calls.values())

    def _read(self, path: Path, row: Row) -> None:
        thread = MAIN if path.parent.name == "chats" else SUB_AGENT
        if (prompt := self._prompts_in[path].confirmed_by(row)) and thread == MAIN:
            self.prompts.append(prompt[1])
            self._settled_at = max(self._settled_at, row_time(prompt[0]))
        self._has_exited |= row == ENDED
        match row:
            case {"cli_version": str(version)}:
                self.version = version
            case {"type": "gemini", "id": str(name), "tokens": dict()}:
                call = call_in(row, row.get("model") or self._model or "unknown", thread)
                self._calls[name] = call
                self._model = call.model if thread == MAIN else self._model
                self._settled_at = max(self._settled_at, call.at)
            case {"type": "error", "content": str(said)} if said.startswith("[API Error"):
                self._settled_at = row_time(row)
                self._end_turn(said, 0, row_time(row))

    def _observe(self) -> Activity:
        self._read_failures()
        self._read_start_up()
        # The title reads Ready before the boot prompt is taken up.
        is_early = self._has_boot_prompt and not self._has_worked
        return Activity.STARTING if is_early else self._shown

    def _read_start_up(self) -> None:
        """Once the model has answered, the log may repeat what it said."""
        for line in () if self._calls else self._new_lines(self.config / DEBUG_LOG):
            if dead := _DEAD_MCP.match(decode(line)):
                self.note(DEAD_MCP_SERVER, dead[1])

    def _read_failures(self) -> None:
        """Only telemetry tells of retries, of errors that open a dialog, and of a one-shot's."""
        for failure in self.failed_requests[self._failures_seen :]:
            self._read_failure(failure)
        self._failures_seen = len(self.failed_requests)
        settled_at = max([self._settled_at, *(call.at for call in self.metered[-1:])])
        if over := [each for each in self._retried if each.at <= settled_at]:
            self._note_recovery(over)
            self._retried = self._retried[len(over) :]
        if not self._retried:
            return
        last = self._retried[-1]
        if not self.lives and (self._has_exited or self.has_ended):
            self._retried = []
            if last.thread == MAIN:
                self._end_turn(last.message, last.status, last.at)
        elif len(self._retried) >= _MOST_FAILURES and self.lives:
            self._retried = []
            if error := provider_error(last.message, last.status, last.at):
                self._fail_for_good(error)

    def _read_failure(self, failure: FailedRequest) -> None:
        error = provider_error(failure.message, failure.status, failure.at)
        is_for_another_model = failure.thread != MAIN and failure.model != self._model
        if error is None or error.may_pass:
            if self._retried and self._retried[-1].at > self._settled_at:
                self.delays.append((self._retried[-1].at, failure.at))
            self._retried.append(failure)
        elif error.kind in _OF_ONE_MODEL and is_for_another_model:
            # The CLI then asks the seat's own model.
            text = f"a request to {failure.model} got an error ({error.kind}): {error.message}"
            self.note("sub-agent-error", text)
        elif self.delegated:
            self._fail(error)
        else:
            self._fail_for_good(error)

    def _note_recovery(self, failures: list[FailedRequest]) -> None:
        last = failures[-1]
        later = (it for it in self._calls.values() if it.thread == MAIN and it.at >= last.at)
        if last.thread == MAIN and (reply := next(later, None)):
            self.delays.append((last.at, reply.at))
            if reply.model != last.model:
                self.note("model-fallback", f"the CLI fell back from {last.model} to {reply.model}")

    def _end_turn(self, said: str, status: int, at: float) -> None:
        if not (error := provider_error(said, status, at)):
            text = f"an error of its own making ended a turn: {message_in(said)}"
            self.note("request-rejected", text)
        elif error.may_pass or self.delegated:
            self._fail(error)
        else:
            self._fail_for_good(error)

    def _fail_for_good(self, error: ProviderError) -> None:
        """Once, though both sources may tell of it, and the CLI may try again."""
        self._turn_failed = True
        if all(known.kind is not error.kind for known in self.errors):
            self.errors.append(error)
