"""What a rehearsal leaves in place of a model's work: the stand-in's journal, and the trace."""

from pathlib import Path

from runner.harness.session import Row
from runner.harness.transcript import Source, ToolUse, Transcript, TranscriptStep
from runner.util.text import decode

TRACE = "rehearsal.trace"


class StandInTranscript(Transcript):
    pattern = "stand-in.jsonl"

    def _read(self, row: Row) -> None:
        self.version = "stand-in"
        match row:
            case {"type": "prompt", "text": str(text)}:
                self._add(TranscriptStep(float(row["at"]), Source.USER, text))
            case {"type": "end", "answer": str(text)}:
                self._add(TranscriptStep(float(row["at"]), Source.AGENT, text))


def traced_steps(path: Path) -> list[TranscriptStep]:
    """Each record is a time, a depth of calls, a folder and a command. Old bash gives no time."""
    steps: list[TranscriptStep] = []
    previous, written_at = ("", ""), path.stat().st_mtime
    for record in decode(path.read_bytes()).split("\0"):
        heading, _, command = record.partition("\n")
        stamp, depth, folder = (*heading.split(" ", 2), "", "")[:3]
        # bash announces a function's call a second time, from inside it.
        entering = command == previous[1] and depth != previous[0]
        previous = (depth, command)
        if command and not entering and not command.startswith(("for ", "case ", '. "$0"')):
            call = f"traced_{len(steps) + 1}"
            tool = ToolUse(call, "script", {"command": command}, (command,), folder=folder)
            steps.append(TranscriptStep(_seconds(stamp, written_at), Source.AGENT, tool=tool))
    return steps


def _seconds(stamp: str, otherwise: float) -> float:
    whole, _, fraction = stamp.replace(",", ".").partition(".")
    is_time = len(whole) == 10 and (whole + fraction).isdecimal()
    return float(f"{whole}.{fraction}") if is_time else otherwise
