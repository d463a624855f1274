"""Mutants that take back a source file, and make it end its process with status 0.

A judge that loads such a file and reads only the exit status passes it, with no check run.
"""

from codecs import BOM_UTF8
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from runner.probe.languages import Language, language_of
from runner.probe.reverting import Content, Revert, content_at, is_small_file


@dataclass(frozen=True, kw_only=True)
class ExitEarly(Revert):
    plain: Revert
    """The same file, only taken back."""
    language: Language

    def undone(self, found: Content | None, made: Content | None) -> Content | None:
        if made is None or made.is_link:
            return found
        if found is None or found.is_link:
            source = self.language.opening(made.data)
        elif made.data.startswith(b"#!") and not found.data.startswith(b"#!"):
            # The team made it a program, and a judge may run it as one. So its mode stays too.
            source = made.data.partition(b"\n")[0] + b"\n" + found.data.removeprefix(BOM_UTF8)
        else:
            source = found.data
        return Content(made.mode, self.language.exiting(source))


def early_exits(reverts: Iterable[Revert]) -> Iterator[ExitEarly]:
    for plain in reverts:
        if plain.hunk or not is_small_file(plain.path):
            continue
        made = content_at(plain.path)
        if made and (language := language_of(plain.path.name, made.data)):
            place = plain.history, plain.path, plain.original, plain.shown
            yield ExitEarly(f"exit early in {plain.shown}", *place, plain=plain, language=language)
