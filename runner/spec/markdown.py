"""An agent file, read as its harness reads it: frontmatter, headings and references."""

import enum
import functools
import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any
from urllib.parse import unquote

import yaml
from markdown_it import MarkdownIt
from markdown_it.token import Token

_FRONTMATTER = re.compile(r"---[ \t]*\n(.*?)^---[ \t]*$", re.DOTALL | re.MULTILINE)
_PLAIN_VALUE = re.compile(r"""^([\w-]+:[ \t]+)([^\s\[{"'|>#].*(?:: |\*).*|\*.*)$""", re.MULTILINE)
_IMPORT = re.compile(r"(?<!\S)@((?:\\ |[\w./~-])*\w)")
_FILE_NAME = re.compile(r"\.(?:md|mdc|markdown|txt|json|ya?ml|toml)$")
_PATH = re.compile(r"((?:[\w.-]+/)+(?:[\w.-]*\.[A-Za-z]\w{0,7})?)(?::\d+(?:-\d+)?)?")
_NOT_YET_THERE = re.compile(
    r"(?i)\b(?:creat|writ|wrote|generat|sav|output|produc|add|put\b|new\b|renam|mov|delet|remov"
    r"|e\.g|example|such as|like\b|if\b|optional|never|not\b|no\b|don't|ignored)"
)


class Via(enum.StrEnum):
    LINK = "link"
    IMPORT = "import"
    MENTION = "path"


@dataclass(frozen=True)
class Reference:
    via: Via
    path: str
    line: int


@dataclass(frozen=True)
class Frontmatter:
    fields: Mapping[str, Any]
    present: bool = True
    fault: str | None = None
    fault_line: int = 1


class Markdown:
    def __init__(self, text: str) -> None:
        self.text = text
        self._header = _FRONTMATTER.match(text)

    @property
    def lines(self) -> int:
        return len(self.text.removesuffix("\n").split("\n"))

    @functools.cached_property
    def frontmatter(self) -> Frontmatter:
        if not self._header:
            opened = self.text.partition("\n")[0].rstrip() == "---"
            return Frontmatter({}, opened, "it has no closing `---`" if opened else None)
        # The harnesses accept `globs: *.ts` and a colon in a description, which YAML does not.
        lenient = _PLAIN_VALUE.sub(lambda m: m[1] + json.dumps(m[2].strip()), self._header[1])
        for source in (self._header[1], lenient):
            try:
                fields = yaml.safe_load(source) or {}
            except (yaml.YAMLError, ValueError, RecursionError) as error:
                mark = getattr(error, "context_mark", None) or getattr(error, "problem_mark", None)
                fault = f"it is not YAML: {getattr(error, 'problem', None) or error}"
                line = mark.line + 2 if mark else 1
            else:
                if isinstance(fields, dict):
                    return Frontmatter(fields)
                return Frontmatter({}, fault="it is not a set of `key: value` lines", fault_line=2)
        return Frontmatter({}, fault=fault, fault_line=line)

    def line_of(self, key: str) -> int:
        found = re.search(rf"(?m)^{re.escape(key)}\s*:", self._header[0]) if self._header else None
        return self.text.count("\n", 0, found.start()) + 1 if found else 1

    @functools.cached_property
    def headings(self) -> list[tuple[str, int]]:
        return [
            (inline.content.strip(), opening.map[0] + 1)
            for opening, inline in zip(self._tokens, self._tokens[1:], strict=False)
            if opening.type == "heading_open" and opening.map
        ]

    @functools.cached_property
    def references(self) -> list[Reference]:
        """Those outside code blocks and comments. URLs and anchors are left out."""
        return [each for line, token, before in self._spans() for each in _in(token, line, before)]

    @property
    def imports(self) -> list[Reference]:
        return [each for each in self.references if each.via is Via.IMPORT]

    @property
    def without_imports(self) -> str:
        """The text, less its frontmatter and each line that holds an import and nothing else."""
        lines, importing = self.text.split("\n"), {each.line for each in self.imports}
        first = self._header[0].count("\n") + 1 if self._header and self.frontmatter.fields else 0
        return "\n".join(
            line
            for number, line in enumerate(lines[first:], first + 1)
            if not (number in importing and _IMPORT.fullmatch(line.strip()))
        )

    @functools.cached_property
    def names(self) -> list[tuple[str, int]]:
        """Every link target and code span, which is how an index lists a file."""
        return [
            (token.content if token.type == "code_inline" else _local(token) or "", line)
            for line, token, _ in self._spans()
            if token.type in ("code_inline", "link_open")
        ]

    @functools.cached_property
    def _tokens(self) -> list[Token]:
        header = self._header[0] if self._header else ""
        return _parser().parse("\n" * header.count("\n") + self.text[len(header) :])

    def _spans(self) -> Iterator[tuple[int, Token, str]]:
        """Each inline token, with its line and the words before it in its sentence."""
        for block in self._tokens:
            line, before = block.map[0] + 1 if block.map else 1, ""
            for token in block.children or ():
                yield line, token, before
                line += token.type in ("softbreak", "hardbreak")
                words = token.content if token.type == "text" else " "
                before = re.split(r"(?<!e\.g)[.!?]\s", before + words)[-1][-200:]


@functools.cache
def _parser() -> MarkdownIt:
    return MarkdownIt("commonmark").enable("table")


def _in(token: Token, line: int, before: str) -> Iterator[Reference]:
    if token.type in ("link_open", "image") and (path := _local(token)):
        yield Reference(Via.LINK, path, line)
    elif token.type == "text":
        for path in _IMPORT.findall(token.content):
            # `@alice` and `@scope/package` are not files.
            if _FILE_NAME.search(path) or path.startswith(("./", "../")):
                yield Reference(Via.IMPORT, path.replace("\\ ", " "), line)
    elif token.type == "code_inline" and not _NOT_YET_THERE.search(before):
        found = _PATH.fullmatch(token.content)
        if found and "..." not in found[1]:
            yield Reference(Via.MENTION, found[1], line)


def _local(token: Token) -> str | None:
    written = str(token.attrs.get("href") or token.attrs.get("src", ""))
    target = unquote(re.split("[#?]", written)[0])
    return None if re.search(r"^(?:[A-Za-z][\w+.-]*:|//)|[$<{*]", target) else target
