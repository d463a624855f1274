import shutil

from runner.cell.corpus import Corpus
from runner.cell.policy import Policy
from runner.cell.profile import profile_cell
from tests.evidence.receipts import receipt, recorded, team
from tests.schedule.nights import directly, solo
from tests.support import CLAUDE, team_kdl

NO_LIVE_RUN = "No model-backed cell has had a live run"


def section(lab, title):
    return directly(lab, "catalog").out.split(f"## {title}\n")[1].split("\n## ")[0]


def test_the_accepted_pass_is_kept_apart_from_the_last_run_and_goes_stale(lab):
    lab.cell("c", team_kdl({"dev": CLAUDE}))
    assert NO_LIVE_RUN in directly(lab, "catalog").out
    same = {"digests": profile_cell(Corpus(lab.root), Policy(), "c").digests}
    same |= team(2.0, ("claude", "claude-sonnet-5"))
    runs = [receipt(verdict, **same) for verdict in ("PASS", "FAIL", "INVALID")]
    paraphrased = receipt("PASS", task_variant="terse.md sha256:t", **same)
    recorded(lab.root, runs[0], paraphrased, *runs[1:])

    assert NO_LIVE_RUN not in directly(lab, "catalog").out
    accepted = section(lab, "Latest accepted PASS")
    assert f"| current | claude-sonnet-5 | {runs[0].isolation} | [{runs[0].run_id}]" in accepted
    assert "| c | INVALID | 0/1 |" in section(lab, "Last run")
    assert "| 1/2 = 50% (95% Wilson: 9% to 91%) | 1 | the judge |" in section(lab, "Pass rates")
    assert "| terse.md |" in section(lab, "Pass rates")
    assert "| c | low | 1 | 4 | $2.00 | $8.00 |" in section(lab, "Cost")

    lab.write("cells/c/fixture/new.txt", "changed")
    assert "| **stale** |" in section(lab, "Latest accepted PASS")


def test_check_passes_only_for_what_write_wrote_wherever_the_corpus_lies(lab):
    solo(lab, "a")
    lab.cell("broken", "eval {")
    assert directly(lab, "catalog", "--check").code == 1
    assert directly(lab, "catalog", "--write").code == 0
    copy = shutil.copytree(lab.root, lab.base / "else where")
    written = (copy / "CATALOG.md").read_bytes()
    (copy / "CATALOG.md").write_bytes(b"\xef\xbb\xbf" + written.replace(b"\n", b"\r\n"))
    assert directly(lab, "catalog", "--check", "--corpus", copy).code == 0

    solo(lab, "b")
    stale = directly(lab, "catalog", "--check")
    assert (stale.code, "+| [b](cells/b/) | model-free" in stale.out) == (1, True)
    assert (lab.root / "CATALOG.md").read_bytes() == written


def test_a_retired_cell_leaves_the_inventory_and_its_reason_stays_text(lab):
    solo(lab, "old")
    lab.write("evidence/exclusions.tsv", "cell\treason\nold\ta | <b>[x](y)\x1b\n")
    assert section(lab, "Inventory").strip() == "None."
    assert r"| old | a \| \<b\>\[x\](y) |" in section(lab, "Exclusions")

    lab.write("evidence/exclusions.tsv", "cell\treason\nold\n")
    refused = directly(lab, "catalog", "--write")
    assert (refused.code, "exclusions.tsv:2:" in refused.err) == (2, True)


def current(lab, usd):
    lab.cell("c", team_kdl({"dev": CLAUDE}))
    digests = profile_cell(Corpus(lab.root), Policy(), "c").digests
    return {"digests": digests, **team(usd, ("claude", "claude-sonnet-5"))}


def test_a_variant_has_its_own_section_and_never_speaks_for_the_cell(lab):
    own = receipt("FAIL", environment={"LEVEL": "low"}, **current(lab, 2.0))
    recorded(lab.root, own)
    assert "## Variants" not in directly(lab, "catalog").out
    opus = {"variant": "opus", "variant_digest": "sha256:0123456789", **current(lab, 5.0)}
    recorded(lab.root, receipt(night="n1", **opus), receipt(night="n2", **opus))

    assert section(lab, "Latest accepted PASS").strip().endswith("None.")
    assert own.run_id in section(lab, "Last run")
    assert "| c | low | 1 | 1 | $2.00 | $2.00 |" in section(lab, "Cost")
    assert "| its own, with LEVEL=low | bubblewrap | 0/1 = 0%" in section(lab, "Pass rates")
    assert (
        "| c | opus | 01234567 | current | its own | bubblewrap | "
        "2/2 = 100% (95% Wilson: 34% to 100%) | 0 | $5.00 | $10.00 | 2, last n2 |"
    ) in section(lab, "Variants")
    status = directly(lab, "status", "--json").json
    assert (status["cells"][0]["last_run"], status["spend"]["usd"]) == (own.run_id, 12.0)


def test_a_cell_that_got_worse_overnight_is_not_called_flaky(lab):
    same = current(lab, 1.0)
    nights = [("PASS", "n1")] * 5 + [("FAIL", "n2")] * 5
    recorded(lab.root, *(receipt(verdict, night=night, **same) for verdict, night in nights))
    assert "| **got worse: 5/5, then 0/5** | 0 | - |" in section(lab, "Pass rates")
    assert "got worse: 5/5, then 0/5; the judge" in directly(lab, "status").out


def test_an_exclusion_may_name_its_cell_by_the_folder(lab):
    solo(lab, "old")
    lab.write("evidence/exclusions.tsv", "cell\treason\n./cells/old/\tgone\n")
    assert "| old | gone |" in section(lab, "Exclusions")
