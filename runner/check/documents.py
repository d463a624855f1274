"""The agent files of a repository, known by where their harnesses look for them."""

import enum
import re
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

from runner.cell.agent_policy import AgentPolicy
from runner.spec.markdown import Markdown
from runner.spec.place import Place
from runner.util.globs import matches_path


class DocumentKind(enum.StrEnum):
    INSTRUCTIONS = "instructions"
    SKILL = "skill"
    CURSOR_RULE = "Cursor rule"
    CLAUDE_AGENT = "Claude sub-agent"
    CURSOR_AGENT = "Cursor sub-agent"
    COPILOT_AGENT = "Copilot agent"
    AGENT = "agent"
    """One that `cellrun.kdl` names."""


AGENTS = tuple(kind for kind in DocumentKind if kind.endswith("agent"))

_KINDS = {
    "**/SKILL.md": DocumentKind.SKILL,
    "**/*.agent.md": DocumentKind.COPILOT_AGENT,
    "**/.cursor/rules/**/*.mdc": DocumentKind.CURSOR_RULE,
    "**/AGENTS.md": DocumentKind.INSTRUCTIONS,
    "**/CLAUDE.md": DocumentKind.INSTRUCTIONS,
    "**/PERSONA.md": DocumentKind.INSTRUCTIONS,
    "**/.github/copilot-instructions.md": DocumentKind.INSTRUCTIONS,
    "**/.github/instructions/**/*.instructions.md": DocumentKind.INSTRUCTIONS,
    "**/.claude/agents/**/*.md": DocumentKind.CLAUDE_AGENT,
    "**/.cursor/agents/**/*.md": DocumentKind.CURSOR_AGENT,
}


@dataclass(frozen=True)
class Document:
    path: Path
    relative: str
    kind: DocumentKind
    markdown: Markdown
    in_cell: bool

    @property
    def name(self) -> str:
        written = self.markdown.frontmatter.fields.get("name")
        return written if isinstance(written, str) and written else self._stem

    @property
    def aliases(self) -> set[str]:
        """What a grants file, a scenario or another agent may call it."""
        return {self.name, self._stem, self.path.name, self.relative}

    def is_called(self, glob: str) -> bool:
        return any(fnmatchcase(alias, glob) for alias in self.aliases)

    def place(self, key: str) -> Place:
        return Place(self.path, self.markdown.line_of(key))

    def listed(self, key: str) -> frozenset[str] | None:
        """A frontmatter list, written either way. None if the key is not there."""
        return names_in(self.markdown.frontmatter.fields.get(key))

    @property
    def _stem(self) -> str:
        return re.sub(r"(\.agent)?\.\w+$", "", self.path.name)


def kind_of(relative: str, policy: AgentPolicy) -> DocumentKind | None:
    if not relative.endswith((".md", ".mdc")) or relative.rpartition("/")[2] == "README.md":
        return None
    known = next((kind for glob, kind in _KINDS.items() if matches_path(relative, glob)), None)
    if known in (None, DocumentKind.INSTRUCTIONS) and any(
        matches_path(relative, p.glob) for p in policy.agents
    ):
        return DocumentKind.AGENT
    return known


def names_in(value: object) -> frozenset[str] | None:
    """A list, or a string in which commas or spaces part the names, except inside brackets."""
    if isinstance(value, str):
        parts = r"(?:\([^()]*\)|[^,])+" if "," in value else r"(?:\([^()]*\)|\S)+"
        return frozenset(filter(None, map(str.strip, re.findall(parts, value))))
    if isinstance(value, dict):
        value = [name for name, granted in value.items() if granted]
    if isinstance(value, list):
        return frozenset(each if isinstance(each, str) else type(each).__name__ for each in value)
    return None
