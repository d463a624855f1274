"""What `eval` prints after several runs, as text and as JSON."""

from collections.abc import Iterator

from runner.compare.arms import Arm
from runner.compare.comparison import Comparison, compare
from runner.evidence.ledger.row import Row, row_of
from runner.evidence.ledger.statistics import rates
from runner.evidence.verdict import Mode
from runner.report.comparison import comparison_json
from runner.report.text.columns import as_text
from runner.report.text.comparison import comparison_text
from runner.report.text.run import rate_lines
from runner.schedule.evals import Trials
from runner.util import codec
from runner.util.text import one_line


def trials_json(done: Trials, asked: int) -> str:
    """The rates of `summary` are the first arm's."""
    by_arm = {name: rates(rows) for name, rows in _rows(done).items()}
    ending = {"trials": asked, "verdict": done.verdict, "stopped": done.halt and done.halt.why}
    found = _comparison(done)
    document = {
        "runs": done.receipts,
        "summary": ending | codec.encode(by_arm[done.variants[0]]),
        "variants": by_arm,
        "comparison": comparison_json(found) if found else None,
    }
    return codec.to_json(document).rstrip()


@as_text
def trials_text(done: Trials, asked: int) -> Iterator[str]:
    rows = _rows(done)
    yield ""
    in_each = " in each arm" if len(rows) > 1 else ""
    yield f"== {min(map(len, rows.values()))} of {asked} trials{in_each} =="
    if done.halt:
        yield f"stopped: {one_line(done.halt.why)}"
    if found := _comparison(done):
        yield from (comparison_text(found).rstrip(), "")
    else:
        yield from rate_lines(rates(rows[done.variants[0]]))
    yield f"VERDICT: {done.verdict}"


def _rows(done: Trials) -> dict[str, list[Row]]:
    rows = [row_of(receipt) for receipt in done.receipts]
    return {name: [row for row in rows if row.variant == name] for name in done.variants}


def _comparison(done: Trials) -> Comparison | None:
    if len(done.variants) < 2:
        return None
    rehearsed = any(receipt.mode is not Mode.LIVE for receipt in done.receipts)
    return compare([Arm(*each) for each in _rows(done).items()], rehearsed=rehearsed)
