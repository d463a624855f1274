"""Checking a corpus or a repository, from the cache when nothing has changed."""

from collections.abc import Sequence

from runner.cell.corpus import Corpus
from runner.check.cache import Cache
from runner.check.finding import CheckReport, Finding
from runner.check.target import CheckTarget


def check(
    target: CheckTarget, rules: Sequence[str] = (), *, cached: bool = True, jobs: int = 1
) -> CheckReport:
    """Runs every rule, or those named. Set-up steps need the main thread, and no event loop."""
    cache = Cache(target) if cached and not rules else None
    if cache and (report := cache.recall()):
        return report

    from runner.check.engine import run_rules

    if cache:
        cache.begin()
    report, inputs = run_rules(target, rules, jobs)
    if cache and inputs is not None:
        cache.keep(report, inputs)
    return report


def findings(
    corpus: Corpus, names: Sequence[str] | None = None, *, cached: bool = True, jobs: int = 1
) -> list[Finding]:
    """All that is wrong with a corpus, or with the cells named and the corpus's own records."""
    root = corpus.root.resolve()
    parts = (root,) if names is None else tuple(root / "cells" / name for name in names)
    return list(check(CheckTarget(root, parts), cached=cached, jobs=jobs).findings)
