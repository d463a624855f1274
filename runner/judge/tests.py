"""`tests`: each named test must be reported as passed. The exit code counts for nothing."""

import re
import shutil
from collections.abc import Mapping

from runner.cell.grammar.tests import Tests
from runner.evidence.verdict import JudgeState, Reason
from runner.judge.context import JudgeContext, Ruling
from runner.judge.suite.reports import Result
from runner.judge.suite.running import LARGEST_REPORT, Suite, SuiteRun
from runner.spec import shell
from runner.util.text import plural

_MOST_IN_A_DETAIL = 3
_MOST_LISTED = 15
"""A report shows a judge's last 20 lines."""


async def decide(check: Tests, context: JudgeContext) -> Ruling:
    suite = Suite(context.cell, context.catalog, context.installed, context.workshop, context.shell)
    run = await suite.run(check)
    results = {name: run.results.get(name, Result.MISSING) for name in check.required()}
    short = {name: result for name, result in results.items() if result is not Result.PASSED}
    others = {name: result for name, result in run.results.items() if name not in results}
    rows = [f"{result}\t{name}\n" for name, result in results.items()]
    rows += (f"{result}, not required\t{name}\n" for name, result in others.items())
    listed = context.keep("tests.txt", "".join(rows))

    context.say(run.output)
    shown = list((short or results).items())
    context.say("\n".join(f"{result}: {name}" for name, result in shown[:_MOST_LISTED]))
    if more := len(shown[_MOST_LISTED:]):
        context.say(f"and {more:,} more, in judges/{listed.name}")
    if not short:
        return Ruling(JudgeState.PASSED, f"{plural(len(results), 'test')} passed", run.exit_code)
    if why := context.why_broken(run.exit_code) or _lacking_runner(check, run, context.path):
        return Ruling(JudgeState.ERROR, why, run.exit_code, Reason.BROKEN_JUDGE)
    return Ruling(JudgeState.FAILED, _shortfall(short, len(results), run), run.exit_code)


def _shortfall(short: Mapping[str, Result], total: int, run: SuiteRun) -> str:
    named = [f"{name[:200]} ({result})" for name, result in [*short.items()][:_MOST_IN_A_DETAIL]]
    more = f", and {len(short) - len(named):,} more" if len(short) > len(named) else ""
    cause = "" if run.results else f"; the command reported no test, and exited {run.exit_code}"
    cut = f"; its output is over the limit of {LARGEST_REPORT >> 20} MiB" if run.is_cut else ""
    count = f"{len(short):,} of {plural(total, 'test')}"
    return f"{count} did not pass: {', '.join(named)}{more}{cause}{cut}"


def _lacking_runner(check: Tests, run: SuiteRun, path: str) -> str | None:
    """Only what the command itself names counts: all else that is missing is the team's doing."""
    for call in () if run.results else shell.calls(check.command):
        name, *rest = call.words
        is_bare = re.fullmatch(r"\w[\w.+-]*", name) and not shutil.which(name, path=path)
        if is_bare and re.search(rf"\b{re.escape(name)}: (command )?not found", run.output):
            return f"it needs `{name}`, which is not on PATH"
        if rest[:2] == ["-m", "pytest"] and re.search(r"(?m)No module named pytest$", run.output):
            return f"it needs pytest, which `{name}` does not have"
    return None
