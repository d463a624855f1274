"""Reading a command line as the CLIs' own parsers do."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

Options = dict[str, list[str]]


@dataclass(frozen=True)
class Syntax:
    """The options that take values. Any other is a switch."""

    takes_one: Sequence[str]
    takes_many: Sequence[str] = ()
    may_take_one: Sequence[str] = ()

    def takes_a_value(self, name: str) -> bool:
        return name in self.takes_one or name in self.takes_many or name in self.may_take_one

    def split(self, args: Sequence[str]) -> tuple[Options, list[str]]:
        """The options with their values, and the words that are left."""
        options: Options = {}
        words: list[str] = []
        rest = list(reversed(args))
        while rest:
            argument = rest.pop()
            name, attached, value = argument.partition("=")
            if argument == "--":
                words += reversed(rest)
                break
            if not name.startswith("-") or name == "-" or " " in name:
                words.append(argument)
                continue
            if not name.startswith("--") and len(name) > 2:
                name, attached, value = argument[:2], argument[2:], argument[2:]
                if not self.takes_a_value(name):  # `-pc` is `-p -c`.
                    rest.append(f"-{attached}")
                    attached = ""
            options.setdefault(name, []).extend([value] if attached else self._take(name, rest))
        return options, words

    def _take(self, name: str, rest: list[str]) -> list[str]:
        if not (rest and self.takes_a_value(name)):
            return []
        if name in self.may_take_one:
            return [] if rest[-1].startswith("-") else [rest.pop()]
        values = [rest.pop()]
        while name in self.takes_many and rest and not rest[-1].startswith("-"):
            values.append(rest.pop())
        return values


def last(options: Mapping[str, list[str]], *names: str) -> str | None:
    return next((options[name][-1] for name in names if options.get(name)), None)
