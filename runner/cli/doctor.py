"""`cellrun doctor`."""

import textwrap
from pathlib import Path

import click

from runner.cell.corpus import Corpus
from runner.cell.policy import read_policy
from runner.cli import flags
from runner.cli.output import show
from runner.debug.doctor import Condition, Diagnosis, examine
from runner.evidence.verdict import ExitCode
from runner.util import codec
from runner.util.aio.interrupts import Interrupts
from runner.util.text import plural, printable

_MARKS = {Condition.OK: "✓", Condition.WARNING: "!", Condition.PROBLEM: "✗"}


@click.command("doctor")
@flags.as_json
@flags.corpus
def command(*, as_json: bool, corpus_folder: Path | None) -> int:
    """Check isolation, the CLIs and their logins, and boot each CLI against a scripted server.

    It is free. It exits 1 if it finds a problem, and 0 if there are only warnings.
    """
    policy = read_policy(Corpus.here(corpus_folder).policy_file)
    found: list[Diagnosis] = []
    with Interrupts() as interrupts:
        for diagnosis in examine(policy, interrupts):
            if interrupts.received:
                return 128 + interrupts.received
            found.append(diagnosis)
            if not as_json:
                show(_lines(diagnosis))
    problems = sum(each.health is Condition.PROBLEM for each in found)
    warnings = sum(each.health is Condition.WARNING for each in found)
    if as_json:
        show(codec.to_json({"checks": codec.encode(found), "problems": problems}))
    else:
        show(f"\n{plural(problems, 'problem')}, {plural(warnings, 'warning')}")
    return ExitCode.FAIL if problems else ExitCode.PASS


def _lines(diagnosis: Diagnosis) -> str:
    first, _, rest = printable(diagnosis.detail).partition("\n")
    lines = [
        f"{_MARKS[diagnosis.health]} {diagnosis.check}: {first}",
        textwrap.indent(rest, "    | "),
        f"    fix: {diagnosis.fix}" if diagnosis.fix else "",
    ]
    return "\n".join(filter(None, lines))
