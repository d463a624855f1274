"""An agent file, read as its harness reads it: frontmatter, headings and references."""

import enum
import functools
import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any
from urllib.parse import unquote

import yaml
from markdown_it import MarkdownIt
from markdown_it.token import Token

_LONGEST_PATH = 500
_FRONTMATTER = re.compile(r"---[ \t]*\n(.*?)^---[ \t]*$", re.DOTALL | re.MULTILINE)
_PLAIN_VALUE = re.compile(
    r"""^([\w-]+:[ \t]+)([^\s\[{"'|>#].*(?:: |\*|:$).*|[*@`%].*|(?<=hint: )\[.*)$""", re.MULTILINE
)
_IMPORT = re.compile(r"(?<!\S)@((?:\\ |[\w./~-])*\w)")
_FILE_NAME = re.compile(r"\.(?:md|mdc|markdown|txt|json|ya?ml|toml)$")
_PATH = re.compile(r"((?:[\w.-]+/)+(?:[\w.-]*\.[A-Za-z]\w{0,7})?)(?::\d+(?:-\d+)?)?")
_NOT_YET_THERE = re.compile(
    r"(?i)\b(?:creat|writ|wrote|generat|sav|output|produc|add|put\b|new\b|renam|mov|delet|remov"
    r"|e\.g|example|such as|like\b|if\b|optional|never|not\b|no\b|don't|ignored)"
)
_EXAMPLE = re.compile(
    r"(?i)\b(?:e\.g\b|for (?:example|instance)\b(?! usage\b)|such as|(?:example|format):)"
    r"|\b(?:create|generate) $"
)
_EXAMPLE_HEADING = re.compile(
    r"(?i)\b(?:(?:example|sample) (?:output|response|report)|output (?:format|example|template))"
)
_PLACEHOLDER = re.compile(
    r"""[$<{*\[^"|\\\u2026]|\.\.\.|NNN|XXX|YYYY|\bpath/to\b|^[A-Z]+_[A-Z_]+$"""
    r"|(?i:(?:^|/)(?:your[-_]|my[-_]|(?:foo|bar|baz|xxx|file|file-?name|[a-z]+[-_]name)(?:[./]|$)))"
    r"|(?i:^(?=[\w -]+$)(?:.*[-_ ])?(?:ur[li]|link|href|path|todo|tbd|here)(?:[-_ \d]|$))"
)
_NO_FILE = re.compile(r"^(?:[A-Za-z][\w+.-]*:|//|www\.)|[$<{*]")
_PAGE_OF_A_FORGE = re.compile(r"(?:\.\./){2,}(?:issues|pulls?|discussions|releases|wiki|actions)\b")
_FENCE = re.compile(r"[ \t]*+(`{3,}+|~{3,}+)[ \t]*+([^\s`]*+)[^`]*+")
_WORD = re.compile(r"[\w./:@~-]+")
_NAMES_A_FILE = re.compile(r"(?:\./)?\w[\w./-]{0,200}\.[A-Za-z]\w{0,7}")


class Via(enum.StrEnum):
    LINK = "link"
    IMPORT = "import"
    MENTION = "path"


@dataclass(frozen=True)
class Reference:
    via: Via
    path: str
    line: int
    is_example: bool = False
    """Its sentence, its section or the template around it offers it as one."""
    is_alone: bool = False
    """An import with no other word on its line."""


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
        # The harnesses accept more than YAML: `globs: *.ts`, a colon in a description, `[a] [b]`.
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
        """Those outside code blocks and comments, but for URLs, anchors and placeholders."""
        return [
            replace(each, is_example=bool(line in self._example_lines or _EXAMPLE.search(before)))
            for line, token, before in self._spans()
            for each in _in(token, line, before)
            if each.via is Via.IMPORT or not _PLACEHOLDER.search(each.path[:_LONGEST_PATH])
        ]

    @functools.cached_property
    def file_names(self) -> dict[str, int]:
        """Each word of the prose that could name a file, with the line that it is first on."""
        found: dict[str, int] = {}
        for line, token, _ in self._spans():
            for word in _WORD.findall(token.content) if token.type != "html_inline" else ():
                if _NAMES_A_FILE.fullmatch(name := word.rstrip(".:")):
                    found.setdefault(name, line)
        return found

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

    @functools.cached_property
    def _example_lines(self) -> set[int]:
        found = set(_in_templates(self.text))
        ends = [line for _, line in self.headings[1:]] + [self.lines + 1]
        for (heading, start), end in zip(self.headings, ends, strict=False):
            found.update(range(start, end) if _EXAMPLE_HEADING.search(heading) else ())
        return found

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


def _in_templates(text: str) -> Iterator[int]:
    """The lines of each `markdown` code block as its author meant it.

    Authors put code blocks inside one, whose first closing fence then ends it for a parser.
    """
    fence, start, depth = "", 0, 0
    is_template = False
    lines = ["", *text.split("\n"), ""]
    for number, line in enumerate(lines):
        if not (found := _FENCE.fullmatch(line)):
            continue
        if not depth:
            fence, start, depth, is_template = found[1], number, 1, found[2] in ("markdown", "md")
        elif found[1].startswith(fence):
            above, below = lines[number - 1].rstrip(), lines[number + 1].strip()
            is_led_up_to = depth == 1 and below and (above.endswith(":") or above.startswith("#"))
            depth += is_template if found[2] or (is_template and is_led_up_to) else -1
            if is_template and not depth:
                yield from range(start, number)


def _in(token: Token, line: int, before: str) -> Iterator[Reference]:
    if token.type in ("link_open", "image") and (path := _local(token)):
        if not re.search(r"[A-Za-z0-9_]$", before):  # `handlers[i](event.data)` is code.
            yield Reference(Via.LINK, path, line)
    elif token.type == "text":
        for path in _IMPORT.findall(token.content):
            # `@alice` and `@scope/package` are not files.
            if _FILE_NAME.search(path) or path.startswith(("./", "../")):
                is_alone = token.content.strip() == f"@{path}"
                yield Reference(Via.IMPORT, path.replace("\\ ", " "), line, is_alone=is_alone)
    elif token.type == "code_inline" and not _NOT_YET_THERE.search(before):
        found = _PATH.fullmatch(token.content)
        if found and "..." not in found[1]:
            yield Reference(Via.MENTION, found[1], line)


def _local(token: Token) -> str | None:
    written = str(token.attrs.get("href") or token.attrs.get("src", ""))
    # Cursor's own links start at the top of the project.
    target = re.sub(r"^mdc:/?(?!.*:)", "/", unquote(re.split("[#?]", written)[0]))
    is_local = not (_NO_FILE.search(target) or _PAGE_OF_A_FORGE.match(target))
    return re.sub(r":\d+(?:-\d+)?$", "", target) if is_local else None
