"""The flags that choose variants, on `eval`, `overnight` and `probe`."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, cast

import click

from runner.cell.corpus import Corpus
from runner.cell.grammar.variants import find_variant, variant_of
from runner.cell.policy import read_policy
from runner.cell.variant import BASE, Pins
from runner.cli import completion, flags
from runner.harness.table import HARNESSES
from runner.schedule.arms import MOST_ARMS, TRIALS_UNTIL_DECIDED
from runner.util.errors import UserError


@dataclass(frozen=True)
class AskedVariants:
    written: Sequence[str]
    pins: Pins

    def names(self, corpus: Corpus, *, until_decided: bool = False) -> tuple[str, ...]:
        """One for each arm, in the order given. The flags that pin make the last."""
        known = read_policy(corpus.policy_file).variants if self.written else {}
        names = [find_variant(known, each).name for each in self.written]
        names += [variant_of(self.pins).name] if self.pins != Pins() else []
        for name in (name for name in names if names.count(name) > 1):
            raise UserError(f"duplicate --variant `{name}`", "to run it again, use --trials N")
        if len(names) > MOST_ARMS:
            raise UserError(
                f"an experiment has at most {MOST_ARMS} arms, and this has {len(names)}"
            )
        if until_decided and len(names) != 2:
            other = next((name for name in names if name != BASE), "NAME")
            raise UserError(
                f"--until-decided settles two arms, and this has {len(names) or 1}",
                f"name two, such as --variant {BASE} --variant {other}",
            )
        return tuple(names) or (BASE,)


def _once(_: click.Context, flag: click.Parameter, values: tuple[str, ...]) -> str | None:
    """Keeping only the last would drop an arm without a word."""
    if len(values) > 1:
        arms = " ".join(f"--variant {flag.name}={value}" for value in values[:2])
        raise click.BadParameter(f"give it once. For an arm each, write {arms}.")
    return next(iter(values), None)


_PIN = functools.partial(click.option, multiple=True, callback=_once)
_OPTIONS = (
    click.option(
        "--variant",
        multiple=True,
        metavar="NAME",
        shell_complete=completion.variants,
        help=f"A variant of cellrun.kdl, or `{BASE}` for the cell as written. Repeat it for more.",
    ),
    _PIN("--model", metavar="ID", help="With --effort and --harness: a variant without a file."),
    _PIN("--effort", metavar="LEVEL", help="The team's effort, such as low or high."),
    _PIN("--harness", type=click.Choice([*HARNESSES]), help="The CLI that plays the team."),
)

until_decided = flags.switch(
    "--until-decided",
    "With two arms, stop once one is shown to be better, or after --trials "
    f"({TRIALS_UNTIL_DECIDED} if not given).",
)


def options(command: flags.F) -> flags.F:
    """Gives the command `variants`, an `AskedVariants`."""

    @functools.wraps(command)
    def gathered(
        *, variant: Sequence[str], model: str, effort: str, harness: str, **rest: Any
    ) -> Any:
        return command(variants=AskedVariants(variant, Pins(harness, model, effort)), **rest)

    for option in reversed(_OPTIONS):
        gathered = option(gathered)
    return cast("flags.F", gathered)
