"""`doctor --live`: one tiny paid turn for each login, to meet its troubles before a night does."""

import os
import shlex
import tempfile
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from runner.cell.corpus import Corpus
from runner.cell.policy import Policy
from runner.debug.doctor import Condition, Diagnosis, run_trial
from runner.evidence.receipt import Receipt
from runner.evidence.verdict import Mode, Verdict
from runner.harness.base import Harness, Launch
from runner.harness.intent import Intent
from runner.harness.table import HARNESSES, launch_usd
from runner.provider.base import LoginKind
from runner.provider.prices import Prices
from runner.run.plan import find_cli
from runner.run.request import RunRequest
from runner.util.aio.interrupts import Interrupts
from runner.util.errors import UserError
from runner.util.text import dollars, plural

_LEAST_CAP = 0.10
_CAP_OVER_ESTIMATE = 3
_PROMPT = (
    "Say ready, and run nothing yet. When a line that starts with [DING] arrives, run the shell "
    "command `st2 message send requester -m here` once, and say done."
)
_CELL = """\
agent "seat" {{
  command ##"exec {launch}"##
  ding
}}
eval {{
  message {{ from "requester"; to "seat"; content "Answer this."; }}
  max-timeout "120s"
  judges {{ judge "answered" {{ exec #"ls "$CATALOG"/requester/inbox/*.md"#; }} }}
}}
"""
_METERING_NOTICES = ("unmetered", "usage-disagrees", "estimated-cost")


@dataclass(frozen=True)
class LiveCheck:
    harness: Harness
    cli: Path
    login: LoginKind
    launch: Launch
    usd: float

    @property
    def name(self) -> str:
        return f"{self.harness.name} live, {self.login}"

    @property
    def cap(self) -> float:
        return max(_LEAST_CAP, _CAP_OVER_ESTIMATE * self.usd)

    @property
    def price(self) -> str:
        cost = f"about {dollars(self.usd)}, and it is stopped at {dollars(self.cap)}"
        return f"{self.name}: one turn of {self.launch.model} costs {cost}"


def plan_checks(policy: Policy, models: Mapping[str, str]) -> Iterator[LiveCheck]:
    """One for each usable login, or for the chosen one. Raises for a model without a price."""
    for harness in HARNESSES.values():
        if not (cli := find_cli(harness.name, Mode.LIVE)):
            continue
        model = models.get(harness.name, harness.trial_model)
        asked = harness.args_for(Intent(model=model, prompt=_PROMPT))
        launch = harness.read_launch([*harness.trial_args, *asked])
        chosen = os.environ.get(harness.login_variable) or policy.logins.get(harness.name)
        found = launch.cli.logins(os.environ)
        found = [login for login in found if login.configured and not chosen] or found
        usable = (login.kind for login in found if not login.obstacle)
        for kind in (kind for kind in dict.fromkeys(usable) if chosen in (None, kind)):
            if (usd := launch_usd(launch, harness.trial_tokens, Prices(policy.prices))) is None:
                hint = "give it a `price`, or name it in `free-models`, in cellrun.kdl"
                raise UserError(f"`{model}` is unpriced, so its cost cannot be told first", hint)
            yield LiveCheck(harness, cli, kind, launch, usd)


def run_check(check: LiveCheck, corpus: Corpus, interrupts: Interrupts) -> Diagnosis:
    request = RunRequest(cell="trial", budget=check.cap, login=check.login)
    with tempfile.TemporaryDirectory() as name:
        folder, launch = Path(name).resolve(), shlex.join([check.harness.name, *check.launch.args])
        (folder / "trial.kdl").write_text(_CELL.format(launch=launch), encoding="utf-8")
        try:
            receipt = run_trial(
                request, folder, corpus, {check.harness.name: check.cli}, interrupts
            )
        except UserError as error:
            return Diagnosis(check.name, Condition.PROBLEM, error.message, error.hint)
    usage = receipt.usage
    spent = f"{plural(usage.calls, 'request')}, {dollars(usage.api_equivalent_usd)}"
    if problem := _problem(receipt):
        detail = "\n".join(filter(None, [f"{problem} ({spent})", receipt.last_screen]))
        return Diagnosis(check.name, Condition.PROBLEM, detail)
    if doubts := [each.text for each in receipt.notices if each.kind in _METERING_NOTICES]:
        return Diagnosis(check.name, Condition.WARNING, f"{'; '.join(doubts)} ({spent})")
    detail = f"it started, was woken, ran a command and was metered ({spent})"
    return Diagnosis(check.name, Condition.OK, detail)


def _problem(receipt: Receipt) -> str | None:
    if receipt.verdict is Verdict.INVALID:
        return f"{receipt.reason}: {receipt.detail}"
    if not any(seat.dings for seat in receipt.seats):
        return "it started, and confirmed no DING"
    if receipt.verdict is Verdict.FAIL:
        return "it was woken, and the model did not run the command"
    return None if receipt.usage.calls else "it answered, and none of its requests was metered"
