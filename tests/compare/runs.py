"""Made-up runs, for tests of comparisons."""

import itertools

from runner.compare.arms import Arm
from runner.compare.comparison import compare
from runner.evidence.ledger.row import COLUMNS, fields_of, row_of
from runner.evidence.ledger.tsv import join
from runner.evidence.receipt import JudgeResult
from runner.evidence.verdict import JudgeState
from runner.util.clock import iso_time
from tests.evidence.receipts import receipt, team

_VERDICTS = {"P": "PASS", "F": "FAIL", "I": "INVALID"}
_minutes = itertools.count()


def receipts(letters, cell="c", variant="base", *, usd=1.0, **changes):
    """One for each of the letters P, F and I, in trials from 1, each later than all before."""
    return [
        receipt(
            _VERDICTS[letter],
            cell,
            **team(usd, ("claude", "claude-sonnet-5"))
            | {"variant": variant, "trial": trial, "night": "n1"}
            | {"completed_at": iso_time(1_790_000_000 + 60 * next(_minutes))}
            | changes,
        )
        for trial, letter in enumerate(letters, 1)
    ]


def rows(*args, **changes):
    return [row_of(each) for each in receipts(*args, **changes)]


def judges(**states):
    """The `judges` of a receipt, from `name="passed"`, `"failed"` or `"not_run"`."""
    return tuple(JudgeResult(name, name, JudgeState(it), "exit 0") for name, it in states.items())


def compared(**arms):
    return compare([Arm(name, each) for name, each in arms.items()], rehearsed=False)


def write_ledger(lab, *groups):
    lines = [COLUMNS, *(fields_of(each).values() for group in groups for each in group)]
    lab.write("evidence/run-history.tsv", "".join(join(line).rstrip("\n") + "\n" for line in lines))
