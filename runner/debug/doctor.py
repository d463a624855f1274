"""Finding out, for free, whether this machine can run cells."""

import enum
import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from runner.cell.corpus import Corpus
from runner.cell.grammar.short_seat import seat_command
from runner.cell.load import load_cell
from runner.cell.policy import Policy
from runner.cell.profile import Profile, profile_cell
from runner.evidence.receipt import Receipt
from runner.evidence.verdict import Mode, Verdict
from runner.harness.base import Harness, NoLoginError
from runner.harness.table import HARNESSES
from runner.run.plan import find_cli, what_hermetic_lacks
from runner.run.request import Order, RunRequest, Workplace
from runner.run.worker import perform
from runner.sandbox.confine import Isolation, best_isolation, loopback_only
from runner.util.aio.interrupts import Interrupts
from runner.util.errors import UserError
from runner.world.snapshot import Snapshot

_TIME_TO_ANSWER = 30

_TRIAL_CELL = """\
agent "seat" {{
  command ##"exec {launch}"##
  ding
}}
agent "peer" {{ command "until [ -d up ]; do sleep 0.1; done; st2 message send seat -m ready"; }}
eval {{
  message {{ from "requester"; to "seat"; content "Answer this."; }}
  max-timeout "90s"
  judges {{ judge "answered" {{ exec #"ls "$CATALOG"/requester/inbox/*.md"#; }} }}
}}
"""
# The first turn reads nothing, so an answer shows that a DING woke the seat.
_TRIAL_TURN = """\
mkdir up 2>/dev/null && exit
[ "$(st2 message ls --count)" = 2 ] && st2 message send requester -m here
"""


class Condition(enum.StrEnum):
    OK = "ok"
    WARNING = "warning"
    PROBLEM = "problem"


_MISSING = (Condition.WARNING, "not on PATH")


@dataclass(frozen=True)
class Diagnosis:
    check: str
    health: Condition
    detail: str
    fix: str | None = None


def examine(corpus: Corpus, policy: Policy, interrupts: Interrupts) -> Iterator[Diagnosis]:
    """A CLI or a login that is missing is a warning: only the cells that use it need it.

    So is any fault of a CLI that this corpus does not use, if it uses some other.
    """
    for program in ("bash", "git"):
        path = shutil.which(program)
        health, fix = (Condition.OK, None) if path else (Condition.PROBLEM, f"install {program}")
        yield Diagnosis(program, health, path or "not on PATH", fix)
    yield _isolation(policy)
    yield _hermetic()
    used = _harnesses_of(corpus, policy)
    for harness in HARNESSES.values():
        for found in _of_a_cli(harness, policy, interrupts):
            matters = found.health is not Condition.PROBLEM or harness.name in used or not used
            yield found if matters else replace(found, health=Condition.WARNING)
    for declared in policy.harnesses.values():
        cli = find_cli(declared.name, Mode.LIVE)
        health, detail = (Condition.OK, f"declared, at {cli}") if cli else _MISSING
        yield Diagnosis(declared.name, health, detail, None if cli else declared.how_to_install())
        yield from [_login(declared, policy)] if cli else ()


def _harnesses_of(corpus: Corpus, policy: Policy) -> set[str]:
    cells = (profile_cell(corpus, policy, name) for name in corpus.names())
    launched = {it.harness for cell in cells if isinstance(cell, Profile) for it in cell.launches}
    changes = (change for variant in policy.variants.values() for change in variant.changes)
    return launched | {change.pins.harness for change in changes if change.pins.harness}


def _of_a_cli(harness: Harness, policy: Policy, interrupts: Interrupts) -> Iterator[Diagnosis]:
    if not (cli := find_cli(harness.name, Mode.LIVE)):
        yield Diagnosis(harness.name, *_MISSING, harness.how_to_install())
        return
    yield _version(harness, cli)
    yield from _logins(harness, policy)
    if not interrupts.received:
        yield _boot(harness, cli, interrupts)


def _isolation(policy: Policy) -> Diagnosis:
    fix = "install bubblewrap, and allow unprivileged user namespaces"
    match best_isolation():
        case Isolation.BUBBLEWRAP:
            return Diagnosis("isolation", Condition.OK, "bubblewrap")
        case Isolation.LANDLOCK:
            detail = "Landlock: judges are hidden, but their names and other processes are not"
            return Diagnosis("isolation", Condition.WARNING, detail, fix)
        case Isolation.NONE:
            health = Condition.WARNING if policy.no_isolation else Condition.PROBLEM
            fix += "; or accept the risk with `no-isolation` in cellrun.kdl"
            return Diagnosis("isolation", health, "none: a team could read its judges", fix)


def _hermetic() -> Diagnosis:
    if lacks := what_hermetic_lacks(best_isolation()):
        fix = "install bubblewrap, and allow unprivileged user and network namespaces"
        return Diagnosis("hermetic", Condition.WARNING, f"only in part: {lacks}", fix)
    return Diagnosis("hermetic", Condition.OK, "a cell that asks for it gets all of it")


def _version(harness: Harness, cli: Path) -> Diagnosis:
    with tempfile.TemporaryDirectory() as home:
        try:
            said = subprocess.run(
                [*loopback_only(), cli, "--version"],
                env={"PATH": os.environ.get("PATH", os.defpath), "HOME": home},
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=_TIME_TO_ANSWER,
                check=False,
            ).stdout.decode(errors="replace")
        except (OSError, subprocess.TimeoutExpired):
            said = ""
    fix = harness.how_to_install()
    if not (found := re.search(r"\d+\.\d+\.\d+\S*", said)):
        return Diagnosis(harness.name, Condition.PROBLEM, f"{cli} does not tell its version", fix)
    if found[0] == harness.tested_version:
        return Diagnosis(harness.name, Condition.OK, f"{found[0]}, the tested version, at {cli}")
    detail = f"{found[0]} at {cli}; the tested version is {harness.tested_version}"
    return Diagnosis(harness.name, Condition.WARNING, detail, fix)


def _logins(harness: Harness, policy: Policy) -> Iterator[Diagnosis]:
    try:
        providers = harness.for_each_provider(os.environ)
    except UserError as error:
        yield Diagnosis(f"{harness.name} login", Condition.PROBLEM, error.message, error.hint)
        return
    for each in providers:
        found = _login(each, policy)
        # An operator may well have logins with other providers that no cell will use.
        is_one_of_many = each is not harness and found.health is Condition.PROBLEM
        yield replace(found, health=Condition.WARNING) if is_one_of_many else found


def _login(harness: Harness, policy: Policy) -> Diagnosis:
    check = f"{harness.name} login"
    try:
        login = harness.choose_login(os.environ, policy.logins.get(harness.name))
    except UserError as error:
        health = Condition.WARNING if isinstance(error, NoLoginError) else Condition.PROBLEM
        return Diagnosis(check, health, error.message, error.hint)
    detail = f"{login.kind} ({login.description}); only a paid call can show that it is valid"
    return Diagnosis(check, Condition.OK, detail)


def _boot(harness: Harness, cli: Path, interrupts: Interrupts) -> Diagnosis:
    check = f"{harness.name} boot"
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name).resolve()
        (folder / "rehearsal").mkdir()
        (folder / "rehearsal/seat.sh").write_text(_TRIAL_TURN, encoding="utf-8")
        launch = seat_command(harness, harness.usual_model, "medium", "Stand by.")
        (folder / "trial.kdl").write_text(_TRIAL_CELL.format(launch=launch), encoding="utf-8")
        try:
            request = RunRequest(cell="trial", mode=Mode.REAL_CLI)
            receipt = run_trial(request, folder, Corpus(folder), {harness.name: cli}, interrupts)
        except UserError as error:
            return Diagnosis(check, Condition.PROBLEM, error.message, error.hint)
    if receipt.verdict is Verdict.PASS:
        return Diagnosis(check, Condition.OK, "it started, was woken and ran a command")
    what = receipt.detail if receipt.verdict is Verdict.INVALID else "it started and did not answer"
    detail = "\n".join(filter(None, [what, receipt.last_screen]))
    return Diagnosis(check, Condition.PROBLEM, detail, harness.how_to_install())


def run_trial(
    request: RunRequest, folder: Path, corpus: Corpus, clis: dict[str, Path], interrupts: Interrupts
) -> Receipt:
    """Run `trial.kdl` in a folder, under the corpus's policy. Its evidence stays in that folder."""
    snapshot = Snapshot.in_place(load_cell(folder / "trial.kdl"), corpus)
    workplace = Workplace(folder, Corpus(folder).runs, clis=clis)
    return perform(Order(request, snapshot, workplace), interrupts)
