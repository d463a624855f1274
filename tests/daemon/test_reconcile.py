"""The decisions, without any process."""

from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from runner.daemon.pacing import Pace, Pacing
from runner.daemon.reconcile import Observed, TaskAction, TaskStep, decide
from runner.spec.agent import Agent, AgentTask, Lifecycle, Restart, RestartMode, TaskKind, ding_task
from runner.spec.desired import Desired, RunState

RUN, OLD_RETIRED = Desired(), Desired(RunState.RETIRED)
SUSPENDED, RETIRED = Desired(RunState.SUSPENDED, "why"), Desired(RunState.RETIRED, "why")
TASK = AgentTask("job", "job", TaskKind.EXEC, "true")
ALIVE, DEAD = Observed(TaskKind.EXEC, alive=True), Observed(TaskKind.EXEC, alive=False)
GIVE_UP = Restart(attempts=1, interval=1000, mode=RestartMode.FAIL)


def relaunch(policy=GIVE_UP, task=TASK):
    agent = Agent("dev", "lab", Path("agent.kdl"), (task,), restart=policy)
    return TaskStep(agent, task, DEAD, TaskAction.RELAUNCH)


@pytest.mark.parametrize(
    ("fields", "desired", "when_alive_dead_absent"),
    [
        ({}, RUN, "LEAVE RELAUNCH LAUNCH"),
        ({"keep": True}, RUN, "LEAVE LEAVE LAUNCH"),
        ({"lifecycle": Lifecycle.ADOPT_ONLY}, RUN, "LEAVE HOLD HOLD"),
        ({"command": None}, RUN, "LEAVE LEAVE LEAVE"),
        ({}, OLD_RETIRED, "STOP COLLECT LEAVE"),
        ({"keep": True}, OLD_RETIRED, "STOP LEAVE LEAVE"),
        ({"lifecycle": Lifecycle.ADOPT_ONLY}, OLD_RETIRED, "STOP COLLECT LEAVE"),
        ({}, SUSPENDED, "STOP COLLECT LEAVE"),
        ({"keep": True}, SUSPENDED, "STOP LEAVE LEAVE"),
        ({"keep": True}, RETIRED, "STOP COLLECT LEAVE"),
    ],
)
def test_each_state_of_a_task_has_its_action(fields, desired, when_alive_dead_absent):
    actions = [decide(replace(TASK, **fields), each, desired) for each in (ALIVE, DEAD, None)]
    assert " ".join(action.name for action in actions) == when_alive_dead_absent


def test_the_grace_runs_from_the_exit_however_long_ago_the_last_pass_was():
    pacing, step = Pacing(grace=10), relaunch(Restart())
    pacing.observe({"job": ALIVE}, now=0)
    pacing.observe({"job": DEAD}, now=25)
    assert (pacing.pace(step, 25), pacing.due) == (Pace.WAIT, 35)
    assert pacing.pace(replace(step, action=TaskAction.COLLECT), 34) is Pace.WAIT
    assert pacing.pace(step, 35) is Pace.GO


def test_a_task_that_dies_before_any_pass_sees_it_gets_the_grace_too():
    pacing, step = Pacing(grace=10), relaunch(Restart())
    pacing.launching(step, now=0)
    pacing.observe({}, now=1)
    assert (pacing.pace(step, 1), pacing.due) == (Pace.WAIT, 11)


def test_a_parked_task_stays_parked_until_it_is_seen_alive():
    pacing, step = Pacing(grace=0), relaunch()
    pacing.launching(step, now=0)
    assert [pacing.pace(step, now) for now in (1, 2, 5000)] == [Pace.PARK, Pace.PARKED, Pace.PARKED]
    pacing.observe({"job": ALIVE}, now=5001)
    pacing.observe({"job": DEAD}, now=5002)
    assert pacing.pace(step, 5002) is Pace.GO


def test_a_parked_task_starts_afresh_after_a_suspension():
    pacing, step = Pacing(grace=0), relaunch()
    pacing.launching(step, now=0)
    assert pacing.pace(step, 1) is Pace.PARK
    pacing.pace(TaskStep(replace(step.agent, desired=SUSPENDED), TASK, None, TaskAction.LEAVE), 2)
    assert pacing.pace(step, 3) is Pace.GO


def test_a_task_that_a_suspension_stopped_resumes_without_a_grace():
    pacing, step = Pacing(grace=10), relaunch()
    pacing.observe({"job": ALIVE}, now=0)
    pacing.pace(TaskStep(replace(step.agent, desired=SUSPENDED), TASK, ALIVE, TaskAction.STOP), 0)
    pacing.observe({"job": DEAD}, now=1)
    assert pacing.pace(step, 2) is Pace.GO


def test_a_ding_is_slowed_but_never_parked():
    pacing, step = Pacing(grace=0), relaunch(task=ding_task("lab.dev", {}))
    pacing.launching(step, now=0)
    assert (pacing.pace(step, 1), pacing.due) == (Pace.WAIT, 1000)


@given(st.integers(1, 5), st.integers(0, 60), st.integers(0, 9), st.lists(st.integers(0, 30)))
def test_launches_keep_to_the_policy_and_wait_no_longer(attempts, interval, delay, lives):
    policy, launches, now = Restart(attempts, interval, delay), [], 0
    for life in lives:
        at = policy.next_launch(launches, now)
        limits = [now, *(each + delay for each in launches[-1:])]
        limits += [launches[-attempts] + interval] if len(launches) >= attempts else []
        assert at == max(limits)
        launches.append(at)
        now = at + life
