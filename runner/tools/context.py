"""`st2 context`."""

import sys

from runner.bus import context
from runner.tools import selection
from runner.tools.selection import COMMON
from runner.tools.verbs import Args, Group, Option, verb


@verb(
    "[ID]",
    Option("--decisions", "Print the decisions instead"),
    Option("--full", "Print both"),
    Option("--fresh-within SECS", "Print nothing if now.md is older than this"),
    *COMMON,
)
def read(args: Args) -> None:
    """Print now.md, the note of what you are doing."""
    args.exclusive("--decisions", "--full", "--fresh-within")
    box = selection.box(args)
    if not (args.has("--decisions") or args.has("--full")):
        selection.show(context.read_now(box, args.number("--fresh-within")))
        return
    lines = context.decisions(box)
    if args.has("--full"):
        lines = [context.read_now(box).strip(), *(["# decisions/", *lines] if lines else [])]
    selection.show("".join(f"{line}\n" for line in lines if line))


@verb("[ID]", *COMMON)
def write(args: Args) -> None:
    """Replace now.md from standard input.

    echo "Item 3 of 5 is next." | st2 context write
    """
    box, content = selection.box(args), selection.read_input("pipe the new now.md in")
    context.write_now(box, content)
    print(f"context: wrote now.md ({len(content)} bytes)", file=sys.stderr)


@verb("[ID]", Option("--decision TEXT", "One line"), Option("--why TEXT", "One line"), *COMMON)
def append(args: Args) -> None:
    """Record a decision.

    st2 context append --decision "Keep the old name" --why "Two callers use it"
    """
    decision, why = args.require("--decision"), args.require("--why")
    print(context.append_decision(selection.box(args), decision, why))


CONTEXT = Group(
    "Keep notes that outlast a restart or a compaction",
    {"read": read, "write": write, "append": append},
)
