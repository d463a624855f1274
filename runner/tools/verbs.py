"""A small command-line grammar, because importing `argparse` would double each call's time."""

from __future__ import annotations

import os
import sys

from runner.util.errors import UserError, suggestion
from runner.util.text import aligned

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Mapping, Sequence

    Members = dict[str, "Verb | Group | str"]
    Action = Callable[["Args"], int | None]


class UsageError(UserError):
    """The command line is wrong."""


class Option:
    """Declared as it reads in the help: `-m, --message TEXT`."""

    def __init__(self, spelling: str, help: str) -> None:
        words = spelling.replace(",", "").split()
        self.names = [word for word in words if word.startswith("-")]
        self.metavar = None if words[-1].startswith("-") else words[-1]
        self.help = help


class Args:
    """A parsed command line. Options are known by their last, long name."""

    def __init__(self) -> None:
        self.words: list[str] = []
        self.given: list[tuple[str, str]] = []

    def has(self, name: str) -> bool:
        return bool(self.all(name))

    def all(self, name: str) -> list[str]:
        return [value for given, value in self.given if given == name]

    def get(self, name: str) -> str | None:
        values = self.all(name)
        return values[-1] if values else None

    def require(self, name: str) -> str:
        if (value := self.get(name)) is None:
            raise UsageError(f"{name} is required")
        return value

    def number(self, name: str) -> float | None:
        if (value := self.get(name)) is None:
            return None
        if not (value.isascii() and value.replace(".", "", 1).isdigit()):
            raise UsageError(f"{name} takes a number, not {value!r}")
        return float(value)

    def exclusive(self, *names: str) -> None:
        if len(both := [name for name in names if self.has(name)]) > 1:
            raise UsageError(f"{both[0]} cannot be used with {both[1]}")


class Verb:
    """`words` reads like `[ID] FILE`. If it ends in `...`, the first word ends the options."""

    def __init__(self, run: Action, words: str, options: Sequence[Option]) -> None:
        self.run, self.words, self.options = run, words, options
        summary, _, example = (run.__doc__ or "").partition("\n\n")
        self.summary, self.example = summary.removesuffix("."), example.strip()


def verb(words: str, *options: Option) -> Callable[[Action], Verb]:
    """Makes a verb of a function, whose docstring is its summary and then an example."""
    return lambda run: Verb(run, words, options)


class Group:
    """A member may be named as `module:ATTRIBUTE`, to be imported only when it is called."""

    def __init__(self, summary: str, members: Members, **aliases: str) -> None:
        self.summary, self.members, self.aliases = summary, members, aliases

    def member(self, name: str) -> Verb | Group:
        found = self.members.get(self.aliases.get(name, name))
        if found is None:
            raise UsageError(f"unknown command {name!r}", suggestion(name, [*self.members]))
        if not isinstance(found, str):
            return found
        module, _, attribute = found.partition(":")
        loaded: Verb | Group = getattr(__import__(module, fromlist=[attribute]), attribute)
        return loaded


class HelpWanted(Exception):  # noqa: N818
    pass


def dispatch(
    name: str,
    top: Group,
    argv: list[str],
    *,
    anywhere: str,
    prefix: str,
    usage_exit: int,
    refused: Mapping[str, str],
) -> int:
    """Run a command line. The option `anywhere`, with its value, may also precede the verb.

    `refused` has the commands and options that only the original tool has, each with a hint.
    """
    path, rest, early = [name], list(argv), list[str]()
    current: Verb | Group = top
    try:
        while isinstance(current, Group):
            if not rest:
                raise UsageError("a command is required")
            word = rest.pop(0)
            if word.partition("=")[0] == anywhere:
                early += [word] if "=" in word or not rest else [word, rest.pop(0)]
            elif word == "help" and rest:
                rest.append("--help")
            elif word in ("-h", "--help", "help"):
                raise HelpWanted
            else:
                for words in ([word, *rest[:1]], [word.partition("=")[0]]):
                    _refuse(" ".join([*path[1:], *words]), refused)
                current = current.member(word)
                path.append(word)
        code = current.run(parse(current, early + rest, refused)) or 0
        sys.stdout.flush()
    except HelpWanted:
        print(help_text(path, current))
        return 0
    except UsageError as error:
        print(f"error: {error}\n\n{help_text(path, current)}", file=sys.stderr)
        return usage_exit
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
        return 0
    except (UserError, OSError) as error:
        print(f"{prefix}{error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return code


def _refuse(called: str, refused: Mapping[str, str]) -> None:
    if called in refused:
        raise UserError(f"cellrun does not support `{called}`", refused[called])


def parse(called: Verb, tokens: list[str], refused: Mapping[str, str]) -> Args:
    args = Args()
    options = {name: option for option in called.options for name in option.names}
    wanted = called.words.split()
    takes_the_rest = called.words.rstrip("]").endswith("...")
    rest = tokens[::-1]
    while rest:
        token = rest.pop()
        name, equals, value = token.partition("=")
        if option := options.get(name):
            if option.metavar and not equals and not rest:
                raise UsageError(f"{name} needs a value: {name} {option.metavar}")
            if equals and not option.metavar:
                raise UsageError(f"{name} takes no value")
            value = rest.pop() if option.metavar and not equals else value
            args.given.append((option.names[-1], value))
        elif token == "--":
            args.words += rest[::-1]
            break
        elif token in ("-h", "--help") and "ARGS" not in called.words:
            raise HelpWanted
        elif token.startswith("-") and token != "-" and "ARGS" not in called.words:
            _refuse(name, refused)
            raise UsageError(f"unknown option {name}", suggestion(name, [*options]))
        elif takes_the_rest:
            args.words += [token, *rest[::-1]]
            break
        else:
            args.words.append(token)
    required = [word for word in wanted if not word.startswith("[")]
    if len(args.words) < len(required):
        raise UsageError(f"{required[len(args.words)]} is missing")
    if len(args.words) > len(wanted) and not takes_the_rest:
        raise UsageError(f"unexpected argument {args.words[len(wanted)]!r}")
    return args


def help_text(path: list[str], command: Verb | Group) -> str:
    name = " ".join(path)
    if isinstance(command, Group):
        rows = [(each, command.member(each).summary) for each in command.members]
        more = f"`{name} <COMMAND> --help` says more."
        parts = [f"Usage: {name} <COMMAND>", _table("Commands", rows), more]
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
