"""The corpus's own checks: the commands that `own-check` names in `cellrun.kdl`.

They run outside any sandbox, so no rule runs them. A caller must have been asked to.
"""

import os
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import anyio

from runner.cell.corpus import Corpus
from runner.cell.policy import OwnCheck, read_policy
from runner.check.finding import CheckReport, Finding, Severity
from runner.run.capture import tail_of
from runner.sandbox.jobs import Command, Reaper
from runner.util.durations import format_duration
from runner.util.errors import UserError
from runner.util.key_shapes import without_secrets
from runner.util.text import one_line
from runner.world.environment import without_providers
from runner.world.toolbox import install_tools

RULE = "own-check"
NESTED = "CELLRUN_IN_OWN_CHECK"
"""A check may call cellrun, which must not then run the checks again."""

_LONGEST_QUOTE = 400
_TIME_TO_END = 60.0


def with_own_checks(report: CheckReport, root: Path) -> CheckReport:
    corpus = Corpus(root)
    try:
        checks = read_policy(corpus.policy_file).own_checks
    except UserError:
        return report  # It has that error already.
    return replace(report, findings=(*report.findings, *run_own_checks(corpus, checks)))


def run_own_checks(corpus: Corpus, checks: Sequence[OwnCheck]) -> Iterator[Finding]:
    """A finding for each that fails. This needs the main thread, and no running event loop."""
    if not checks or os.environ.get(NESTED):
        return
    with tempfile.TemporaryDirectory(prefix="cellrun-tools-") as tools:
        install_tools(Path(tools))
        # Last, because a check that was written for a real st2 may demand that very program.
        path = f"{os.environ.get('PATH', os.defpath)}:{tools}"
        env = without_providers(os.environ) | {"PATH": path, NESTED: "1"}
        for check in checks:
            if failure := _failure(check, corpus.root, env):
                yield Finding(
                    path=corpus.policy_file.name,
                    line=check.place.line,
                    rule=RULE,
                    severity=Severity.ERROR,
                    message=without_secrets(f"`{check.command}` {failure}"),
                    fix="run it to see all that it says; if it no longer applies, remove this line",
                )


def _failure(check: OwnCheck, root: Path, env: Mapping[str, str]) -> str | None:
    reaper = Reaper(check.timeout + _TIME_TO_END)
    try:
        command = Command(["/bin/sh", "-c", check.command], env, root.absolute())
        code, output = anyio.run(reaper.output_of, command, check.timeout)
    finally:
        reaper.close()
    if code == 0:
        return None
    late = f"timed out after {format_duration(check.timeout)}"
    said = one_line(without_secrets(tail_of(output)))[-_LONGEST_QUOTE:]
    return (late if code is None else f"exited {code}") + (f": {said}" if said else "")
