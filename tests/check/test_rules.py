import re

import pytest

from runner.check.table import RULES
from tests.check import cell_pairs, repository_pairs
from tests.check.planting import apply, found
from tests.support import ROOT

PAIRS = [*cell_pairs.PAIRS, *repository_pairs.PAIRS]
each_pair = pytest.mark.parametrize("pair", PAIRS, ids=lambda pair: f"{pair.rule}: {pair.name}")


def test_every_rule_has_a_planted_fault_and_a_near_miss():
    assert {pair.rule for pair in PAIRS} == set(RULES)


def test_the_manual_lists_every_rule():
    manual = (ROOT / "docs/reference/check.md").read_text()
    assert set(RULES) <= set(re.findall(r"(?m)^\| `([a-z-]+)` \|", manual))


def test_the_sound_corpus_has_no_finding(corpus):
    assert found(corpus) == ()


@each_pair
def test_a_planted_fault_is_caught_at_its_line(corpus, pair):
    apply(corpus, pair.given)
    apply(corpus, pair.fault)
    path, line = pair.at
    if isinstance(line, str):
        lines = (corpus.root / path).read_text().split("\n")
        line = next(number for number, text in enumerate(lines, 1) if line in text)
    findings = found(corpus, pair.rule)
    assert [(f.rule, f.severity, f.path, f.line) for f in findings] == [
        (pair.rule, pair.severity, path, line)
    ], findings


@each_pair
def test_a_near_miss_passes(corpus, pair):
    apply(corpus, pair.given)
    apply(corpus, pair.near)
    assert found(corpus, pair.rule) == ()
