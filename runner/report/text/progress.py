"""A run's events as plain lines. Those between `==` are st2's."""

from runner.evidence import events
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
    "limit": "the team passed a limit — judging the final state",
    "timeout": "max-timeout: no confirmation within {limit} — judging the final state",
}


def progress_line(event: Event, *, verbose: bool = False) -> str | None:
    line = _line(event)
    if line is None and verbose and not isinstance(event, events.LeftQueue):
        line = f"[{event.elapsed:.1f}s] {describe(event)}"
    return line and one_line(line[: 4 * _LONGEST_LINE], _LONGEST_LINE)


class JobNames:
    """Tells the lines of runs apart, while several go on at once."""

    def __init__(self) -> None:
        self._names: dict[int, str] = {}

    def prefix(self, event: Event) -> str:
        if isinstance(event, events.NextInQueue) and event.jobs > 1:
            self._names[event.job] = f"{one_line(event.name)} | "
        elif isinstance(event, events.LeftQueue):
            self._names.pop(event.job, None)
        elif event.job:
            return self._names.get(event.job, "")
        return ""


def describe(event: Event) -> str:
    """Any event, of a known kind or not, without its time."""
    match event:
        case events.SeatChanged(seat, state):
            return f"{seat} is {state}"
        case events.Dinged(seat, heard):
            return f"DING {'to' if heard else 'not heard by'} {seat}"
        case events.JudgeEnded(_, name, state, detail):
            return f"judge {name}: {state} ({detail})"
        case events.Noticed(_, text):
            return f"note: {text}"
    details = event.details
    kind = details.pop("event", event.kind)
    return " ".join([str(kind), *(f"{name}={value}" for name, value in details.items())])


def _line(event: Event) -> str | None:
    match event:
        case events.Remark(text):
            return text
        case events.NextInQueue(index, total):
            return f"== night: {index} of {total}, {event.name} =="
        case events.Payer(harness, login, source):
            return f"{harness} is paid for by your {login} ({source})"
        case events.SetupStarted(name):
            return f"== setup {name}: not in the cache, so it runs now =="
        case events.SetupEnded(name, cached, seconds):
            return f"== setup {name} → {'from the cache' if cached else f'{seconds:.1f}s'} =="
        case events.StepEnded(step, code, allowed):
            return f"== run step {step} → exit {code}{' (allow-nonzero)' if allowed else ''} =="
        case events.WorkspaceCreated(owner, path):
            return f"note: the workspace {path} of {owner} did not exist, so it is empty"
        case events.Booting(seats):
            return f"== boot team ({len(seats)} agents) =="
        case events.KickedOff(to, sender):
            return f"== kickoff → {to} (from {sender}) =="
        case events.Waiting(timeout):
            return f"== waiting for the team (≤{format_duration(timeout)}) =="
        case events.MessageSent(sender, to, subject):
            return f"[{event.elapsed:.1f}s] {sender} → {to}: {subject or '(no subject)'}"
        case events.CrashReported(seat, to):
            return f"== crash-ding: {seat} → {to} =="
        case events.Respawned(name):
            return f'== supervise: respawned ["{name}"] from spec =='
        case events.TeamEnded(by, steps, timeout):
            return f"== {_ENDINGS[by].format(limit=format_duration(timeout), steps=steps)} =="
        case events.Aborted(reason, detail):
            return f"== {reason}: {detail} — stopping =="
    return None
