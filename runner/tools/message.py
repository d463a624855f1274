"""`st2 message`."""

import sys

from runner.bus.box import Box, thread
from runner.bus.directory import Directory
from runner.bus.header import split_list
from runner.bus.message import Message
from runner.tools import selection
from runner.tools.selection import COMMON, show
from runner.tools.verbs import Args, Group, Option, verb
from runner.util.errors import UserError, nearest
from runner.util.quickjson import dumps
from runner.util.text import one_line, plural

_TEXT = Option("-m, --message TEXT", "The body (default: standard input)")
_SUBJECT = Option("--subject TEXT", "One line, shown when the recipient is woken")
_ARCHIVE = Option("--archive", "Look in the archive")
_JSON = Option("--json", "Print JSON")


@verb(
    "TO",
    _TEXT,
    _SUBJECT,
    Option("--in-reply-to FILE", "The message that this answers"),
    Option("--tags A,B", "Labels, separated by commas"),
    *COMMON,
)
def send(args: Args) -> None:
    """Send a message, and print its file name.

    st2 message send team.lead --subject "tests pass" -m "Fixed in 3f2a1c9."
    """
    recipient, sender, directory = args.words[0], selection.actor(args), selection.directory(args)
    box, body = directory.box(recipient), _body(args)
    warning = None if directory.knows(recipient) else _stranger(directory, recipient)
    subject, answers = args.get("--subject"), args.get("--in-reply-to")
    tags = split_list(args.get("--tags"))
    name = box.deliver(sender, body, subject=subject, in_reply_to=answers, tags=tags)
    print(name)
    if warning:
        print(warning, file=sys.stderr)


@verb("FILE", _TEXT, _SUBJECT, *COMMON)
def reply(args: Args) -> None:
    """Answer a message on its thread. This does not archive it.

    st2 message reply 1767225600000-k3v9qa.md -m "On it."
    """
    sender, directory = selection.actor(args), selection.directory(args)
    original = directory.box(sender).find(args.words[0])
    if not original.sender:
        raise UserError(f"{original.name} does not say who sent it", "use `st2 message send TO`")
    subject = original.subject
    if subject and not subject.lower().startswith("re:"):
        subject = f"re: {subject}"
    box = directory.box(original.sender)
    subject = args.get("--subject") or subject
    print(box.deliver(sender, _body(args), subject=subject, in_reply_to=original.name))


@verb(
    "[ID]",
    _ARCHIVE,
    Option("--orphan", "Look in the flat box <catalog>/<ID>, even if ID is declared"),
    Option("--count", "Print only how many there are"),
    Option("--from ID", "Only those from this sender"),
    Option("--since MS", "Only those after this Unix time in milliseconds"),
    _JSON,
    Option("--include-body", "With --json, include each body"),
    *COMMON,
)
def ls(args: Args) -> None:
    """List unread messages, oldest first."""
    sender, since = args.get("--from"), args.number("--since")
    if args.has("--orphan"):
        box = Box.flat(selection.root(args), args.words[0] if args.words else selection.actor(args))
    else:
        box = selection.box(args)
    messages = [
        each
        for each in (box.archived() if args.has("--archive") else box.unread())
        if sender in (None, each.sender) and (since is None or each.ts > since)
    ]
    if args.has("--count"):
        print(len(messages))
    elif args.has("--json"):
        print(dumps([each.to_json(body=args.has("--include-body")) for each in messages]))
    else:
        folder = "archive" if args.has("--archive") else "inbox"
        heading = f"# {plural(len(messages), 'message')} in {box.id} {folder}\n"
        show(heading + "".join(map(_row, messages)))


@verb("[ID] FILE", _ARCHIVE, Option("--raw", "Print the file as it is"), _JSON, *COMMON)
def read(args: Args) -> None:
    """Print a message. FILE is its name from `ls`, or the id from a DING."""
    message = selection.box(args, 1).find(args.words[-1], archive_first=args.has("--archive"))
    if args.has("--raw"):
        show(message.raw)
    elif args.has("--json"):
        print(dumps(message.to_json()))
    else:
        fields = {
            "from": message.sender or "<unknown>",
            "subject": message.subject,
            "in-reply-to": message.in_reply_to,
            "tags": ", ".join(message.tags),
        }
        show(f"{selection.labelled(fields, 13)}\n{message.body}")


@verb("[ID] FILE", *COMMON)
def archive(args: Args) -> None:
    """Mark a message as handled."""
    selection.box(args, 1).put_away(args.words[-1])
    print("archived")


@verb("[ID] FILE", Option("--tree", "Indent each reply under what it answers"), *COMMON)
def show_thread(args: Args) -> None:
    """List the whole conversation that a message is part of."""
    rows = thread(selection.directory(args).everyone(), args.words[-1])
    if not rows:
        raise UserError(f"no message {args.words[-1]!r} on this bus", "give its whole file name")
    if not args.has("--tree"):
        rows = sorted(((0, message) for _, message in rows), key=lambda row: row[1].name)
    show("".join("  " * depth + _row(message) for depth, message in rows))


def _body(args: Args) -> str:
    if (text := args.get("--message")) is not None:
        return text
    return selection.read_input('give the text with -m "..."').decode(errors="surrogateescape")


def _row(message: Message) -> str:
    sender, subject = message.sender or "<unknown>", message.subject or "(no subject)"
    return f"{message.name}  from {_plain(sender)}  {_plain(subject)}\n"


def _plain(text: str) -> str:
    return text if text.isprintable() else one_line(text)


def _stranger(directory: Directory, recipient: str) -> str:
    match = nearest(recipient, [box.id for box in directory.everyone()])
    advice = f"did you mean '{match}'?" if match else "`st2 agents` lists who is here."
    return f"warning: nobody on this bus is called '{recipient}', so nobody may read this; {advice}"


MESSAGE = Group(
    "Send and read messages. To drain your inbox: ls, then read, act on and archive each one.",
    {
        "send": send,
        "reply": reply,
        "ls": ls,
        "read": read,
        "archive": archive,
        "thread": show_thread,
    },
    list="ls",
)
