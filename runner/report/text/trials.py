"""What `eval` prints after several runs, as text and as JSON."""

from collections.abc import Iterator

from runner.compare.arms import Arm
from runner.compare.comparison import Comparison, compare
from runner.evidence.ledger.statistics import rates
from runner.evidence.verdict import Mode
from runner.report.comparison import comparison_json
from runner.report.text.columns import as_text
from runner.report.text.comparison import comparison_text
from runner.report.text.run import rate_lines, threshold_lines
from runner.schedule.evals import Trials
from runner.util import codec
from runner.util.text import one_line


def trials_json(done: Trials) -> str:
    """The rates of `summary` are the first arm's."""
    by_arm = {name: rates(rows) for name, rows in done.by_arm.items()}
    ending = {
        "trials": done.asked.trials,
        "verdict": done.verdict,
        "stopped": done.halt and done.halt.why,
    }
    found = comparison_of(done)
    document = {
        "runs": done.receipts,
        "summary": ending | codec.encode(by_arm[done.asked.variants[0]]),
        "variants": by_arm,
        "comparison": comparison_json(found) if found else None,
    }
    return codec.to_json(document).rstrip()


@as_text
def trials_text(done: Trials) -> Iterator[str]:
    rows = done.by_arm
    yield ""
    in_each = " in each arm" if len(rows) > 1 else ""
    yield f"== {min(map(len, rows.values()))} of {done.asked.trials} trials{in_each} =="
    if done.halt:
        yield f"stopped: {one_line(done.halt.why)}"
    if found := comparison_of(done):
        yield from (comparison_text(found).rstrip(), "")
    else:
        yield from rate_lines(rates(rows[done.asked.variants[0]]))
    yield from threshold_lines(rows, done.asked.min_pass_rate)
    yield f"VERDICT: {done.verdict}"


def comparison_of(done: Trials) -> Comparison | None:
    if len(done.asked.variants) < 2:
        return None
    rehearsed = any(receipt.mode is not Mode.LIVE for receipt in done.receipts)
    return compare([Arm(*each) for each in done.by_arm.items()], rehearsed=rehearsed)
