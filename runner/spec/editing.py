"""Setting one child of a KDL node in place, so that every other character stays as it is."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from runner.spec.kdl import parse_kdl
from runner.spec.node import Node
from runner.util.errors import UserError

_LINE_END = re.compile(r"\r\n|\r|\n")
_Splice = tuple[int, int, str]
"""A start and an end in the text as it is parsed, and what goes between them."""


class UnsafeEditError(UserError):
    """The edit cannot be made without changing something else."""


def parse_source(source: str, path: Path) -> Node:
    """`source` may have a byte order mark and any line ends."""
    return parse_kdl(_plain(source), path)


def with_child(source: str, path: Path, index: int, names: Sequence[str], new: str | None) -> str:
    """In the top-level node at `index`, put `new` in place of all children with these names."""
    while True:
        document = parse_source(source, path)
        parent, text = document.children[index], _plain(source)
        if not parent.span:
            raise UnsafeEditError(f"{path} is KDL 1", "rewrite it as KDL 2, or edit it by hand")
        children, old = list(parent.children), parent.all(*names)
        at = max((n for n, it in enumerate(children) if it.name in names), default=len(children))
        is_last_step = new is not None and len(old) <= 1
        if new is not None and is_last_step:
            children[at : at + 1] = parse_kdl(new, path).children
            splices = [(*_span(old[0]), new)] if old else list(_insertions(text, parent, new))
        elif old:
            splices = list(_deletions(text, children.pop(at)))
        else:
            return source
        wanted = list(document.children)
        wanted[index] = replace(parent, children=tuple(children))
        results = (_spliced(source, *splice) for splice in splices)
        if (found := next((it for it in results if _means(it, path, wanted)), None)) is None:
            raise UnsafeEditError(f"{parent.place}: no safe place for the edit", "edit it by hand")
        if is_last_step:
            return found
        source = found


def _insertions(text: str, parent: Node, new: str) -> Iterator[_Splice]:
    end = _span(parent)[1]
    if text[end - 1] == "}":
        before = _before(text, end - 1)
        if not before.strip():
            first = _before(text, _span(parent.children[0])[0]) if parent.children else "{"
            line = end - 1 - len(before)
            yield line, line, f"{f'{before}  ' if first.strip() else first}{new}\n"
        if parent.children:
            yield (last := _span(parent.children[-1])[1]), last, f"; {new}"
        yield end - 1, end - 1, f"{'' if before.endswith(' ') else ' '}{new} "
    yield end, end, f" {{ {new} }}"


def _deletions(text: str, node: Node) -> Iterator[_Splice]:
    start, end = _span(node)
    before = _before(text, start)
    if not before.strip() and (rest := re.compile(r"[ \t]*;?[ \t]*\n").match(text, end)):
        yield start - len(before), rest.end(), ""
    if before.rstrip().endswith(";"):
        yield start - len(before) + before.rindex(";"), end, ""
    rest = re.compile(r"[ \t]*;?[ \t]*").match(text, end)
    yield start, rest.end() if rest else end, ""


def _spliced(source: str, start: int, end: int, new: str) -> str:
    def offset(parsed: int) -> int:
        at = parsed + source.startswith("\ufeff")
        for pair in re.finditer("\r\n", source):
            at += pair.start() < at
        return at

    ends = _LINE_END.findall(source, 0, offset(start)) or ["\n"]
    return source[: offset(start)] + new.replace("\n", ends[-1]) + source[offset(end) :]


def _means(source: str, path: Path, wanted: list[Node]) -> bool:
    try:
        edited = parse_source(source, path).children
    except UserError:
        return False
    return list(edited) == wanted and all(node.span for node in edited)


def _plain(source: str) -> str:
    return _LINE_END.sub("\n", source.removeprefix("\ufeff"))


def _before(text: str, offset: int) -> str:
    """What precedes an offset on its line."""
    return text[text.rfind("\n", 0, offset) + 1 : offset]


def _span(node: Node) -> tuple[int, int]:
    assert node.span
    return node.span
