"""A cold check: run the rules, and turn what they yield into findings."""

import functools
from collections.abc import Sequence

from runner.check.finding import CheckReport, Finding, Severity
from runner.check.forks import in_forks
from runner.check.problem import Doubt, guarded
from runner.check.scope import Scope
from runner.check.subject import Subject
from runner.check.table import RULES, Rule
from runner.check.target import CheckTarget
from runner.check.world import World
from runner.spec.place import SourceError
from runner.util.errors import UserError, suggestion
from runner.util.key_shapes import without_secrets


def run_rules(
    target: CheckTarget, names: Sequence[str], jobs: int = 1
) -> tuple[CheckReport, set[str] | None]:
    """The report, and every path that it depends on, if those are all known."""
    rules, scope = _selected(names), Scope(target)
    found: dict[tuple[str, int, str], Finding] = {}
    if jobs > 1 and any(rule.id == "world-build" for rule in rules):
        _build_worlds(scope, jobs)
    for rule in rules:
        # Seats that share a file share its faults, and so do rules that stumble on the same one.
        for problem in guarded(rule.find, scope, scope.corpus.policy_file):
            finding = _finding(scope, rule, problem)
            found.setdefault((finding.path, finding.line, finding.message), finding)
            scope.ignores(finding.rule, finding.path)
    kept = sorted(each for each in found.values() if not scope.ignores(each.rule, each.path))
    report = CheckReport(
        findings=tuple(kept),
        cells=len(scope.declarations),
        agent_files=len(scope.documents),
        files=len(scope.files),
        ignored=len(found) - len(kept),
    )
    return report, scope.tree.inputs if scope.tree.inputs_are_complete else None


def _build_worlds(scope: Scope, jobs: int) -> None:
    """Steps take most of a check's time. A build that fails is left for its rule to report."""

    def build(subject: Subject) -> World | None:
        return subject.built if isinstance(subject.built, World) else None

    slow = [it for it in scope.subjects if it.cell.steps or it.cell.setups]
    slow = [it for it in slow if not scope.policy.is_exclusive(it.cell)]
    for place, world in in_forks([functools.partial(build, it) for it in slow], jobs).items():
        if world:
            slow[place].built = world


def _selected(names: Sequence[str]) -> list[Rule]:
    """With those that say why a chosen rule had nothing to look at, so that it cannot just pass."""
    for name in names:
        if name not in RULES:
            raise UserError(f"there is no rule `{name}`", suggestion(name, list(RULES)))
    wanted = {"policy", *names, *(need for name in names for need in RULES[name].needs)}
    everything = not names or "unused-ignore" in names
    return [rule for rule in RULES.values() if everything or rule.id in wanted]


def _finding(scope: Scope, rule: Rule, problem: SourceError) -> Finding:
    return Finding(
        path=scope.tree.relative(problem.place.path),
        line=problem.place.line,
        rule=rule.id,
        severity=Severity.WARNING if isinstance(problem, Doubt) else rule.severity,
        message=without_secrets(problem.message),
        fix=without_secrets(problem.hint or f"make sure that {rule.demand}"),
    )
