"""The flags that say how a queue of runs goes, and when it has done well enough."""

import re
import time
from collections.abc import Mapping
from datetime import datetime, timedelta

import click

from runner.cli import flags
from runner.harness.table import HARNESSES
from runner.provider.table import PROVIDERS
from runner.util.clock import seconds_of
from runner.util.errors import nearest, suggestion


def _caps(_: click.Context, __: click.Parameter, written: tuple[str, ...]) -> Mapping[str, int]:
    """OpenCode's providers, and declared CLIs, have names of the user's own choosing."""
    names, caps = [provider.name for provider in PROVIDERS], {}
    for name, _equals, count in (each.partition("=") for each in written):
        if name not in names and (name in ("", *HARNESSES) or nearest(name, names)):
            raise click.BadParameter(f"there is no provider {name!r}; {suggestion(name, names)}")
        if not re.fullmatch(r"[1-9][0-9]{0,5}", count):
            raise click.BadParameter(f"write a number of at least 1, as in {name}=2.")
        caps[name] = min(int(count), flags.MOST_JOBS)
    return caps


def _rate(_: click.Context, __: click.Parameter, written: str | None) -> float | None:
    if written is None:
        return None
    found = re.fullmatch(r"([0-9]*\.?[0-9]+)(%?)", written.strip())
    number = float(found[1]) if found else -1
    if not (found and 0 <= number <= 100):
        raise click.BadParameter("write a rate such as 80% or 0.8.")
    return number / 100 if found[2] or number > 1 else number


def _percent(_: click.Context, __: click.Parameter, written: str | None) -> float | None:
    if written is None:
        return None
    found = re.fullmatch(r"([0-9]+(?:\.[0-9]+)?)%?", written.strip())
    if not (found and 1 <= float(found[1]) <= 100):
        raise click.BadParameter("write a percentage from 1 to 100, such as 80.")
    return float(found[1])


def _deadline(_: click.Context, __: click.Parameter, written: str | None) -> float | None:
    """A time of day means the next time that this machine's clock shows it."""
    if written is None:
        return None
    if found := re.fullmatch(r"([01]?[0-9]|2[0-3]):([0-5][0-9])(?::([0-5][0-9]))?", written):
        hour, minute, second = (int(part or 0) for part in found.groups())
        today = datetime.now().replace(hour=hour, minute=minute, second=second, microsecond=0)
        return (today + timedelta(days=today.timestamp() <= time.time())).timestamp()
    if ":" not in written or (moment := seconds_of(written)) is None:
        raise click.BadParameter("write a time such as 07:00 or 2026-07-28T07:00.")
    if moment <= time.time():
        raise click.BadParameter(f"{written} has passed.")
    return moment


jobs = flags.jobs("Make up to N runs at once.  [default: 1]")
provider_jobs = click.option(
    "--provider-jobs",
    multiple=True,
    callback=_caps,
    metavar="PROVIDER=N",
    help="At most N of them for this provider, such as anthropic=2. Repeatable.",
)
min_pass_rate = click.option(
    "--min-pass-rate",
    callback=_rate,
    metavar="RATE",
    help="Exit 1 only if an arm passes less often than this, such as 80%.",
)
max_plan_use = click.option(
    "--max-plan-use",
    callback=_percent,
    metavar="PERCENT",
    help="Start no run for a subscription that is used this much.",
)
until = click.option(
    "--until",
    callback=_deadline,
    metavar="TIME",
    help="Start no run that is not expected to finish by then, such as 07:00.",
)
