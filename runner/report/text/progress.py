"""A run's events as plain lines. Those between `==` are st2's."""

from __future__ import annotations

from runner.evidence.events import Event
from runner.util.durations import format_duration
from runner.util.text import one_line

_LONGEST_LINE = 300
_ENDINGS = {
    "done": "team signalled done — judging",
    "idle": "every seat is idle and nothing can wake one — judging",
    "quiet": "the rehearsal has gone quiet — judging",
    "exited": "every seat has exited — judging",
    "steps": "team-less eval: {steps} run step(s) ran → judging",
    "timeout": "max-timeout: no confirmation within {limit} — judging the final state",
}


def progress_line(event: Event, *, verbose: bool = False) -> str | None:
    line = _line(event)
    if line is None and verbose:
        line = f"[{event.elapsed:.1f}s] {describe(event)}"
    return line and one_line(line[: 4 * _LONGEST_LINE], _LONGEST_LINE)


def describe(event: Event) -> str:
    """Any event, of a known kind or not, without its time."""
    fields = event.fields
    match event.kind:
        case "seat":
            return "{seat} is {state}".format_map(fields)
        case "ding":
            return f"DING {'to' if fields['heard'] else 'not heard by'} {fields['seat']}"
        case "judge":
            return "judge {name}: {state} ({detail})".format_map(fields)
        case "notice":
            return f"note: {fields['text']}"
        case kind:
            given = (f"{name}={value}" for name, value in fields.items() if name != "at")
            return " ".join([kind, *given])


def _line(event: Event) -> str | None:
    fields = event.fields
    limit = format_duration(fields.get("timeout", 0))
    match event.kind:
        case "note":
            return str(fields["text"])
        case "night":
            return "== night: {index} of {total}, {cell} ==".format_map(fields)
        case "payer":
            return "{harness} is paid for by your {login} ({source})".format_map(fields)
        case "step":
            allowed = " (allow-nonzero)" if fields["allow_nonzero"] else ""
            return f"== run step {fields['label']} → exit {fields['exit']}{allowed} =="
        case "workspace-created":
            return "note: the workspace {path} of {owner} did not exist, so it is empty".format_map(
                fields
            )
        case "boot":
            return f"== boot team ({len(fields['seats'])} agents) =="
        case "kickoff":
            return "== kickoff → {to} (from {sender}) ==".format_map(fields)
        case "wait":
            return f"== waiting for the team (≤{limit}) =="
        case "message":
            subject = fields["subject"] or "(no subject)"
            return f"[{event.elapsed:.1f}s] {fields['sender']} → {fields['to']}: {subject}"
        case "crash":
            return "== crash-ding: {seat} → {to} ==".format_map(fields)
        case "respawn":
            return '== supervise: respawned ["{id}"] from spec =='.format_map(fields)
        case "ended":
            return f"== {_ENDINGS[fields['by']].format(limit=limit, steps=fields['steps'])} =="
        case "aborted":
            return "== {reason}: {detail} — stopping ==".format_map(fields)
        case _:
            return None
