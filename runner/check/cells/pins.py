"""A result means something only if the model and the effort behind it are known."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase

from runner.cell.owner import Owner
from runner.cell.scan import Route
from runner.cell.strangers import strangers
from runner.check.subject import Subject
from runner.harness.base import Launch
from runner.spec import shell
from runner.spec.place import Place, SourceError

_VARIABLE = re.compile(r"\$(?:(\w+)|\{(\w+)(?::?[-=]([^}]*))?\})")
_MORE_ARGUMENTS = re.compile(r"\$(?:\{?[@*]|\{(\w+)\[[@*]\]\}|\{?(\w+)\}?$)")


@dataclass(frozen=True)
class _Placed:
    launch: Launch
    place: Place
    context: str
    """The script around it, where its variables may be set."""
    env: Mapping[str, str] | None
    nested: bool


def model_pin(subject: Subject) -> Iterator[SourceError]:
    for each in subject.once(_all):
        model = _resolved(each.launch.model, each)
        if model and re.fullmatch(each.launch.cli.aliases, model):
            yield each.place.error(
                f"{_what(each)} asks for `{model}`, which names another model with each release",
                "write the model's full id",
            )
        elif not model and each.launch.cli.is_built_in:
            yield from _unpinned(subject, each, "model")


def effort_pin(subject: Subject) -> Iterator[SourceError]:
    for each in subject.once(_all):
        if each.launch.cli.efforts and not _resolved(each.launch.effort, each):
            yield from _unpinned(subject, each, "effort")


def undeclared_cli(subject: Subject) -> Iterator[SourceError]:
    return strangers(subject.cell, subject.scan)


def model_allowed(subject: Subject) -> Iterator[SourceError]:
    for each in subject.once(_all):
        yield from _outside(each, "model", each.launch.model, subject.policy.models)


def effort_allowed(subject: Subject) -> Iterator[SourceError]:
    for each in subject.once(_all):
        yield from _outside(each, "effort", each.launch.effort, subject.policy.efforts)


def _all(subject: Subject) -> list[_Placed]:
    cell = subject.cell
    envs: dict[Owner | None, Mapping[str, str]] = {step.owner: step.env for step in cell.steps}
    for seat in cell.seats:
        envs[Owner(seat.id)] = seat.env
        envs.update((Owner(task.id), task.env) for task in seat.tasks)
    placed = []
    for each in subject.scan.found:
        script, told = each.script, each.route is Route.TOLD
        in_shell = not told and (script in subject.scan.scripts or script.path.suffix == ".kdl")
        context, env = (script.text, envs.get(script.owner)) if in_shell else ("", None)
        placed.append(_Placed(each.launch, subject.launch_place(each), context, env, told))
    return placed


def _unpinned(subject: Subject, each: _Placed, what: str) -> Iterator[SourceError]:
    if any(script.grader and script.text == each.context for script in subject.scan.scripts):
        yield each.place.error(f"this grader pins no {what}", f'add {what}="..." to it')
    elif not _may_be_passed_in(each, what):
        flag = each.launch.cli.pin_flags[what == "effort"]
        yield each.place.error(f"{_what(each)} pins no {what}", f"add {flag}")


def _outside(
    each: _Placed, what: str, written: str | None, allowed: tuple[str, ...]
) -> Iterator[SourceError]:
    value = _resolved(written, each)
    if allowed and value and "$" not in value and not any(fnmatchcase(value, a) for a in allowed):
        yield each.place.error(
            f"{_what(each)} uses the {what} `{value}`, which cellrun.kdl does not allow",
            f"use {' or '.join(allowed)}, or add it to `{what}s` in cellrun.kdl",
        )


def _resolved(written: str | None, each: _Placed) -> str | None:
    """A variable's value, if the script or the cell's `env` gives it. Otherwise it stays."""
    for _ in range(4):
        if not (variable := _VARIABLE.fullmatch(written or "")):
            break
        name, default = variable[1] or variable[2], variable[3]
        values = [value for value in _assigned(name, each.context) if value != written]
        if len(values) > 1:
            break
        if known := next(iter(values), None) or (each.env or {}).get(name) or default:
            written = known
        elif each.place.path.suffix == ".kdl" and each.env is not None:
            # A seat inherits next to nothing, so a name that its command never sets is empty.
            is_set = len(re.findall(rf"\b{name}\b", each.context)) > 1 or _sources(each.context)
            return written if is_set else None
    return written


def _assigned(name: str, script: str) -> list[str]:
    pattern = rf"""(?m)^[^#\n]*?(?<![\w-]){name}=("[^"]*"|'[^']*'|\([^)]*\)|[^\s;]*)"""
    return [value.strip("\"'") for value in re.findall(pattern, script)]


def _sources(script: str) -> bool:
    return any(call.words[0] in (".", "source") for call in shell.calls(script))


def _may_be_passed_in(each: _Placed, what: str) -> bool:
    """Whether an array, "$@" or a variable of flags could hold the pin."""
    flag = re.compile(r"--model\b|-m\s|\bmodel=" if what == "model" else r"effort\b")
    for more in filter(None, map(_MORE_ARGUMENTS.match, each.launch.args)):
        name = more[1] or more[2]
        values = [*_assigned(rf"{name}\+?", each.context), (each.env or {}).get(name, "")]
        if not name or any(map(flag.search, values)) or (more[1] and _sources(each.context)):
            return True
    return False


def _what(each: _Placed) -> str:
    name = each.launch.harness
    return f"the `{name}` launch in this prompt" if each.nested else f"this `{name}` launch"
