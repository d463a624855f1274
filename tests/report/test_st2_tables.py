import pytest
from hypothesis import given
from hypothesis import strategies as st

from runner.evidence.ledger.st2_tables import read_st2_tables
from tests.report.test_catalog import NO_LIVE_RUN, section
from tests.schedule.nights import directly, solo
from tests.schedule.st2_corpus import COMMIT, PASSES, early_pass, st2_row, write_ledger
from tests.support import CLAUDE, team_kdl

RUNS = "evidence/model-runs.tsv"


def test_an_accepted_pass_stays_in_the_catalog_and_the_status_until_the_ledger_has_one(lab):
    for name in ("early", "failed", "never", "passed"):
        lab.cell(name, team_kdl({"dev": CLAUDE}))
    rows = [early_pass("early", notice="<b>90%</b> | used"), *map(early_pass, ("failed", "passed"))]
    lab.write(RUNS, PASSES + "".join(rows))
    assert NO_LIVE_RUN not in directly(lab, "catalog").out
    write_ledger(lab, st2_row("failed", 9, "FAIL"), st2_row("passed", 9))

    accepted = section(lab, "Latest accepted PASS")
    shown = f"**PASS** 2026-07-26, st2 `0fed14b`, 8m07s, [c0ffee1](../../commit/{COMMIT})"
    assert rf"| early | {shown}; usage notice: \<b\>90%\</b\> \| used |" in accepted
    assert f"| failed | {shown} |" in accepted
    assert (accepted.count("| passed |"), "| passed | PASS | 1/1 |" in accepted) == (1, True)
    assert "accepted PASS: early.\n\nNever run: never." in section(lab, "Last run")

    cells = directly(lab, "status", "--json").json["cells"]
    assert {it["cell"]: (it["state"], it["accepted_on"]) for it in cells} == {
        "failed": ("failing", "2026-07-26"),
        "never": ("never-run", None),
        "early": ("passing", "2026-07-26"),
        "passed": ("passing", "2026-07-28"),
    }
    page = directly(lab, "status").out
    assert "accepted under st2 0fed14b" in page
    assert "accepted PASS on 2026-07-26" in page


def test_hook_exclusions_are_listed_in_the_files_order_and_stay_text(lab):
    solo(lab, "b")
    solo(lab, "a")
    assert "hook exclusions" not in directly(lab, "catalog").out
    rows = "cell\tsurface\treason\nb\tcell\tno *model*\ncells/a\t`<i>\tone shot\n"
    lab.write("evidence/harness-exclusions.tsv", rows)
    assert section(lab, "Harness hook exclusions").strip().splitlines() == [
        r"- `b` / `cell` — no \*model\*",
        r"- `a` / \`\<i\> — one shot",
        "",
        "2 exclusions, from `evidence/harness-exclusions.tsv`.",
    ]


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        (early_pass("b", date="7/26/2026"), "`date_utc` is `7/26/2026`"),
        (early_pass("b", date="2026-02-30"), "is not a date"),
        (early_pass("b").replace("PASS", "FAIL"), "`result` is `FAIL`"),
        (early_pass("b").replace("0fed14b", "9.89E+31"), "`st2_commit` is `9.89E+31`"),
        (early_pass("a"), "line 2 has a PASS of `a` too"),
    ],
)
def test_a_bad_line_is_named_and_the_others_still_count(lab, row, cause):
    solo(lab, "a")
    lab.write(RUNS, PASSES + early_pass("a") + row)
    refused, status = directly(lab, "catalog", "--write"), directly(lab, "status", "--json").json
    assert (refused.code, f"{RUNS}:3" in refused.err, cause in refused.err) == (2, True, True)
    assert (status["cells"][0]["state"], cause in status["problems"][0]) == ("passing", True)
    [finding] = directly(lab, "check", "--rule", "ledger", "--json").json["findings"]
    assert (finding["path"], finding["line"]) == (RUNS, 3)


def test_a_row_for_no_cell_is_a_warning_unless_that_cell_is_retired(lab):
    solo(lab, "review")
    lab.write(RUNS, PASSES + early_pass("reveiw") + early_pass("old"))
    lab.write("evidence/exclusions.tsv", "cell\treason\nold\tdeleted\n")
    [finding] = directly(lab, "check", "--rule", "unknown-exclusion", "--json").json["findings"]
    assert (finding["severity"], finding["line"]) == ("warning", 2)
    assert finding["fix"] == "did you mean `review`?"


def test_however_a_table_is_saved_or_spoilt_each_line_is_a_pass_or_a_problem(tmp_path):
    text = st.text(st.characters(codec="utf-8", categories=("L", "N", "P")), min_size=1)
    encodings = st.sampled_from(["utf-8", "utf-8-sig", "utf-16"])

    @given(st.integers(0, 6), text, encodings, st.sampled_from(["\n", "\r\n", "\n\n"]))
    def holds(column, value, encoding, end):
        fields = early_pass("other").split()
        fields[column] = value
        table = PASSES + early_pass("café") + "\t".join(fields)
        (tmp_path / "model-runs.tsv").write_bytes(table.replace("\n", end).encode(encoding))
        found = read_st2_tables(tmp_path)
        assert found.passes["café"].evidence_commit == COMMIT
        assert len(found.passes) + len(found.problems) == 2

    holds()
