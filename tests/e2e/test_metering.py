"""What the real CLIs use, as an awkward provider serves it, is what the receipt says."""

import random

import pytest

from tests.live import (
    ANSWERED,
    KEYS,
    KINDS,
    SEATS,
    assert_usage_is_what_was_served,
    notices,
    rows_in,
    run_live,
    script_provider,
    served,
)
from tests.support import ANSWER_ALL, CLAUDE, CODEX, team_kdl

pytestmark = pytest.mark.usefixtures("real_clis")
MODELS = ("claude-sonnet-5", "gpt-5.6-sol")


def rehearse(lab, command, settings, *flags, script=ANSWER_ALL, **cell):
    files = {"rehearsal/dev.sh": script, "rehearsal/rehearsal.kdl": settings}
    lab.cell("c", team_kdl({"dev": command}, ANSWERED, **cell), files)
    return lab.rehearse("c", "--real-cli", *flags)


@pytest.mark.parametrize("harness", SEATS)
@pytest.mark.rest_in_sweep
def test_late_usage_sub_agents_searches_and_compaction_all_count_once(lab, harness):
    acts = "".join(f'act "dev" "{act}"\n' for act in ("sub-agent", "search", "fill-context"))
    command = SEATS[harness].replace("mode auto", "mode bypassPermissions")
    receipt = rehearse(lab, command, f"{acts}plan-use five-hour=40 weekly=81")
    assert receipt["verdict"] == "PASS"
    side = "search" if harness == "claude" else "title"
    assert {"sub_agent", "compaction", side} <= {row["purpose"] for row in served(lab, receipt)}
    assert_usage_is_what_was_served(lab, receipt)
    assert not notices(receipt, "usage-disagrees")
    windows = [(each["window_minutes"], each["used_percent"]) for each in receipt["plan_use"]]
    assert windows == [(300, 40), (10_080, 81)]
    if harness == "claude":  # At $2, $0.20 and $10 a million, and a cent for the search.
        rates = zip(KINDS.values(), (2, 0.2, 10), strict=True)
        for_tokens = sum(receipt["usage"][kind] * rate for kind, rate in rates) / 1e6
        assert receipt["usage"]["api_equivalent_usd"] == pytest.approx(for_tokens + 0.01, abs=1e-4)


@pytest.mark.parametrize("harness", SEATS)
@pytest.mark.rest_in_sweep
def test_a_budget_is_overshot_by_no_more_than_the_request_under_way(lab, harness):
    lab.write("cellrun.kdl", "\n".join(f'price "{model}" input=0 output=1' for model in MODELS))
    # A CLI may make several requests to a server this quick before its telemetry leaves it. So
    # the second command is a long one, and the seat gets no further on a loaded machine.
    endless = "[ ! -e began ] || sleep 100; touch began; st2 message send dev -m again"
    tokens = "tokens output=300000"
    receipt = rehearse(lab, SEATS[harness], tokens, "--budget", "0.55", script=endless)
    assert receipt["reason"] == "budget"
    assert receipt["usage"]["api_equivalent_usd"] >= 0.6  # The second reply reaches the budget.
    assert receipt["messages"] <= 2  # The kickoff and the first command's: it ended in mid-turn.
    assert sum(not row["side"] for row in served(lab, receipt)) <= 3


@pytest.mark.parametrize("harness", SEATS)
@pytest.mark.rest_in_sweep
def test_replies_without_usage_are_never_free_and_stop_a_run_under_a_budget(lab, harness):
    receipt = rehearse(lab, SEATS[harness], "tokens input=0 output=0", "--budget", "1")
    assert (receipt["reason"], receipt["usage"]["api_equivalent_usd"]) == ("budget", None)
    assert "no usage was reported" in receipt["detail"]
    assert notices(receipt, "unmetered")


@pytest.mark.sweep
def test_the_tier_that_codex_asks_for_by_default_is_charged_and_mentioned(lab):
    command = CODEX.replace("gpt-5.6-sol", "gpt-6-sol")
    receipt = rehearse(lab, command, "tokens input=0 output=100000")
    titles = sum(row["side"] for row in served(lab, receipt))
    turns = receipt["usage"]["calls"] - titles
    assert receipt["usage"]["api_equivalent_usd"] == pytest.approx(2 * turns + titles)
    assert "-c service_tier=default" in notices(receipt, "dearer-tier")[0]


@pytest.mark.sweep
def test_an_alias_that_leads_to_a_model_without_a_price_is_charged_as_an_estimate(lab):
    receipt = rehearse(lab, CLAUDE.replace("claude-sonnet-5", "'opus[1m]'"), "", "--budget", "5")
    usage = receipt["usage"]
    assert (receipt["verdict"], usage["unpriced_models"]) == ("PASS", ["claude-opus-5-6"])
    assert usage["api_equivalent_usd"] == usage["estimated_usd"] > 0
    assert notices(receipt, "estimated-cost")


@pytest.mark.sweep
def test_a_project_that_turns_telemetry_off_is_counted_from_transcripts_with_a_notice(lab):
    lab.write(
        "cells/c/fixture/work/.claude/settings.json", '{"env": {"OTEL_LOGS_EXPORTER": "none"}}'
    )
    receipt = rehearse(
        lab, CLAUDE.replace("claude ", "claude --settings .claude/settings.json "), ""
    )
    assert "no telemetry" in notices(receipt, "usage-disagrees")[0]
    assert_usage_is_what_was_served(lab, receipt)


def test_telemetry_does_not_go_through_the_operators_proxy(lab):
    script_provider(lab, "claude", script=None, one_shot=True)
    step = 'run "ask" { command "claude -p --model claude-sonnet-5 hello"; }'
    lab.cell(
        "c", f'eval {{ {step}; max-timeout "120s"; judges {{ judge "j" {{ exec "true"; }}; }}; }}'
    )
    receipt = run_live(lab, KEYS | {"HTTP_PROXY": "http://127.0.0.1:9"}).json
    assert receipt["usage"]["output_tokens"] == rows_in(lab.base / "served")[0]["output"]
    assert not notices(receipt, "usage-disagrees")


TIME_TO_DIE = 1.0
"""From a kill until the run logs it. A reply that ended within this time may be cut off too."""

# The first life kills the CLI that runs it, as the kernel would for want of memory.
DIES_ONCE = """
if [ "$(st2 message ls --count)" != 0 ] && mkdir died 2>/dev/null; then
  sleep %.2f; kill -9 $(pgrep -x 'claude|claude.exe|codex'); exit
fi
"""


@pytest.mark.parametrize("seed", range(20))
@pytest.mark.parametrize("harness", SEATS)
@pytest.mark.sweep
def test_delays_side_requests_passing_errors_and_a_kill_lose_no_token(lab, harness, seed):
    chance = random.Random(seed)
    acts = chance.sample(["sub-agent", "search", "fill-context"], chance.randint(1, 3))
    failure, times = chance.choice(["429", "529", "overloaded"]), chance.randint(1, 4)
    settings = [
        f'delays "{chance.randint(100, 900)}ms" seed={seed}',
        f'fail "dev" "{failure}" after={chance.randint(0, 1)} times={times}',
        *(f'act "dev" "{act}" after={chance.randint(0, 1)}' for act in acts),
    ]
    command = SEATS[harness].replace("mode auto", "mode bypassPermissions")
    script = DIES_ONCE % chance.random() + ANSWER_ALL
    receipt = rehearse(lab, command, "\n".join(settings), script=script, more="supervise")
    assert (receipt["verdict"], receipt["seats"][0]["starts"]) == ("PASS", 2), receipt["detail"]

    rows, killed_at = served(lab, receipt), lab.events("exit")[0]["at"]
    spared = [row for row in rows if not row["at"] < killed_at < row["ends_at"] + TIME_TO_DIE]
    for kind, field in KINDS.items():
        least, most = (sum(row[kind] for row in each) for each in (spared, rows))
        assert least <= receipt["usage"][field] <= most
