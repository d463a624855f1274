"""Waiting out errors, and typing a notice again, are both bounded."""

import time

import pytest

from runner.run.clock import MOST_LOST_TIME, RunClock
from runner.run.patience import BACK_OFF, MOST_RETRIES, Patience
from tests.live import KEYS, notices
from tests.support import CLAUDE, team_kdl


def test_time_that_seats_lose_together_counts_once_and_has_a_limit():
    clock = RunClock()
    now = time.time()
    for start, end in ((0, 10), (5, 12), (6, 8), (20, 21)):
        clock.give_back(now + start, now + end)
    assert clock.lost == pytest.approx(13)
    clock.give_back(now, now + 10**6)
    assert clock.lost == MOST_LOST_TIME


def test_a_reply_starts_the_back_off_afresh_but_not_for_ever():
    patience = Patience(RunClock(), live=True)
    assert [patience.next_wait() for _ in range(5)] == [*BACK_OFF, None]
    waits = [patience.next_wait(replies) for replies in range(1, 100)]
    assert waits.count(BACK_OFF[0]) == MOST_RETRIES - len(BACK_OFF)
    assert waits[-1] is None


def test_an_error_ends_a_run_only_once_it_has_outlasted_every_new_prompt(lab):
    lab.cell("c", team_kdl({"dev": CLAUDE}), {"rehearsal/rehearsal.kdl": 'fail "dev" "429"'})
    receipt = lab.rehearse("c")
    assert (receipt["reason"], len(receipt["provider_errors"])) == ("rate-limit", 1)
    [journal] = lab.run_folder(receipt).glob("transcripts/dev/*/stand-in.jsonl")
    assert journal.read_text().count("[cellrun] A passing") == len(BACK_OFF)


DEAF = """\
#!/bin/sh
case "$*" in *--model*) ;; *) exit 0 ;; esac
mkdir -p "$CLAUDE_CONFIG_DIR/sessions"
echo '{"status":"idle"}' >"$CLAUDE_CONFIG_DIR/sessions/1.json"
exec cat >typed
"""


@pytest.mark.sweep
def test_a_notice_that_is_never_confirmed_is_typed_three_times(lab):
    lab.write("../fake/claude", DEAF)
    lab.cell("c", team_kdl({"dev": "exec claude --model claude-sonnet-5"}))
    receipt = lab.eval("c", env=KEYS | {"PATH": f"{lab.base / 'fake'}:{lab.env['PATH']}"})
    assert (lab.run_folder(receipt) / "world/work/typed").read_text().count("[DING]") == 3
    assert (receipt["ended_by"], len(notices(receipt, "ding-unconfirmed"))) == ("idle", 1)
