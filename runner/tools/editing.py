"""`st2 agent desired-state`, `rename` and `describe`: the verbs that edit a declaration."""

from __future__ import annotations

import os

from runner.tools import inspection
from runner.tools.verbs import Args, Group, Option, UsageError, verb
from runner.util.errors import suggestion
from runner.util.quickjson import dumps
from runner.util.text import printable

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from runner.daemon.edits import Edited

_OPTIONS = (Option("--json", "Print JSON"), *inspection.WHERE)
_CLEAR = Option("--clear", "Remove it")


@verb("ID STATE", Option("--reason TEXT", "Why. Required unless STATE is running"), *_OPTIONS)
def desired_state(args: Args) -> None:
    """Declare an agent running, suspended or retired. The next pass acts on it.

    st2 agent desired-state lab.dev suspended --reason "waiting for review"
    """
    from runner.daemon.edits import set_desired_state
    from runner.spec.desired import Desired, RunState
    from runner.spec.node import kdl_string

    name, word = args.words
    if word not in (known := [*map(str, RunState)]):
        raise UsageError(f"unknown state {word!r}", suggestion(word, known))
    desired, target = Desired(RunState(word), args.get("--reason")), inspection.flagged_target(args)
    edited = _attempt(
        args, {"desiredState": word}, lambda actor: set_desired_state(target, name, actor, desired)
    )
    if args.has("--json"):
        print(dumps(_receipt(edited) | {"desired_state": word, "reason": desired.reason}))
    else:
        reason = f" reason={kdl_string(desired.reason)}" if desired.reason else ""
        print(f"{edited.agent.bus_id} desired-state {word}{reason} ({_receipt(edited)['result']})")


@verb("ID [TEXT]", _CLEAR, *_OPTIONS)
def rename(args: Args) -> None:
    """Set the name under which an agent is shown. Its id stays as it is.

    st2 rename lab.dev "Parser team"
    """
    _label(args, "name")


@verb("ID [TEXT]", _CLEAR, *_OPTIONS)
def describe(args: Args) -> None:
    """Set an agent's description.

    st2 describe lab.dev "Owns the parser and its tests"
    """
    _label(args, "description")


def _label(args: Args, field: str) -> None:
    from runner.daemon.edits import set_label
    from runner.spec.node import kdl_string

    name, *given = args.words
    if bool(given) == args.has("--clear"):
        raise UsageError("give either TEXT or --clear")
    text, target = next(iter(given), None), inspection.flagged_target(args)
    edited = _attempt(args, {"field": field}, lambda it: set_label(target, name, it, field, text))
    if args.has("--json"):
        more = {"field": field, "value": text, "retired": edited.agent.retired}
        print(dumps(_receipt(edited) | more))
    elif text is None:
        print(f"{edited.agent.bus_id} {field}: {'cleared' if edited.changed else 'already clear'}")
    else:
        done = "set to" if edited.changed else "already"
        print(printable(f"{edited.agent.bus_id} {field}: {done} {kdl_string(text)}"))


def _attempt(args: Args, asked: dict[str, str], edit: Callable[[str], Edited]) -> Edited:
    from runner.daemon.edits import EditRefusedError

    try:
        return edit(os.environ.get("ST_AGENT", ""))
    except EditRefusedError as error:
        if args.has("--json"):
            refusal = {"result": "error", "code": error.code, "identity": args.words[0]}
            print(dumps(refusal | asked | {"error": error.message}))
        error.message = printable(f"{error.code}: {error.message}")
        raise


def _receipt(edited: Edited) -> dict[str, object]:
    return {"result": "changed" if edited.changed else "unchanged", "identity": edited.agent.bus_id}


AGENT = Group("Edit an agent's declaration.", {"desired-state": desired_state})
