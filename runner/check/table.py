"""The rules, in the order that they run. An id is public: it never changes its meaning."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

from runner.check import privacy, records
from runner.check.agent_files import (
    copies,
    coverage,
    form,
    grants,
    references,
    scenarios,
    schemas,
    skills,
)
from runner.check.cells import answers, bus, contract, pins, structure, variants
from runner.check.finding import NOTHING_READ, Severity
from runner.check.problem import guarded
from runner.check.scanner import LeakKind
from runner.check.scope import Scope
from runner.check.subject import Subject
from runner.spec.place import SourceError
from runner.util.errors import suggestion

Find = Callable[[Scope], Iterable[SourceError]]

_LOADS = ("layout", "cell-grammar", NOTHING_READ)
_READS = ("frontmatter", NOTHING_READ)
_BUILDS = (*_LOADS, "missing-file", "world-build")


@dataclass(frozen=True)
class Rule:
    id: str
    find: Find
    demand: str
    needs: tuple[str, ...] = ()
    """The rules that report why this one could not look."""
    severity: Severity = Severity.ERROR


def _cell(
    name: str,
    find: Callable[[Subject], Iterable[SourceError]],
    demand: str,
    needs: tuple[str, ...] = _LOADS,
    severity: Severity = Severity.ERROR,
) -> Rule:
    """A rule for each cell that loads."""

    def in_each(scope: Scope) -> Iterator[SourceError]:
        for subject in scope.subjects:
            yield from guarded(find, subject, subject.cell.path)

    return Rule(name, in_each, demand, needs, severity)


def _corpus(name: str, find: Find, demand: str, needs: tuple[str, ...] = ()) -> Rule:
    """A rule for the corpus's own records, which a check of one cell leaves alone."""
    return Rule(name, lambda s: find(s) if s.target.records and s.is_corpus else (), demand, needs)


def _agents(name: str, find: Find, demand: str, severity: Severity = Severity.ERROR) -> Rule:
    """A rule that compares files across a repository, and reports on those under check."""

    def within(scope: Scope) -> Iterator[SourceError]:
        policy = scope.corpus.policy_file
        for problem in guarded(find, scope, policy) if scope.target.records else ():
            if scope.target.holds(problem.place.path) or problem.place.path == policy:
                yield problem

    return Rule(name, within, demand, _READS, severity)


def _policy(scope: Scope) -> Iterator[SourceError]:
    if scope.policy_fault:
        yield scope.policy_fault
    for each in scope.policy.ignores:
        if each.rule not in RULES:
            scope.used_ignores.add(each)
            hint = suggestion(each.rule, list(RULES))
            yield each.place.error(f"there is no rule `{each.rule}`", hint)


_WARNING = Severity.WARNING
# fmt: off
_TABLE = (
    Rule("policy", _policy, "cellrun.kdl is valid"),
    Rule("runner-version", records.runner_version, "cellrun is a version that the policy accepts"),
    Rule("pass-env", records.pass_env, "each passed variable can reach a cell", (), _WARNING),

    Rule("layout", structure.layout, "each cell is one <name>/<name>.kdl", (NOTHING_READ,)),
    Rule("cell-grammar", structure.grammar, "the declaration parses, with one max-timeout",
         (NOTHING_READ,)),
    _cell("kdl-syntax", structure.kdl_syntax, "every other KDL file parses"),
    _cell("shell-syntax", structure.shell_syntax, "every command and shell script parses"),
    _cell("missing-file", structure.missing_file, "the files that a cell names exist"),
    _cell("rehearsal", structure.rehearsal, "the rehearsal fits the cell's seats"),
    _cell("probe-files", structure.probe_files, "probes and waivers are valid"),
    _cell("retired-text", structure.retired_text, "no file holds a retired pattern"),

    _cell("model-pin", pins.model_pin, "every launch pins its model"),
    _cell("effort-pin", pins.effort_pin, "every launch pins its effort"),
    _cell("model-allowed", pins.model_allowed, "the policy allows each model"),
    _cell("effort-allowed", pins.effort_allowed, "the policy allows each effort"),
    _cell("undeclared-cli", pins.undeclared_cli, "each agent CLI is a harness", severity=_WARNING),

    _cell("world-build", contract.world_build, "a team's steps succeed", _BUILDS),
    _cell("world-repeatable", contract.world_repeatable, "two builds give one world", _BUILDS),
    _cell("persona", contract.persona, "each seat on the bus loads its persona", _BUILDS),
    _cell("hooks", contract.hooks, "each seat on the bus has the canonical hooks", _BUILDS),
    _cell("hook-trust", contract.hook_trust, "each seat trusts its hooks unasked", _BUILDS),

    _cell("ding", bus.ding, "each model seat on the bus has `ding`", _BUILDS),
    _cell("boot-prompt", bus.boot_prompt, "it is taught one drain, then to stand by", _BUILDS),
    _cell("polling", bus.polling, "no seat is told to poll", _BUILDS),
    _cell("wake-sidecar", bus.wake_sidecar, "no script does DING's job"),
    _cell("bus-path", bus.bus_path, "the bus is where the runner puts it"),

    _cell("git-fixture", answers.git_fixture, "git can read each frozen repository"),
    _cell("answer-leak", answers.answer_leak, "the team gets no judge or rehearsal file",
          (*_LOADS, "git-fixture")),
    _cell("git-leftovers", answers.git_leftovers, "no ref or object is ahead of a fixture's HEAD",
          (*_LOADS, "git-fixture"), _WARNING),
    _cell("draft-task", answers.draft_task, "no task is an unreviewed draft", severity=_WARNING),
    Rule("fixture-commit", structure.fixture_commit, "a clone gets each fixture as it is here",
         _LOADS, _WARNING),

    Rule("variant", variants.variants, "each variant fits, and leaves its cells sound", _BUILDS),

    Rule("scanner", privacy.scanner, "the privacy scan passes its own test, and reads everything"),
    Rule("home-path", privacy.leaks(LeakKind.HOME_PATH), "no file or history holds a home path",
         ("scanner",)),
    Rule("private-token", privacy.leaks(LeakKind.PRIVATE_TOKEN), "none holds a private token",
         ("scanner",)),
    Rule("secret", privacy.leaks(LeakKind.SECRET), "none holds a key or an access token",
         ("scanner",)),

    _corpus("ledger", records.ledger_form, "the ledger and the exclusions are well formed"),
    Rule("unknown-exclusion", records.unknown_exclusion, "no exclusion misspells a cell",
         ("ledger",), _WARNING),
    _corpus("ledger-receipt", records.ledger_receipt, "each row has its receipt", ("ledger",)),
    _corpus("ledger-append-only", records.ledger_append_only, "no committed row has changed"),
    _corpus("catalog", records.catalog, "a CATALOG.md that cellrun wrote is current", ("ledger",)),
    _corpus("spec-claims", records.spec_claims, "each claim of AGENT-SPEC.md has its cell"),

    Rule("frontmatter", form.frontmatter, "each agent file has valid frontmatter", _READS),
    Rule("skill-format", skills.skill_format, "a skill keeps to its format's names and limits",
         _READS),
    Rule("letter-case", skills.letter_case, "a skill's files are named in the right case", _READS),
    Rule("plugin", form.plugin, "a plugin's manifest is valid, and its paths exist", _READS),
    Rule("line-budget", form.line_budget, "it is within its budget", _READS),
    Rule("sections", form.sections, "it has its headings, in order", _READS),
    Rule("references", references.references, "its links, imports and paths lead somewhere",
         (*_BUILDS, "frontmatter")),
    _agents("grants", grants.grants, "`tools` and `agents` equal the grants file"),
    _agents("read-only", grants.read_only, "a read-only role holds no edit tool"),
    _agents("delegation", grants.delegation, "`agents` names agents that exist", _WARNING),
    _agents("schema", schemas.schemas, "each schema compiles"),
    _agents("schema-fixture", schemas.schema_fixtures, "good fixtures pass, bad ones fail"),
    _agents("scenario", scenarios.scenarios, "a scenario names a real agent and schema"),
    _agents("skill-index", copies.skill_index, "an index and its skills match both ways"),
    _agents("generated", copies.generated, "a generated copy equals its source"),
    _agents("unused-policy", coverage.unused_policy, "each `agent-files` glob matches", _WARNING),
    Rule(NOTHING_READ, coverage.nothing_read, "there is a cell or an agent file", (), _WARNING),

    # Last, because it asks which of the findings above were ignored.
    Rule("unused-ignore", records.unused_ignore, "each `ignore` hides a finding", (), _WARNING),
)
# fmt: on
RULES = {rule.id: rule for rule in _TABLE}
