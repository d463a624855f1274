"""Which tests a fix makes pass, going by several runs before it and after it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from runner.judge.suite.reports import Result

Results = Mapping[str, Result]


@dataclass(frozen=True)
class SortedTests:
    start_passing: list[str]
    keep_passing: list[str]
    unsteady: list[str]
    """They passed in some runs of the same code, and not in others."""
    never_pass: list[str]
    """Even with the fix, they fail or are skipped."""


def made_by_the_fix(before: Sequence[Results], after: Sequence[Results]) -> list[str]:
    """Passing tests that do not exist without the fix, such as the doctests in its code.

    If a file of tests cannot load without the fix, its failure has a name that is gone afterwards.
    That explains absent tests too, so then none is named.
    """
    old, new = ({name: it for run in runs for name, it in run.items()} for runs in (before, after))
    if not old or any(it is Result.FAILED and name not in new for name, it in old.items()):
        return []
    return [name for name, it in new.items() if it is Result.PASSED and name not in old]


def sort_tests(before: Sequence[Results], after: Sequence[Results]) -> SortedTests:
    found = SortedTests([], [], [], [])
    for name in dict.fromkeys(name for run in after for name in run):
        was, now = ({run.get(name) is Result.PASSED for run in runs} for runs in (before, after))
        if len(was) > 1 or len(now) > 1:
            found.unsteady.append(name)
        elif now == {False}:
            found.never_pass.append(name)
        else:
            (found.keep_passing if was == {True} else found.start_passing).append(name)
    return found
