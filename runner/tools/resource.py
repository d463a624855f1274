"""`st2 resource`."""

from runner.bus import links
from runner.bus.header import split_list
from runner.tools import selection
from runner.tools.selection import COMMON, show
from runner.tools.verbs import Args, Group, Option, verb
from runner.util.text import plural


@verb(
    "URL",
    Option("--title TEXT", "What it is"),
    Option("--tag A,B", "Labels, separated by commas"),
    Option("--relation TEXT", "What it is to you, such as `owns`"),
    Option("--body-stdin", "Read notes from standard input"),
    *COMMON,
)
def add(args: Args) -> None:
    """Keep a link, and print its file name."""
    body = selection.read_input("pipe the body in") if args.has("--body-stdin") else b""
    name = links.add_link(
        selection.box(args, 1),
        args.words[0],
        title=args.get("--title"),
        tags=split_list(",".join(args.all("--tag"))),
        relation=args.get("--relation"),
        body=body.decode(errors="surrogateescape"),
    )
    print(name)


@verb("[ID]", *COMMON)
def ls(args: Args) -> None:
    """List the links."""
    box = selection.box(args)
    rows = [f"{each.name}  {each.url}  {each.title or ''}".rstrip() for each in links.links(box)]
    show("\n".join([f"# {plural(len(rows), 'resource')} for {box.id}", *rows, ""]))


@verb("[ID] FILE", *COMMON)
def read(args: Args) -> None:
    """Print a link."""
    link = links.find_link(selection.box(args, 1), args.words[-1])
    tags = ", ".join(link.tags)
    fields = {"url": link.url, "title": link.title, "tags": tags, "relation": link.relation}
    show(selection.labelled(fields, 10) + (f"\n{link.body}" if link.body.strip() else ""))


@verb("[ID] FILE", *COMMON)
def remove(args: Args) -> None:
    """Delete a link."""
    links.remove_link(selection.box(args, 1), args.words[-1])
    print("removed")


RESOURCE = Group(
    "Keep links to things outside the bus", {"add": add, "ls": ls, "read": read, "remove": remove}
)
