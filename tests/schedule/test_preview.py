"""The dry run, its estimates, and what a resume would skip."""

import os
from dataclasses import replace

import pytest

from runner.evidence.receipt import ProviderFailure
from runner.evidence.verdict import Mode, Reason
from runner.schedule.journal import Attempt, Journal
from runner.schedule.night.resume import Wanted, standing
from runner.schedule.stop import UsageGuard, read_stop
from tests.evidence.receipts import DIGESTS, receipt, recorded, team
from tests.schedule.nights import ONE_SHOT, directly, solo, state
from tests.support import CLAUDE, CODEX, ROOT, require, team_kdl

SONNET = ("claude", "claude-sonnet-5")
PRICES = """
price "claude-sonnet-5" input=3 output=15 cache-read=0.3 cache-write=3.75
price "gpt-5.6-sol" input=5 output=30 cache-read=0.5
"""


def cells(lab, *flags):
    done = directly(lab, "overnight", "--json", *flags)
    return {cell["cell"]: cell for cell in done.json["cells"]}


def test_the_script_previews_the_ghost_bug_cells_in_100_columns_and_writes_nothing(lab):
    require(os.path.exists(ROOT / ".venv/requirements.txt.installed"), "the checkout's own .venv")
    lab.copy_cell("ghost-bug")
    lab.copy_cell("ghost-bug-codex")
    chosen = ["--cell", "ghost-bug-codex", "--cell", "ghost-bug"]
    done = lab.run([ROOT / "bin/overnight.sh", "--dry-run", *chosen])
    lines = done.out.splitlines()
    assert (done.code, max(map(len, lines)) <= 100) == (0, True)
    assert [line.split()[:5] for line in lines if line.startswith("ghost")] == [
        ["ghost-bug-codex", "Codex", "2", "medium", "1200s"],
        ["ghost-bug", "Claude", "2", "medium", "1200s"],
    ]
    assert lines[-1].split() == ["cellrun", "overnight", "--run", *chosen]
    assert os.listdir(lab.root) == ["cells"]


def test_an_inventory_names_a_broken_cell_shows_the_others_and_suggests_nothing_paid(lab):
    lab.cell("broken", "eval { max-timeuot 1; }")
    long = "a-name-that-is-far-too-long-to-share-its-line-with-seven-other-columns"
    solo(lab, long)
    done = directly(lab, "overnight")
    assert done.code == 2
    assert "broken  BROKEN\n    cells/broken/broken.kdl:1:8" in done.out
    assert f"\n{long}\n" in done.out
    assert "--run" not in done.out
    assert max(map(len, done.out.splitlines())) <= 100


def test_launches_in_judges_and_fixtures_count_as_seats_and_are_priced_by_the_prior(lab):
    lab.write("cellrun.kdl", PRICES)
    solo(lab, "free")
    solo(lab, "judged", judge=ONE_SHOT)
    solo(lab, "unpinned", step="claude -p hello")
    lab.cell("mixed", team_kdl({"a": CLAUDE, "b": CODEX}), {"fixture/work/ask.sh": ONE_SHOT})
    found = cells(lab)
    assert {n: (c["harness"], c["model_seats"], c["cost_band"]) for n, c in found.items()} == {
        "free": ("model-free", 0, "none"),
        "judged": ("Claude", 1, "low"),
        "mixed": ("mixed", 3, "high"),
        "unpinned": ("Claude", 1, "low"),
    }
    claude = (3_364 * 3 + 4_799_252 * 3.75 + 83_989_670 * 0.3 + 509_690 * 15) / 40e6
    codex = (875_201 * 5 + 11_815_168 * 0.5 + 101_864 * 30) / 17e6
    usd = 2 * claude + codex
    assert found["mixed"]["estimate_usd"] == pytest.approx(
        {"low": usd / 2, "expected": usd, "high": usd * 2}, abs=1e-5
    )
    assert (found["free"]["estimate_usd"]["high"], found["unpinned"]["estimate_usd"]) == (0, None)
    warnings = directly(lab, "overnight", "--cell", "mixed", "--budget", "1", "--json").json
    assert warnings["warnings"] == ["not expected to fit the budget: mixed"]


def test_a_cells_own_history_comes_first_and_then_that_of_similar_cells(lab):
    lab.write("cellrun.kdl", PRICES)
    lab.cell("known", team_kdl({"a": CLAUDE}))
    lab.cell("similar", team_kdl({"a": CLAUDE, "b": CLAUDE}))
    lab.cell("codex", team_kdl({"a": CODEX}))
    # It cost $2 in its day. Its tokens cost $3 now, and an INVALID run says nothing.
    past = receipt(cell="known", duration_seconds=30.0, **team(2.0, SONNET, output=200_000))
    recorded(lab.root, past, receipt("INVALID", cell="known", **team(99.0, SONNET)))
    found = cells(lab)
    assert {name: cell["estimate_basis"] for name, cell in found.items()} == {
        "known": "history",
        "similar": "similar",
        "codex": "prior",
    }
    assert found["known"]["estimate_usd"] == {"low": 1, "expected": 2.5, "high": 6}
    assert found["known"]["estimate_minutes"] == {"low": 0.25, "expected": 0.5, "high": 1}
    assert found["similar"]["estimate_usd"] == {"low": 2, "expected": 5, "high": 12}


@pytest.mark.parametrize(
    ("earlier", "why"),
    [
        (receipt("PASS"), None),
        (receipt("FAIL"), None),
        (receipt(digests=replace(DIGESTS, probes="x")), None),
        (None, "its last run did not finish"),
        (receipt("INVALID"), "its last run was INVALID (boot)"),
        (receipt(digests=replace(DIGESTS, world="x")), "its world changed"),
        (
            receipt(digests=replace(DIGESTS, judges="x")),
            "only its judges changed, and `cellrun regrade r` is free",
        ),
        (receipt(runner_version="0.0.1"), "it was run by cellrun 0.0.1"),
        (receipt(mode=Mode.REAL_CLI), "its mode was real-cli"),
        (receipt(task_variant="terse.md sha256:t"), "it had another task"),
    ],
)
def test_a_resume_skips_only_a_like_pass_or_fail(earlier, why):
    attempt = Attempt(number=1, run_id="r", cell="c", trial=1, receipt=earlier)
    found = standing([attempt], Wanted(DIGESTS, Mode.LIVE, None, None, {}), 1, retry_failed=False)
    assert (found.why if found.due else None) == why


def test_a_limit_after_the_verdict_still_stops_and_the_dry_run_shows_when_it_resets(lab):
    limit = ProviderFailure("a", "openai", Reason.QUOTA, "used up", "2026-01-01T05:00:00Z")
    passed = receipt("PASS", provider_errors=(limit,))
    attempt = Attempt(number=1, run_id="r", cell="c", trial=1, receipt=passed)
    state(lab).mkdir(parents=True)
    Journal(None, lab.base, guard=UsageGuard(state(lab), rehearsed=False)).settle(attempt)
    shown = " ".join(directly(lab, "overnight").out.split())
    assert "openai (quota): used up; resets at 2026-01-01T05:00:00Z [run r]" in shown


@pytest.mark.parametrize("content", [b"", b"reason=quota\r\n", b"\xff\x00", b"[1]"])
def test_any_file_named_stopped_is_a_stop(tmp_path, content):
    assert read_stop(tmp_path) is None
    (tmp_path / "STOPPED").write_bytes(content)
    assert read_stop(tmp_path).cause == "unknown"
