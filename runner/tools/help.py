"""`--help`, from a verb's own declaration."""

from runner.tools.verbs import Group, Option, Verb
from runner.util.text import aligned


def help_text(path: list[str], command: Verb | Group) -> str:
    name = " ".join(path)
    if isinstance(command, Group):
        rows = [(each, command.member(each).summary) for each in command.members]
        parts = [
            f"Usage: {name} <COMMAND>",
            _table("Commands", rows),
            f"`{name} <COMMAND> --help` says more.",
        ]
    else:
        parts = [
            f"Usage: {name} [OPTIONS] {command.words}".rstrip(),
            _table("Options", [(_spelling(option), option.help) for option in command.options]),
            f"Example:\n  {command.example}" if command.example else "",
        ]
    return "\n\n".join(filter(None, [command.summary, *parts]))


def _spelling(option: Option) -> str:
    return ", ".join(option.names) + (f" <{option.metavar}>" if option.metavar else "")


def _table(title: str, rows: list[tuple[str, str]]) -> str:
    return "\n".join([f"{title}:", *aligned(rows, "  ")]) if rows else ""
