"""`cellrun.kdl`: a corpus's optional settings. docs/reference/policy.md describes each node."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from pathlib import Path

from runner.cell.agent_policy import AgentPolicy, needed, read_agent_policy
from runner.cell.grammar.confinement import read_hermetic, read_limits
from runner.cell.grammar.harnesses import read_harnesses
from runner.cell.grammar.terms import pattern
from runner.cell.grammar.variants import read_variants
from runner.cell.model import Cell
from runner.cell.variant import Variant, matches
from runner.harness.declared.harness import DeclaredHarness
from runner.harness.table import HARNESSES
from runner.provider.prices import FREE, Price
from runner.spec.kdl import read_kdl
from runner.spec.node import Node
from runner.spec.place import Place
from runner.util.errors import refuse_newer

LOGIN_KINDS = ("api-key", "subscription", "gateway", "cloud")
SCHEMA = 1
SHORTEST_TOKEN = 3

_NODES = (
    *("schema", "pass-env", "no-isolation", "login", "price", "free-models", "models", "efforts"),
    *("runner-version", "retired-cells", "retired-text", "private", "ignore", "agent-files"),
    *("hermetic", "limits", "expose", "variant", "exclusive", "notify", "harness", "own-check"),
)
_TIME_FOR_A_CHECK = 600.0
_RATES = ("input", "output", "cache-read", "cache-write")


@dataclass(frozen=True)
class RunnerVersion:
    written: str
    """Clauses such as `>=0.2, <1`. A bare version means that one or a later one."""
    place: Place

    def admits(self, version: str) -> bool:
        """Raises ValueError if what is written is not a range."""
        from packaging.specifiers import Specifier

        clauses = (each.strip() for each in self.written.split(","))
        specifiers = [Specifier(f">={each}" if each[:1].isdigit() else each) for each in clauses]
        return all(each.contains(version, prereleases=True) for each in specifiers)


@dataclass(frozen=True)
class Retired:
    pattern: str
    reason: str


@dataclass(frozen=True)
class Ignore:
    rule: str
    path: str | None
    """A glob, or None for everywhere."""
    reason: str
    place: Place


@dataclass(frozen=True)
class OwnCheck:
    """A shell command of the corpus's own, which must exit 0."""

    command: str
    timeout: float
    place: Place


@dataclass(frozen=True)
class Policy:
    pass_env: tuple[str, ...] = ()
    """More of the operator's variables to give to cells. A name may end in `*`."""
    pass_env_places: Mapping[str, Place] = field(default_factory=dict)
    no_isolation: bool = False
    allowed_hosts: tuple[str, ...] | None = None
    """None unless every cell is `hermetic`."""
    limits: Mapping[str, int] = field(default_factory=dict)
    exposed: tuple[str, ...] = ()
    """Paths that a team may read, though they would be hidden. Each starts with `/` or `~/`."""
    logins: Mapping[str, str] = field(default_factory=dict)
    """For each harness, which of `LOGIN_KINDS` pays."""
    prices: Mapping[str, Price] = field(default_factory=dict)
    models: tuple[str, ...] = ()
    """Globs for the models that a launch may pin. With none, it may pin any."""
    efforts: tuple[str, ...] = ()
    runner_version: RunnerVersion | None = None
    retired_cells: tuple[Retired, ...] = ()
    """Globs for the names of cells that must not run."""
    retired_text: tuple[Retired, ...] = ()
    """Regular expressions that no file of a cell may match."""
    private: tuple[str, ...] = field(default=(), repr=False)
    ignores: tuple[Ignore, ...] = ()
    agent_files: AgentPolicy = field(default_factory=AgentPolicy)
    exclusive: Mapping[str, Place] = field(default_factory=dict)
    """Globs for the cells that must run alone."""
    notify: str | None = None
    own_checks: tuple[OwnCheck, ...] = ()
    variants: Mapping[str, Variant] = field(default_factory=dict)
    harnesses: Mapping[str, DeclaredHarness] = field(default_factory=dict)

    @property
    def declared_secrets(self) -> list[str]:
        return [name for each in self.harnesses.values() for name in each.declared.secrets]

    def applied_to(self, cell: Cell) -> Cell:
        """The same cell, knowing which further commands are agent CLIs."""
        return replace(cell, declared=self.harnesses) if self.harnesses else cell

    def is_exclusive(self, cell: Cell) -> bool:
        return cell.exclusive or matches(cell.name, tuple(self.exclusive))

    def why_retired(self, cell: str) -> str | None:
        reasons = (each.reason for each in self.retired_cells if fnmatchcase(cell, each.pattern))
        return next(reasons, None)


def read_policy(path: Path) -> Policy:
    if not path.exists():
        return Policy()
    top = read_kdl(path)
    if schema := top.optional("schema"):
        refuse_newer(schema.integer(1, 10**6), SCHEMA, "this file", schema.error)
    top.allow(*_NODES)
    return Policy(
        pass_env=top.texts_of("pass-env"),
        no_isolation=top.flag("no-isolation"),
        allowed_hosts=read_hermetic(top.optional("hermetic")),
        limits=read_limits(top.optional("limits")),
        exposed=tuple(path for node in top.all("expose") for path in _exposed(node)),
        logins=_logins(top.optional("login")),
        pass_env_places={name: it.place for it in top.all("pass-env") for name in it.texts()},
        prices=dict.fromkeys(top.texts_of("free-models"), FREE)
        | {node.text(*_RATES): _price(node) for node in top.all("price")},
        models=top.texts_of("models"),
        efforts=top.texts_of("efforts"),
        runner_version=_runner_version(top.optional("runner-version")),
        retired_cells=tuple(each for node in top.all("retired-cells") for each in _retired(node)),
        retired_text=tuple(each for node in top.all("retired-text") for each in _expressions(node)),
        private=tuple(token for node in top.all("private") for token in _tokens(node)),
        ignores=tuple(each for node in top.all("ignore") for each in _ignores(node)),
        agent_files=read_agent_policy(top.optional("agent-files")),
        exclusive={glob: it.place for it in top.all("exclusive") for glob in it.texts()},
        notify=top.text_of("notify"),
        own_checks=tuple(map(_own_check, top.all("own-check"))),
        variants=read_variants(top),
        harnesses=read_harnesses(top),
    )


def _runner_version(node: Node | None) -> RunnerVersion | None:
    if node is None:
        return None
    try:
        (wanted := RunnerVersion(node.text(), node.place)).admits("0")
    except ValueError:
        raise node.error(
            f"`{node.text()}` is not a range of versions", 'write ">=0.2, <1"'
        ) from None
    return wanted


def _retired(node: Node) -> list[Retired]:
    patterns = node.texts("reason")
    return [Retired(each, node.option("reason") or "retired in cellrun.kdl") for each in patterns]


def _expressions(node: Node) -> list[Retired]:
    for written in node.texts("reason"):
        if not written or pattern(node, written).search(""):
            raise node.error(f"`{written}` matches every file", "make it match some text")
    return _retired(node)


def _tokens(node: Node) -> tuple[str, ...]:
    if any(len(token.strip()) < SHORTEST_TOKEN for token in node.texts()):
        raise node.error(f"a private token has at least {SHORTEST_TOKEN} characters")
    return tuple(token.strip() for token in node.texts())


def _ignores(node: Node) -> list[Ignore]:
    rules = node.texts("path", "reason")
    reason = needed(node, "reason", "why this is right here")
    return [Ignore(rule, node.option("path"), reason, node.place) for rule in rules]


def _own_check(node: Node) -> OwnCheck:
    if not (command := node.text("timeout")).strip():
        raise node.error("the command is empty", 'write own-check "bin/check-licences.sh"')
    limit = node.read("timeout", lambda it, value: replace(it, args=(value,), props={}).duration())
    if limit == 0:
        raise node.error("a check needs some time", 'write timeout="60s"')
    return OwnCheck(command, limit or _TIME_FOR_A_CHECK, node.place)


def _exposed(node: Node) -> tuple[str, ...]:
    hint = 'name what the team needs, such as "~/.npmrc" or "/opt/data"'
    for path in node.texts():
        if path.rstrip("/.") in ("", "~"):
            raise node.error(f"`{path}` would give back every credential", hint)
        if not path.startswith(("/", "~/")):
            raise node.error(f"`{path}` is not a whole path", hint)
    return node.texts()


def _logins(node: Node | None) -> dict[str, str]:
    if node is None:
        return {}
    chosen = node.allow().shape(0, *HARNESSES).props
    return {name: node.one_of(kind, LOGIN_KINDS, "kind of login") for name, kind in chosen.items()}


def _price(node: Node) -> Price:
    def rate(name: str, default: float | None = None) -> float:
        value = node.props.get(name, default)
        if isinstance(value, bool) or not isinstance(value, int | float) or not 0 <= value < 1e6:
            raise node.error(
                f"`price` needs {name}=<dollars per million tokens>", "such as input=3"
            )
        return float(value)

    return Price(
        input=rate("input"),
        output=rate("output"),
        cache_read=rate("cache-read", rate("input")),
        cache_write=rate("cache-write", rate("input")),
    )
