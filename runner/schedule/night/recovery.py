"""Finishing what an earlier start left half done, here or on a cluster's workers."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from runner.evidence.ledger.catalog import FILE as CATALOG
from runner.evidence.ledger.catalog import write_catalog
from runner.schedule.evals import record_pending
from runner.schedule.journal import Attempt, Journal, awaited
from runner.schedule.night.request import NightRequest
from runner.schedule.night.venue import Log, Venue
from runner.util.errors import UserError
from runner.util.files import remove_tree
from runner.util.text import one_line, plural


def recover(request: NightRequest, venue: Venue, log: Log) -> None:
    journal = request.journal
    venue.collect(journal, log, wait=not request.fresh)
    repairs = journal.recorder.repair() if journal.recorder else []
    if not request.rehearsed:
        repairs += record_pending(request.corpus)
        for leftover in request.corpus.root.glob(f".{CATALOG}.tmp-*"):
            leftover.unlink(missing_ok=True)
    repairs += map(_in_words, journal.recover())
    for earlier in _of_earlier_nights(request):
        venue.collect(earlier, log, wait=False)
        repairs += map(_in_words, earlier.recover())
        if earlier.folder and not any(each.is_astray for each in earlier.read()):
            remove_tree(earlier.folder)
    for repair in repairs:
        log(one_line(repair))
    if repairs:
        refresh_catalog(request, log)


def strays_in_words(attempts: Sequence[Attempt]) -> str | None:
    """What a night would pay for again, unless it hears from their workers."""
    if not (strays := awaited(attempts)):
        return None
    workers = ", ".join(sorted({each.worker or "" for each in strays}))
    return one_line(f"{workers} may hold the result of {plural(len(strays), 'run')} of this night")


def require_strays_given_up(request: NightRequest, attempts: Sequence[Attempt], log: Log) -> None:
    if not (strays := strays_in_words(attempts)):
        return
    if not (request.cluster or request.without_cluster):
        raise UserError(strays, "add --cluster to fetch them, or --without-cluster to pay again")
    log(f"warning: {strays}, but cannot be asked, so those runs are made and paid for again")


def keep_strays(request: NightRequest) -> None:
    """Call this before a night is archived, so that later ones still fetch its results."""
    for attempt in (each for each in request.journal.read() if each.is_astray):
        replace(request.journal, folder=request.strays / (attempt.night or "")).write(attempt)


def refresh_catalog(request: NightRequest, log: Log) -> None:
    try:
        if not request.rehearsed:
            write_catalog(request.corpus)
    except (OSError, UserError) as error:
        log(one_line(f"warning: {CATALOG} could not be refreshed: {error}"))


def _of_earlier_nights(request: NightRequest) -> Iterator[Journal]:
    """A limit that one of their runs met is no reason to stop tonight."""
    folders = sorted(request.strays.glob("*")) if request.cluster else []
    return (replace(request.journal, folder=folder, guard=None) for folder in folders)


def _in_words(attempt: Attempt) -> str:
    how = f"which ran on {attempt.worker}" if attempt.worker else "whose night was killed"
    if not attempt.receipt:
        return f"found no result of {attempt.run_id}, {how}"
    return f"recovered the result of {attempt.run_id}, {how}: {attempt.receipt.verdict}"
