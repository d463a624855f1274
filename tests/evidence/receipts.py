"""Made-up receipts, for tests of what reads them."""

import itertools

from runner import __version__
from runner.cell.corpus import Corpus
from runner.cell.digests import Digests
from runner.evidence.folder import RunFolder
from runner.evidence.ledger.recorder import Recorder
from runner.evidence.receipt import JudgeResult, Receipt, SeatReport, Timeout
from runner.evidence.usage import SeatUsage, Usage
from runner.evidence.verdict import Cleanup, EndedBy, JudgeState, Mode, Reason, Verdict
from runner.sandbox.confine import Isolation

DIGESTS = Digests("sha256:w", "sha256:j", "sha256:p")

_REASONS = {"PASS": None, "FAIL": Reason.JUDGE_FAILED, "INVALID": Reason.BOOT}
_STATES = {"PASS": JudgeState.PASSED, "FAIL": JudgeState.FAILED, "INVALID": JudgeState.NOT_RUN}
_numbers = itertools.count()


def receipt(verdict="PASS", cell="c", **changes):
    fields = {
        "run_id": f"20260101T000000Z-{cell}-{next(_numbers):06x}",
        "cell": cell,
        "verdict": Verdict(verdict),
        "reason": _REASONS[verdict],
        "mode": Mode.LIVE,
        "done": True,
        "ended_by": EndedBy.DONE,
        "judges": (JudgeResult("j", "the judge", _STATES[verdict], "exit 0"),),
        "timeout": Timeout.of(60),
        "usage": Usage(),
        "isolation": Isolation.BUBBLEWRAP,
        "cleanup": Cleanup.GREEN,
        "digests": DIGESTS,
        "started_at": "2026-01-01T00:00:00Z",
        "completed_at": "2026-01-01T00:01:00Z",
        "duration_seconds": 60.0,
        "source_commit": "a" * 40,
        "source_dirty": False,
        "runner_version": __version__,
        "runner_commit": "b" * 40,
    }
    return Receipt(**fields | changes)


def team(usd, *seats, output=0):
    """The fields of a receipt whose (harness, model) seats each wrote `output` tokens."""
    reports = [SeatReport(f"s{n}", *seat, "medium", 1, True, 0) for n, seat in enumerate(seats)]
    used = tuple(
        SeatUsage(
            owner=seat.id,
            harness=seat.harness,
            models=(seat.model,),
            cli_version=None,
            output_tokens=output,
            api_equivalent_usd=usd and usd / len(seats),
        )
        for seat in reports
    )
    return {"seats": tuple(reports), "usage": Usage(seats=used, api_equivalent_usd=usd)}


def recorded(root, *receipts):
    recorder = Recorder(Corpus(root))
    for each in receipts:
        recorder.record(each, RunFolder(root / ".eval-runs" / each.run_id))
    return recorder
