"""The `agent-files` block of `cellrun.kdl`: what a repository asks of its agent definitions.

Every path and glob is relative to the folder that holds `cellrun.kdl`.
"""

from dataclasses import dataclass

from runner.spec.node import Node
from runner.spec.place import Place
from runner.util.errors import suggestion

GRANT_KEYS = ("tools", "agents")

_NODES = (
    *("agents", "grants", "read-only", "sections", "max-lines", "schemas", "scenarios"),
    *("skill-index", "generated"),
)


@dataclass(frozen=True)
class Pattern:
    glob: str
    place: Place


@dataclass(frozen=True)
class Grants:
    file: str
    key: str
    """Which of `GRANT_KEYS` a bare list in the file grants."""
    path: str | None
    """A glob for the agents that it applies to."""
    place: Place


@dataclass(frozen=True)
class Sections:
    headings: tuple[str, ...]
    path: str | None
    """None for every agent."""
    place: Place


@dataclass(frozen=True)
class LineBudget:
    lines: int
    path: str
    place: Place


@dataclass(frozen=True)
class Schemas:
    glob: str
    good: str | None
    """A glob in which `{name}` is the schema's file name without `.schema.json`."""
    bad: str | None
    place: Place


@dataclass(frozen=True)
class Scenarios:
    glob: str
    agent_keys: tuple[str, ...]
    """Those that the policy names. A nested one has dots."""
    schema_keys: tuple[str, ...]
    place: Place


@dataclass(frozen=True)
class SkillIndex:
    file: str
    skills: str
    place: Place


@dataclass(frozen=True)
class Generated:
    copy: str
    source: str
    place: Place


@dataclass(frozen=True)
class AgentPolicy:
    agents: tuple[Pattern, ...] = ()
    """Agent definitions in places where no harness looks for them."""
    grants: tuple[Grants, ...] = ()
    read_only: tuple[Pattern, ...] = ()
    sections: tuple[Sections, ...] = ()
    budgets: tuple[LineBudget, ...] = ()
    schemas: tuple[Schemas, ...] = ()
    scenarios: tuple[Scenarios, ...] = ()
    skill_indexes: tuple[SkillIndex, ...] = ()
    generated: tuple[Generated, ...] = ()


def read_agent_policy(block: Node | None) -> AgentPolicy:
    if block is None:
        return AgentPolicy()
    block.shape(0).allow(*_NODES)
    return AgentPolicy(
        agents=patterns(block, "agents"),
        grants=tuple(_grants(node) for node in block.all("grants")),
        read_only=patterns(block, "read-only"),
        sections=tuple(
            Sections(node.texts("path"), node.option("path"), node.place)
            for node in block.all("sections")
        ),
        budgets=tuple(_budget(node) for node in block.all("max-lines")),
        schemas=tuple(
            Schemas(node.text("good", "bad"), node.option("good"), node.option("bad"), node.place)
            for node in block.all("schemas")
        ),
        scenarios=tuple(_scenarios(node) for node in block.all("scenarios")),
        skill_indexes=tuple(
            SkillIndex(node.text("skills"), needed(node, "skills", "skills/*/SKILL.md"), node.place)
            for node in block.all("skill-index")
        ),
        generated=tuple(
            Generated(node.text("from"), needed(node, "from", "the/source"), node.place)
            for node in block.all("generated")
        ),
    )


def patterns(parent: Node, name: str) -> tuple[Pattern, ...]:
    return tuple(Pattern(glob, node.place) for node in parent.all(name) for glob in node.texts())


def needed(node: Node, key: str, example: str) -> str:
    if not (value := (node.option(key) or "").strip()):
        raise node.error(f"`{node.name}` has no `{key}`", f'add {key}="{example}"')
    return value


def _grants(node: Node) -> Grants:
    file, key = node.text("key", "path"), node.option("key") or "tools"
    if key not in GRANT_KEYS:
        raise node.error(f"`{key}` cannot be granted", suggestion(key, GRANT_KEYS))
    return Grants(file, key, node.option("path"), node.place)


def _budget(node: Node) -> LineBudget:
    lines = node.whole_number(node.allow().shape(1, "path").args[0], 1, 10**6)
    return LineBudget(lines, needed(node, "path", "**/SKILL.md"), node.place)


def _scenarios(node: Node) -> Scenarios:
    glob = node.text("agent", "schema")
    return Scenarios(glob, _keys(node, "agent"), _keys(node, "schema"), node.place)


def _keys(node: Node, name: str) -> tuple[str, ...]:
    written = node.option(name)
    keys = tuple(key.strip() for key in written.split(",")) if written else ()
    if not all(keys):
        raise node.error(f"`{name}` has an empty key", f'write {name}="one, outer.inner"')
    return keys
