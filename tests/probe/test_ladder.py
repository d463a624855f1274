import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from runner.cell.probes import Declaration, Gate, Probe, ProbeClass, ProbeSeverity
from runner.evidence.probe_result import Cause, Pair, ProbeReport, ProbeResult, ProbeState
from runner.probe import ladder
from runner.probe.states import Answer, JudgeReply, Trial, over_trials, pairs_of, probe_state

GATES = (Gate("a", "A"), Gate("b", "B"))


def result(state, severity=ProbeSeverity.MATERIAL, disciplines=()):
    pair = Pair("a", state, failed=state is ProbeState.CAUGHT)
    return ProbeResult("p", ProbeClass.DEFECT, state, severity, (pair,), disciplines)


@pytest.mark.parametrize(
    ("trials", "state", "votes"),
    [
        ("caught missed caught", "caught", 3),
        ("caught missed", "missed", 2),
        ("caught abstained missed", "abstained", 3),
        ("caught caught missed abstained", "missed", 4),
        ("judge-error caught unreached", "caught", 1),
        ("judge-error judge-error caught caught caught", "caught", 3),
        ("caught caught judge-error judge-error judge-error", "judge-error", 0),
        ("oracle-error unreached", "unreached", 0),
        ("passed-clean-control false-positive", "false-positive", 2),
    ],
)
def test_a_good_state_needs_more_than_half_of_the_votes(trials, state, votes):
    pair = over_trials([Pair("a", ProbeState(each)) for each in trials.split()])
    assert (pair.state, pair.votes) == (state, votes)


@pytest.mark.parametrize(
    ("named", "answers", "state"),
    [
        ("", "PASSED FAILED", "caught"),
        ("", "PASSED PASSED", "missed"),
        ("", "PASSED", "not-exercised"),
        ("", "PASSED UNREACHED", "unreached"),
        ("a", "PASSED FAILED", "missed"),
        ("a", "FAILED BROKEN", "oracle-error"),
        ("ab", "FAILED PASSED", "missed"),
        ("ab", "FAILED FAILED", "caught"),
    ],
)
def test_every_named_judge_must_catch_and_without_names_any_will_do(named, answers, state):
    probe = Probe("p", ProbeClass.ZERO_ACTION, dict.fromkeys(named))
    replies = {
        id: JudgeReply(Answer[word]) for id, word in zip("ab", answers.split(), strict=False)
    }
    assert probe_state(probe, pairs_of(probe, GATES, Trial(replies))) == state


@given(
    kind=st.sampled_from(ProbeClass),
    reply=st.builds(JudgeReply, st.sampled_from(Answer), signed=st.booleans()),
    fault=st.sampled_from([None, "INVALID"]),
    waived=st.dictionaries(st.just("a"), st.booleans()),
)
def test_nothing_but_a_signed_failure_in_a_valid_run_is_a_catch(kind, reply, fault, waived):
    probe = Probe("p", kind, {"a": re.compile("x")})
    (pair,) = pairs_of(probe, GATES[:1], Trial({"a": reply}, fault, waived=waived))
    earned = reply == JudgeReply(Answer.FAILED) and not fault and kind is not ProbeClass.CLEAN
    assert (pair.state is ProbeState.CAUGHT) == earned


@pytest.mark.parametrize(
    ("state", "severity", "floor", "verdict", "codes"),
    [
        ("missed", "low", "material", "CONCERNS", (0, 1)),
        ("missed", "low", "low", "FAIL", (1, 1)),
        ("missed", "material", "critical", "CONCERNS", (0, 1)),
        ("unreached", "critical", "material", "CONCERNS", (0, 0)),
        ("judge-error", "low", "material", "INVALID", (3, 3)),
    ],
)
def test_the_floor_and_strict_decide_what_fails(state, severity, floor, verdict, codes):
    declaration = Declaration(GATES, (), floor=ProbeSeverity(floor))
    (reason,) = ladder.probe_reasons(
        declaration, result(ProbeState(state), ProbeSeverity(severity))
    )
    report = ProbeReport(cell="c", verdict=reason.verdict, reasons=(reason,), strength={})
    assert report.verdict == verdict
    assert (report.exit_code(strict=False), report.exit_code(strict=True)) == codes


def test_a_discipline_is_covered_only_by_a_caught_probe():
    declared = ("whole-body", "per-record", "malformed-input")
    results = [
        result(ProbeState.CAUGHT, disciplines=declared[:1]),
        result(ProbeState.MISSED, disciplines=declared[1:2]),
    ]
    found = ladder.coverage_reasons(Declaration(GATES, (), declared), results)
    assert [(each.cause, each.text.split()[-1]) for each in found] == [
        (Cause.COVERAGE, "per-record"),
        (Cause.COVERAGE, "malformed-input"),
    ]
