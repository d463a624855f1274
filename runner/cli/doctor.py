"""`cellrun doctor`."""

import itertools
import re
import textwrap
from pathlib import Path

import click

from runner.cell.corpus import Corpus
from runner.cell.policy import read_policy
from runner.cli import flags
from runner.cli.output import say, show
from runner.debug.doctor import Condition, Diagnosis, examine
from runner.debug.live_check import plan_checks, run_check
from runner.evidence.verdict import ExitCode
from runner.harness.table import HARNESSES
from runner.util import codec
from runner.util.aio.interrupts import Interrupts
from runner.util.errors import UserError
from runner.util.text import plural, printable

_MARKS = {Condition.OK: "✓", Condition.WARNING: "!", Condition.PROBLEM: "✗"}


def _by_harness(_: click.Context, _flag: click.Parameter, given: tuple[str, ...]) -> dict[str, str]:
    models = {name: model for name, _, model in (each.partition("=") for each in given)}
    for name, model in models.items():
        if name not in HARNESSES or not re.fullmatch(r"\w[\w.:/@\[\]-]*", model):
            raise click.BadParameter(f"write {' or '.join(f'{it}=MODEL' for it in HARNESSES)}.")
    return models


@click.command("doctor")
@flags.switch("--live", "Also spend one tiny turn for each login. It prints the price first.")
@click.option(
    "--model",
    "models",
    multiple=True,
    metavar="CLI=MODEL",
    callback=_by_harness,
    help="With --live, the model that a CLI uses in place of a cheap one of its provider's.",
)
@flags.as_json
@flags.corpus
def command(
    *, live: bool, models: dict[str, str], as_json: bool, corpus_folder: Path | None
) -> int:
    """Check isolation, the CLIs and their logins, and boot each CLI against a scripted server.

    It is free without --live. It exits 1 if it finds a problem, and 0 if there are only warnings.
    """
    if models and not live:
        raise click.UsageError("--model needs --live.")
    corpus = Corpus.here(corpus_folder)
    policy = read_policy(corpus.policy_file)
    checks = list(plan_checks(policy, models)) if live else []
    if live and not checks:
        raise UserError("no CLI has a login for --live to try", "`cellrun doctor` says why")
    for check in checks:
        say(printable(check.price))
    found: list[Diagnosis] = []
    with Interrupts() as interrupts:
        paid = (run_check(check, corpus, interrupts) for check in checks)
        for diagnosis in itertools.chain(examine(corpus, policy, interrupts), paid):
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
