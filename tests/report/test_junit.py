from xml.etree import ElementTree

from hypothesis import example, given
from hypothesis import strategies as st

from runner.evidence.receipt import JudgeResult
from runner.evidence.verdict import JudgeState
from runner.report.junit import junit_xml
from runner.schedule.journal import Entry, Fate
from tests.evidence.receipts import receipt


def counts(*outcomes):
    root = ElementTree.fromstring(junit_xml(outcomes).encode())
    return [int(root.get(name)) for name in ("tests", "failures", "errors", "skipped")]


def test_only_what_counts_against_the_team_is_a_failure():
    signal = JudgeResult("s", "style", JudgeState.FAILED, "exit 1", signal=True)
    assert counts(receipt("PASS")) == [1, 0, 0, 0]
    assert counts(receipt("FAIL")) == [1, 1, 0, 0]
    assert counts(receipt("INVALID")) == [2, 0, 1, 1]
    assert counts(receipt("PASS", judges=(signal,))) == [1, 0, 0, 1]
    assert counts(Entry("a", 1, Fate.NOT_REACHED), Entry("b", 1, Fate.REFUSED)) == [2, 0, 1, 1]


@given(st.text(st.characters(exclude_categories=())))
@example("\x1b[31m]]></failure>\x00\ufffe\ud800")
def test_whatever_a_judge_prints_stays_text(text):
    judge = JudgeResult("j", text, JudgeState.FAILED, text, output_tail=text)
    assert counts(receipt("FAIL", judges=(judge,))) == [1, 1, 0, 0]
