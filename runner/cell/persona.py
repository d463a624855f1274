"""A persona that cellrun supplies to a seat, from a file outside its workspace."""

import os
from pathlib import Path

from runner.cell.grammar.short_seat import BUS_LESSON
from runner.cell.model import Seat
from runner.cell.variant import Change
from runner.spec.place import Place
from runner.util.text import read_text

LARGEST_PERSONA = 1 << 20
MOST_FILES = 100


def persona_files(seat: Seat | Change) -> dict[Path, str]:
    """The persona and all that it imports, each with its text less the lines that import."""
    files: dict[Path, str] = {}
    pending = [(seat.persona.source, seat.persona.place)] if seat.persona else []
    for path, place in pending:
        if os.path.realpath(path) in map(os.path.realpath, files):
            continue
        if not os.path.isfile(path):
            name = os.path.relpath(path, place.path.parent)
            raise place.error(
                f"the persona file {name} does not exist",
                f"create it, or correct the path, which is relative to {place.path.name}",
            )
        if len(files) == MOST_FILES:
            raise place.error(f"a persona has at most {MOST_FILES} files")
        files[path] = text = read_text(path, LARGEST_PERSONA)
        if "@" in text:
            from runner.spec.markdown import Markdown

            markdown = Markdown(text)
            files[path] = markdown.without_imports
            pending += ((path.parent / it.path, Place(path, it.line)) for it in markdown.imports)
    return files


def supplied_text(seat: Seat) -> str:
    """All that cellrun tells a seat through its private settings."""
    return joined([*persona_files(seat).values(), BUS_LESSON if seat.is_short else ""])


def joined(texts: list[str]) -> str:
    return "\n".join(f"{text.strip()}\n" for text in texts if text.strip())
