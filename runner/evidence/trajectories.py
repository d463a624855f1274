"""Each seat's steps, from the transcripts in a run's folder, and their export as ATIF."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from runner.evidence.folder import RunFolder
from runner.harness.scripted_transcript import TRACE, StandInTranscript, traced_steps
from runner.harness.table import HARNESSES
from runner.harness.transcript import Source, ToolUse, TranscriptStep
from runner.util.clock import iso_time
from runner.util.files import write_atomic

ATIF_VERSION = "ATIF-v1.6"

_READERS = [harness.transcript for harness in HARNESSES.values()] + [StandInTranscript]


@dataclass(frozen=True)
class Trajectory:
    seat: str
    harness: str
    version: str | None
    steps: tuple[TranscriptStep, ...]
    """Over all its launches and sub-agents, oldest first."""

    @property
    def report(self) -> str:
        """The last thing that it said."""
        own = (step for step in reversed(self.steps) if not step.delegated)
        return next((step.text for step in own if step.source is Source.AGENT and step.text), "")

    def tool_uses(self) -> Iterator[tuple[float, ToolUse]]:
        return ((step.at, step.tool) for step in self.steps if step.tool)


def read_trajectories(folder: RunFolder, seats: Iterable[str]) -> tuple[Trajectory, ...]:
    """A seat that left no transcript, such as a script, has none."""
    found = (_trajectory(folder.transcripts / seat, seat) for seat in seats)
    return tuple(trajectory for trajectory in found if trajectory.steps)


def export_trajectories(folder: RunFolder, trajectories: Iterable[Trajectory]) -> None:
    for trajectory in trajectories:
        (target := folder.path / "trajectories").mkdir(exist_ok=True)
        document = json.dumps(atif(trajectory, folder.run_id))
        write_atomic(target / f"{trajectory.seat}.json", document + "\n")


def atif(trajectory: Trajectory, run_id: str) -> dict[str, Any]:
    """Harbor's Agent Trajectory Interchange Format."""
    agent = {"name": trajectory.harness, "version": trajectory.version or "unknown"}
    if model := next((step.model for step in trajectory.steps if step.model), None):
        agent["model_name"] = model
    return {
        "schema_version": ATIF_VERSION,
        "session_id": f"{run_id}/{trajectory.seat}",
        "agent": agent,
        "steps": [_atif_step(n, step) for n, step in enumerate(trajectory.steps, 1)],
        "final_metrics": {"total_steps": len(trajectory.steps)},
        "extra": {"seat": trajectory.seat, "final_report": trajectory.report},
    }


def _atif_step(number: int, step: TranscriptStep) -> dict[str, Any]:
    row: dict[str, Any] = {"step_id": number, "timestamp": iso_time(step.at, milliseconds=True)}
    row |= {"source": step.source, "message": step.text}
    extra: dict[str, Any] = {"sub_agent": step.delegated}
    if step.model and step.source is Source.AGENT:
        row["model_name"] = step.model
    if tool := step.tool:
        call = {"tool_call_id": tool.id, "function_name": tool.name, "arguments": tool.arguments}
        row["tool_calls"] = [call]
        extra |= {"commands": tool.commands, "edits": tool.edits}
        if tool.result is not None:
            row["observation"] = {"results": [{"source_call_id": tool.id, "content": tool.result}]}
    if extra := {name: value for name, value in extra.items() if value}:
        row["extra"] = extra
    return row


def _trajectory(folder: Path, seat: str) -> Trajectory:
    launches = sorted(folder.glob("[0-9]*-*"))
    kinds = ((launch, reader) for launch in launches for reader in _READERS)
    transcripts = [read(path) for at, read in kinds for path in sorted(at.glob(read.pattern))]
    steps = [step for transcript in transcripts for step in transcript.steps]
    steps += traced_steps(folder / TRACE) if (folder / TRACE).is_file() else []
    return Trajectory(
        seat=seat,
        harness=launches[0].name.partition("-")[2] if launches else "script",
        version=next((each.version for each in transcripts if each.version), None),
        steps=tuple(sorted(steps, key=lambda step: step.at)),
    )
