"""`cellrun check`."""

import json
import os
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path

import click

from runner.check.finding import SCHEMA, CheckReport, seen_from
from runner.check.preflight import check
from runner.check.target import CheckTarget
from runner.cli import flags
from runner.cli.output import show
from runner.evidence.verdict import ExitCode, Verdict
from runner.util import codec
from runner.util.text import aligned


@click.command("check")
@click.argument("path", required=False)
@click.option(
    "--rule", "rules", multiple=True, metavar="ID", help="Run only this rule. May repeat."
)
@flags.switch("--strict", "Fail on warnings too.")
@flags.switch("--no-cache", "Check again even if nothing has changed.")
@flags.switch("--own-checks", "Also run each own-check of cellrun.kdl, outside any sandbox.")
@flags.switch("--list-rules", "List the rules, and check nothing.")
@flags.jobs("Build the worlds of N cells at once.")
@flags.as_json
@flags.corpus
def command(
    *,
    path: str | None,
    rules: tuple[str, ...],
    strict: bool,
    no_cache: bool,
    own_checks: bool,
    list_rules: bool,
    jobs: int,
    as_json: bool,
    corpus_folder: Path | None,
) -> int:
    """Find what would waste a paid run or leak something private. No model is started.

    PATH is a corpus, a cell, or any repository of agent definitions. The steps of team
    cells are run, as in a rehearsal.
    """
    if list_rules:
        show(_rules(as_json=as_json))
        return ExitCode.PASS
    target = CheckTarget.named(path, corpus_folder)
    report = check(target, rules, cached=not no_cache, jobs=jobs)
    if own_checks:
        from runner.check.own_checks import with_own_checks

        report = with_own_checks(report, target.root)
    verdict = Verdict.PASS if report.passes(strict=strict) else Verdict.FAIL
    if as_json:
        head = {"schema": SCHEMA, "verdict": verdict, "root": str(target.root)}
        show(json.dumps(head | asdict(report), indent=2))
    else:
        is_empty = verdict is Verdict.PASS and report.read_nothing
        last = f"VERDICT: {verdict}{', but no cell or agent file was read' if is_empty else ''}"
        show("\n".join([*_findings(report, target.root), report.summary(), last]))
    return ExitCode.PASS if verdict is Verdict.PASS else ExitCode.FAIL


def _findings(report: CheckReport, root: Path) -> Iterator[str]:
    for finding in report.findings:
        yield finding.text(seen_from(".", root, finding))
        if os.environ.get("GITHUB_ACTIONS") == "true":
            workspace = os.environ.get("GITHUB_WORKSPACE") or "."
            yield finding.annotation(seen_from(workspace, root, finding))


def _rules(*, as_json: bool) -> str:
    from runner.check.table import RULES

    if as_json:
        rows = [{"rule": r.id, "severity": r.severity, "demand": r.demand} for r in RULES.values()]
        return codec.to_json({"schema": SCHEMA, "rules": rows})
    return "\n".join(aligned((r.id, r.severity, r.demand) for r in RULES.values()))
