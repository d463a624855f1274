"""The short form of a seat: `claude model="..."` in place of `command` and `ding`."""

import re
import shlex

from runner.harness.base import Harness
from runner.harness.intent import Intent, Permissions
from runner.harness.table import HARNESSES
from runner.spec.node import Node

BOOT_PROMPT = (
    "You have just started in an eval. Drain your inbox once with st2 message, then set your "
    "status to available and stand by for a DING. After each DING, drain it again: act on each "
    "message, then archive it."
)
BUS_LESSON = """\
## The bus

You are `$ST_AGENT`, and you talk to others only through `st2 message`: `ls`, `read`, `send`,
`reply` and `archive`. Each has `--help`.

When you start, drain your inbox once: read each message, act on it, and archive it. Then stand by.
A line that starts with `[DING]` arrives when you have mail: drain your inbox again then. While you
wait for someone, end your turn.
"""
MODEL_NAME = re.compile(r"\w[\w.:/@\[\]+-]{0,199}", re.ASCII)


def seat_command(
    harness: Harness,
    model: str,
    effort: str | None,
    prompt: str = BOOT_PROMPT,
    permissions: Permissions = Permissions.FULL,
) -> str:
    intent = Intent(model=model, effort=effort, permissions=permissions, prompt=prompt)
    return shlex.join([harness.name, *harness.args_for(intent)])


def short_form(seat: Node) -> Node | None:
    """The node that names the seat's harness, if it has one."""
    found = seat.all("command", *HARNESSES)
    for other in (each for each in found if each.name != found[0].name):
        raise other.error(f"a seat has `{found[0].name}` or `{other.name}`", "remove one of them")
    return seat.optional(found[0].name) if found and found[0].name in HARNESSES else None


def short_command(node: Node) -> str:
    harness = HARNESSES[node.allow().shape(0, "model", "effort", "permissions").name]
    if (model := node.option("model")) is None:
        raise node.error(f"`{node.name}` has no model", f'add model="{harness.usual_model}"')
    kinds = [*map(str, Permissions)]
    kind = node.read("permissions", lambda _, it: node.one_of(it, kinds, "kind of permissions"))
    effort = node.read("effort", lambda _, it: node.one_of(it, harness.efforts, "effort"))
    permissions = Permissions(kind or Permissions.FULL)
    return f"exec {seat_command(harness, model_name(node, model), effort, permissions=permissions)}"


def model_name(node: Node, text: str) -> str:
    if not MODEL_NAME.fullmatch(text):
        raise node.error(f"{text!r} is not the name of a model", "write the model's full id")
    return text
