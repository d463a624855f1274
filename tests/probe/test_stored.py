import datetime
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from runner.cell.corpus import Corpus
from runner.cell.digests import Digests
from runner.cell.probes import Gate, ProbeClass, ProbeSeverity
from runner.evidence.probe_result import (
    Cause,
    Pair,
    ProbeReport,
    ProbeResult,
    ProbeState,
    ProbeVerdict,
    read_stored,
    store,
)
from runner.probe import ladder
from runner.util.errors import UserError

NOW = Digests("w", "j", "p")
REPORT = ProbeReport(cell="c", verdict=ProbeVerdict.PASS, reasons=(), strength={}, digests=NOW)

words = st.text(min_size=1, max_size=8)
pairs = st.builds(Pair, words, st.sampled_from(ProbeState), st.booleans(), st.text(max_size=8))
results = st.builds(
    ProbeResult,
    words,
    st.sampled_from(ProbeClass),
    st.sampled_from(ProbeState),
    st.sampled_from(ProbeSeverity),
    st.tuples(pairs),
)


@given(st.lists(results, max_size=3), st.builds(ladder.reason, st.sampled_from(Cause), words))
def test_a_stored_result_reads_back_the_same(tmp_path, probes, reason):
    report = replace(
        REPORT,
        reasons=(reason,),
        strength=ladder.strength(probes),
        judges=(Gate("id", ""),),
        probes=tuple(probes),
    )
    store(Corpus(tmp_path), report)
    assert read_stored(Corpus(tmp_path), "c", NOW).report == report


def test_a_paid_result_outlives_a_free_one_until_the_cell_changes(tmp_path):
    corpus, edited = Corpus(tmp_path), replace(NOW, judges="edited")
    assert read_stored(corpus, "c", NOW) is None
    store(corpus, replace(REPORT, live_judges=True))
    store(corpus, REPORT)
    assert read_stored(corpus, "c", NOW).report.live_judges
    assert read_stored(corpus, "c", edited).stale
    store(corpus, replace(REPORT, digests=edited, waived_until="2031-03-31"))
    stored = read_stored(corpus, "c", edited)
    assert (stored.stale, stored.report.live_judges) == (False, False)
    days = (datetime.date(2031, 3, 31), datetime.date(2031, 4, 1))
    assert [stored.waiver_expired(day) for day in days] == [False, True]


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("<<<<<<<", "not a probe result"),
        ("[]", "no `schema`"),
        ('{"schema": 1, "probes": [3]}', "not a probe result"),
        ('{"schema": 2}', "newer cellrun"),
    ],
)
def test_a_damaged_result_is_named(tmp_path, text, said):
    store(Corpus(tmp_path), REPORT).write_text(text)
    with pytest.raises(UserError, match=rf"c\.json .*{said}"):
        read_stored(Corpus(tmp_path), "c", NOW)
