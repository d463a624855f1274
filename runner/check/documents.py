"""The agent files of a repository, known by where their harnesses look for them."""

import enum
import re
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

from runner.cell.agent_policy import AgentPolicy
from runner.check.plugins import Plugins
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
    PLUGIN_AGENT = "plugin agent"
    COMMAND = "command"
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
_OUTSIDE_CELLS = {
    "**/*.mdc": DocumentKind.CURSOR_RULE,
    "**/*.instructions.md": DocumentKind.INSTRUCTIONS,
    "**/*.prompt.md": DocumentKind.COMMAND,
    "**/.claude/commands/**/*.md": DocumentKind.COMMAND,
}
_IN_A_PLUGIN = {"agents": DocumentKind.PLUGIN_AGENT, "commands": DocumentKind.COMMAND}
_READ_IN_PLACE = {".claude", ".cursor", ".github", ".agents", ".codex", ".gemini", ".opencode"}

PROJECT_FILES = (
    *("README.md", "CONTRIBUTING.md", "CHANGELOG.md", "SECURITY.md", "CODE_OF_CONDUCT.md"),
    *("ARCHITECTURE.md", "AGENTS.md", "CLAUDE.md", "copilot-instructions.md", "package.json"),
    *("tsconfig.json", "pyproject.toml", "requirements.txt", "Makefile", "Dockerfile"),
)
"""Names that most projects have, so that an agent file may mean its reader's."""


@dataclass(frozen=True)
class Document:
    path: Path
    relative: str
    kind: DocumentKind
    markdown: Markdown
    in_cell: bool
    plugin: Path | None = None
    """The top of the plugin that it is part of."""

    @property
    def is_from_a_plugin(self) -> bool:
        return self.kind is DocumentKind.PLUGIN_AGENT

    @property
    def is_installed(self) -> bool:
        """Whether it is for work in this repository, and not to be copied into another."""
        if self.kind is DocumentKind.INSTRUCTIONS and not self._is_copilots:
            return True
        in_place = not _READ_IN_PLACE.isdisjoint(self.relative.split("/"))
        return in_place or self.kind is DocumentKind.AGENT

    @property
    def expands_imports(self) -> bool:
        """Whether `@docs/a.md` in it stands for a file of this repository."""
        return self.is_installed and not self._is_copilots and self.kind is not DocumentKind.SKILL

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
    def _is_copilots(self) -> bool:
        return self.path.name.endswith(("instructions.md", ".agent.md", ".prompt.md"))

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


def kind_outside_cells(path: Path, relative: str, plugins: Plugins) -> DocumentKind | None:
    """Of a file that `kind_of` does not know. In a fixture, no seat would load it by itself."""
    if path.suffix not in (".md", ".mdc") or path.name == "README.md":
        return None
    known = next((it for glob, it in _OUTSIDE_CELLS.items() if matches_path(relative, glob)), None)
    return known or _IN_A_PLUGIN.get(plugins.component(path) or "")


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
