"""Whose fault it is, and what counts as an asked seat's verdict."""

import pytest

from runner.evidence.events import Aborted
from runner.evidence.receipt import JudgeResult
from runner.evidence.verdict import JudgeState, Reason
from runner.judge.ask import verdict_in
from runner.run.fault import whose_fault


# A judge is its state. `!` marks one that is not sound, and `?` a signal judge.
@pytest.mark.parametrize(
    ("judges", "trouble", "expected"),
    [
        ("passed passed", {}, "PASS"),
        ("passed failed?", {}, "PASS"),
        ("passed failed", {}, "FAIL judge-failed"),
        ("error", {}, "FAIL judge-failed"),
        ("unreached", {}, "FAIL judge-failed"),
        ("passed?", {}, "FAIL judge-failed"),
        ("passed error!", {"broken_judge": "broken-judge"}, "INVALID broken-judge"),
        ("error! failed", {"broken_judge": "broken-judge"}, "FAIL judge-failed, with a notice"),
        ("error! failed?", {"broken_judge": "unreadable-verdict"}, "INVALID unreadable-verdict"),
        ("not_run!", {"fault": "provider-outage"}, "INVALID provider-outage"),
        ("failed! not_run!", {"fault": "disk-full"}, "INVALID disk-full"),
        ("passed not_run!", {"fault": "runner-error"}, "INVALID runner-error"),
        ("failed not_run!", {"fault": "runner-error"}, "FAIL judge-failed, with a notice"),
        ("failed failed!", {"fault": "quota"}, "FAIL judge-failed, with a notice"),
        ("failed not_run!", {"fault": "interrupted"}, "INVALID interrupted"),
        ("passed", {"lost_turn": "quota"}, "PASS, with a notice"),
        ("failed", {"lost_turn": "quota"}, "INVALID quota"),
    ],
)
def test_whose_fault_it_is(judges, trouble, expected):
    written = dict(enumerate(judges.split()))
    results = [
        JudgeResult(str(n), "j", JudgeState(word.strip("!?")), "", signal="?" in word)
        for n, word in written.items()
    ]
    sound = [str(n) for n, word in written.items() if "!" not in word]
    given = {kind: Aborted(Reason(reason), "") for kind, reason in trouble.items()}
    found = whose_fault(results, sound=sound, **given)
    words = " ".join(filter(None, (found.verdict, found.reason)))
    assert words + (", with a notice" if found.overruled else "") == expected


@pytest.mark.parametrize(
    ("reply", "verdict"),
    [
        ("PASS", "PASS"),
        ("## **FAIL** — two tests pass, one does not", "FAIL"),
        ("PASS the fix is minimal, and no test fails", "PASS"),
        ("PASS\n\nIf anything, it is too careful.", "PASS"),
        ("PASS when the log is clean. It is not.", None),
        ("PASS? I cannot tell.", None),
        ("`PASS` / `FAIL`", None),
        ("PASS on style.\nOn behaviour: FAIL", None),
        ("PASS (provided that it is rebased)", None),
        ("PASSED", None),
        ("I would say PASS", None),
    ],
)
def test_only_an_unambiguous_reply_is_a_verdict(reply, verdict):
    assert verdict_in(reply) == verdict
