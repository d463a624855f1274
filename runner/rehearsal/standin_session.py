"""Following the stand-in, by its journal."""

from pathlib import Path

from runner.harness.session import Activity, Row, Session, count
from runner.provider.base import ModelCall, ProviderError
from runner.rehearsal.script import FAILURES

JOURNAL = "stand-in.jsonl"


class StandInSession(Session):
    """The stand-in does nothing unasked, so once it is idle there is nothing to wait for."""

    is_real = False
    settle_time = 0.0
    debounce = 0.0

    def __init__(self, config: Path) -> None:
        super().__init__(config)
        self.version = "stand-in"
        self._turns = 0
        self._activity = Activity.STARTING

    def transcripts(self) -> list[Path]:
        return [self.config / JOURNAL]

    def launched(self, *, has_prompt: bool, may_ask_approval: bool) -> None:
        super().launched(has_prompt=has_prompt, may_ask_approval=False)
        self._activity = Activity.STARTING

    def _read(self, path: Path, row: Row) -> None:
        match row["type"]:
            case "prompt":
                self.prompts.append(str(row["text"]))
                self._activity = Activity.BUSY
                self._turns += 1
            case "ready" | "end":
                self._activity = Activity.IDLE
                if row.get("exit") is not None:
                    self.finished_turn_at = float(row["at"])
            case "refused":
                self._refused(row["kind"], row.get("until"))
            case "usage":
                self._calls[str(len(self._calls))] = ModelCall(
                    str(row["model"]), row["at"], count(row, "input"), output=count(row, "output")
                )

    def _refused(self, failure: str, until: float | None) -> None:
        self._turns -= 1
        if kind := FAILURES[failure]:
            self._fail(ProviderError(kind, f"scripted {failure}", until))
        else:
            self.note("refusal", "the scripted model refused a request")

    @property
    def replies(self) -> int:
        return self._turns

    def _observe(self) -> Activity:
        return self._activity
