"""Everything that can refuse a night, before its first run."""

import operator
import os
import shutil
from collections.abc import Callable, Sequence
from pathlib import Path

from runner.cell.policy import read_policy
from runner.cell.variant import BASE
from runner.check.cells.variants import problems_of
from runner.check.finding import Finding
from runner.check.own_checks import run_own_checks
from runner.check.preflight import findings
from runner.evidence.ledger.catalog import FILE as CATALOG
from runner.evidence.ledger.catalog import catalog_path
from runner.evidence.ledger.history import FILE as LEDGER
from runner.evidence.ledger.recorder import ATTRIBUTES
from runner.git.operator import git
from runner.run.launch.logins import Logins
from runner.run.launch.readiness import require_programs
from runner.run.plan import make_plan, require_clis
from runner.schedule.night.agenda import Agenda
from runner.schedule.night.request import NightRequest
from runner.util.errors import UserError
from runner.util.files import is_inside
from runner.util.text import one_line, plural
from runner.util.trees import entries_below
from runner.world.environment import for_a_tool
from runner.world.scratch import temporary_root

BRANCH = "main"

_MOST_NAMED = 10
_SPARE_DISK = 50_000_000
_DISK_FOR_A_RUN = 1_000_000
_NEVER_BLOCKING = ("ledger-receipt", "variant")
_OUR_EVIDENCE = ("receipts", "probes", LEDGER, ATTRIBUTES)
_OUR_OWN = (".eval-runs", *(f"evidence/{at}" for at in _OUR_EVIDENCE), CATALOG)
_OUR_LEFTOVERS = (f".{CATALOG}.tmp-*", "evidence/.*.tmp-*")


def require_clean_checkout(request: NightRequest, outputs: Sequence[Path]) -> None:
    """Evidence must name a commit that holds exactly what was run. `outputs` are the night's."""
    root, instead = request.corpus.root, "or rehearse it, which works anywhere, with --rehearse"
    if git(root, "rev-parse", "--verify", "HEAD") is None:
        raise UserError(
            f"a night needs a git repository with a commit, and {root} is not in one",
            f"commit the corpus on `{BRANCH}`, {instead}",
        )
    if not request.any_branch and (branch := git(root, "branch", "--show-current")) != BRANCH:
        raise UserError(
            f"a night runs on `{BRANCH}`, and this is {f'`{branch}`' if branch else 'no branch'}",
            f"switch to `{BRANCH}`, add --any-branch, {instead}",
        )
    if dirt := _dirt(root, [request.state.path, *outputs]):
        raise UserError(
            f"a night needs a clean worktree, and this one is dirty: {_some(dirt, ', ')}",
            f"commit or stash that, {instead}",
        )


def require_writable_evidence(request: NightRequest) -> None:
    """Finding out after the first run would waste it."""
    corpus = request.corpus
    for path in (
        corpus.evidence,
        corpus.evidence / "receipts",
        corpus.evidence / LEDGER,
        corpus.runs,
    ):
        there = _nearest(path)
        must_be_a_folder = there != corpus.evidence / LEDGER
        if not os.access(there, os.W_OK) or there.is_dir() != must_be_a_folder:
            raise UserError(
                f"the night could not keep its results: {there} cannot be written to",
                "mend its permissions, or its disk",
            )


def require_sound(agenda: Agenda, log: Callable[[str], None]) -> None:
    """The cells load, the ledger reads, `check` passes, and each run that is due could start."""
    if agenda.broken:
        errors = [f"{each.name}: {each.error}" for each in agenda.broken]
        raise UserError(f"{plural(len(errors), 'cell')} cannot be loaded:\n{_some(errors)}")
    for arm in agenda.idle_arms:
        raise UserError(arm.why, "choose cells that it applies to, or leave it out")
    if not agenda.items:
        raise UserError(f"{agenda.request.corpus.cells} has no cell to run")
    for problem in () if agenda.request.rehearsed else agenda.ledger_problems:
        raise problem
    _require_plans(agenda)
    _require_disk(agenda)
    if agenda.queue:
        _require_check(agenda.request, [arms[0].name for arms in agenda.by_cell], log)
        varied = [it.profile.cell for it in agenda.items if it.standing.due and it.variant != BASE]
        if errors := [
            str(it) for cell in varied for it in problems_of(cell, agenda.request.corpus)
        ]:
            raise UserError(f"the variants have {plural(len(errors), 'error')}:\n{_some(errors)}")
        _require_own_checks(agenda.request, log)


def _require_own_checks(request: NightRequest, log: Callable[[str], None]) -> None:
    """They guard what a night spends and records, and a rehearsal does neither."""
    if checks := read_policy(request.corpus.policy_file).own_checks:
        log(f"running {plural(len(checks), 'check')} of the corpus's own")
    failed = list(run_own_checks(request.corpus, checks))
    if failed and not request.rehearsed:
        errors = _some([str(each) for each in failed])
        raise UserError(f"the corpus's own checks find {plural(len(failed), 'error')}:\n{errors}")
    for each in failed:
        log(f"warning: a live night would be refused: {each.path}:{each.line}: {each.message}")


def _require_plans(agenda: Agenda) -> None:
    request = agenda.request
    for item in (item for item in agenda.items if item.standing.due):
        if not request.cluster:  # Each of its workers answers for itself.
            Logins(plan := make_plan(agenda.order_in_place(item), item.members))
            require_clis(plan)
            require_programs(plan, for_a_tool(os.environ).get("PATH", os.defpath))
        if request.budget is not None and item.estimate.usd is None:
            models = ", ".join(item.profile.models)
            raise UserError(
                f"{item.label} is unpriced ({models}), so no budget can hold",
                "pin each launch to a model with --model, and give it a `price` in cellrun.kdl",
            )
    if request.budget is not None and agenda.queue and agenda.budget().spent is None:
        raise UserError(
            "an earlier run of this night is unpriced or unmetered, so no budget can hold",
            "give the model a `price` in cellrun.kdl, or start a new night with --fresh",
        )


def _require_disk(agenda: Agenda) -> None:
    """Room for the worlds as they start. What a team adds cannot be known."""
    request, due = agenda.request, [item for item in agenda.items if item.standing.due]
    sizes = [sum(map(_size_of, (copy.source for copy in it.profile.cell.copies))) for it in due]
    # A world that is stored here shares the files that are unchanged with the cell's last one.
    copies = [len(it.standing.due) if request.cluster else 1 for it in due]
    stored = sum(map(operator.mul, sizes, copies)) + _DISK_FOR_A_RUN * len(agenda.queue)
    at_once = sorted(sizes)[-1:] * min(request.jobs.count, len(agenda.queue))
    needs: dict[int, tuple[Path, int]] = {}
    for path, size in ((request.journal.runs, stored), (temporary_root(), 2 * sum(at_once))):
        device = (folder := _nearest(path)).stat().st_dev
        needs[device] = (folder, size + needs.get(device, (folder, _SPARE_DISK))[1])
    for folder, size in needs.values() if due else ():
        if (free := shutil.disk_usage(folder).free) < size:
            raise UserError(
                f"the night needs about {size / 1e6:,.0f} MB on the disk that holds {folder}, "
                f"which has {free / 1e6:,.0f} MB free",
                "make room, for one with `cellrun clean`",
            )


def _size_of(folder: Path) -> int:
    return sum(512 * it.stat(follow_symlinks=False).st_blocks for it in entries_below(folder))


def _nearest(path: Path) -> Path:
    return next(each for each in (path.absolute(), *path.absolute().parents) if each.exists())


def _require_check(request: NightRequest, names: list[str], log: Callable[[str], None]) -> None:
    jobs = min(request.jobs.count, os.cpu_count() or 1) if request.cluster else request.jobs.count
    found = findings(request.corpus, names, cached=not request.rehearsed, jobs=jobs)
    # A cell that was meant to be retired would be paid for.
    for each in (it for it in found if it.rule == "unknown-exclusion"):
        log(f"warning: {each.path}:{each.line}: {each.message}; {each.fix}")
    if errors := [str(each) for each in found if _blocks(each, request)]:
        raise UserError(f"`cellrun check` finds {plural(len(errors), 'error')}:\n{_some(errors)}")


def _blocks(finding: Finding, request: NightRequest) -> bool:
    """What a night wrote never blocks the next, and a rehearsal does not use the ledger.

    Nor does a variant that the night does not run. Those that it runs are checked apart.
    """
    corpus, path = request.corpus, request.corpus.root / finding.path
    written = (corpus.evidence / "receipts", request.state.path, catalog_path(corpus))
    if finding.rule in _NEVER_BLOCKING or any(is_inside(path, each) for each in written):
        return False
    return finding.is_error and not (request.rehearsed and is_inside(path, corpus.evidence))


def _dirt(root: Path, outputs: Sequence[Path]) -> list[str]:
    top = Path(git(root, "rev-parse", "--show-toplevel") or root)
    own = [*_OUR_OWN, *(str(path.resolve()) for path in outputs if is_inside(path, top))]
    spared = [f":(exclude,literal){path}" for path in own]
    spared += [f":(exclude,glob){pattern}" for pattern in _OUR_LEFTOVERS]
    status = git(root, "status", "--porcelain", "--untracked-files=all", "--", ":/", *spared)
    if status is None:
        raise UserError(f"`git status` fails in {root}")
    return [one_line(line[3:]) for line in status.splitlines()]


def _some(texts: Sequence[str], between: str = "\n") -> str:
    more = [f"and {len(texts) - _MOST_NAMED} more"] if len(texts) > _MOST_NAMED else []
    return between.join([*texts[:_MOST_NAMED], *more])
