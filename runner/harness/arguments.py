"""Reading a command line as the CLIs' own parsers do."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

Options = dict[str, list[str]]


@dataclass(frozen=True)
class Argument:
    """An option with its values, or a plain word, whose name is empty."""

    name: str
    values: list[str]
    span: slice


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
        for each in self._arguments(args):
            options.setdefault(each.name, []).extend(each.values)
        return options, options.pop("", [])

    def replacing(
        self, args: Sequence[str], is_old: Callable[[Argument], bool], new: Sequence[str], at: int
    ) -> list[str]:
        """With `new` in place of the old options, or at the index `at` if there are none."""
        spans = [each.span for each in self._arguments(args) if is_old(each)] or [slice(at, at)]
        changed = list(args)
        for span in reversed(spans):
            changed[span] = new if span is spans[0] else ()
        return changed

    def _arguments(self, args: Sequence[str]) -> Iterator[Argument]:
        rest = list(reversed(args))
        while rest:
            start, argument = len(args) - len(rest), rest.pop()
            name, attached, value = argument.partition("=")
            if argument == "--":
                yield Argument("", rest[::-1], slice(start, len(args)))
                return
            if not name.startswith("-") or name == "-" or " " in name:
                yield Argument("", [argument], slice(start, start + 1))
                continue
            if not name.startswith("--") and len(name) > 2:
                name, attached, value = argument[:2], argument[2:], argument[2:]
                if not self.takes_a_value(name):  # `-pc` is `-p -c`.
                    rest.append(f"-{attached}")
                    attached = ""
            values = [value] if attached else self._take(name, rest)
            yield Argument(name, values, slice(start, len(args) - len(rest)))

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


def as_last_word(prompt: str | None) -> list[str]:
    return [] if prompt is None else ["--", prompt] if prompt.startswith("-") else [prompt]
