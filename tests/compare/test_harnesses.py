"""Runs of Gemini CLI and OpenCode, from their receipts to the ledger, CATALOG.md and `compare`."""

from dataclasses import replace

from runner.cell.corpus import Corpus
from runner.evidence.ledger.history import read_ledger
from tests.compare.runs import receipts
from tests.evidence.receipts import recorded, team
from tests.support import team_kdl

GEMINI, OPENCODE = ("gemini", "gemini-2.5-pro"), ("opencode", "openai/gpt-5.6-sol")


def played(usd, *seats, version="1.0.0"):
    fields = team(usd, *seats, output=700)
    used = tuple(replace(each, cli_version=version) for each in fields["usage"].seats)
    return fields | {"usage": replace(fields["usage"], seats=used)}


def test_the_ledger_keeps_each_clis_name_model_and_tokens(lab):
    teams = [(GEMINI,), (OPENCODE,), (GEMINI, OPENCODE, OPENCODE)]
    recorded(lab.root, *(receipts("P", **played(1.5, *seats))[0] for seats in teams))
    ledger = read_ledger(Corpus(lab.root).evidence)
    assert not ledger.problems
    assert [
        (row.harness, row.model, row.usd, {cli: it.output for cli, it in row.tokens.items()})
        for row in ledger.rows
    ] == [
        ("Gemini", "gemini-2.5-pro", 1.5, {"gemini": 700}),
        ("OpenCode", "openai/gpt-5.6-sol", 1.5, {"opencode": 700}),
        ("mixed", "gemini-2.5-pro+openai/gpt-5.6-sol", 1.5, {"gemini": 700, "opencode": 1400}),
    ]
    assert ledger.rows[2].conditions.cli_versions == ("gemini 1.0.0", "opencode 1.0.0")


def test_the_catalog_lists_their_cells_with_runs_and_costs(lab):
    for cli, model in (GEMINI, OPENCODE):
        lab.cell(cli, team_kdl({"dev": f"exec {cli} --model {model}"}))
    recorded(
        lab.root,
        *receipts("PF", "gemini", **played(0.25, GEMINI)),
        *receipts("P", "opencode", **played(None, OPENCODE)),
    )
    assert lab.cellrun("catalog", "--write").code == 0
    page = (lab.root / "CATALOG.md").read_text()
    sections = {part.partition("\n")[0]: part for part in page.split("\n## ")}
    assert "2 model-backed and 0 model-free" in page
    assert "No model-backed cell has had a live run" not in page
    assert "(cells/gemini/) | Gemini | gemini-2.5-pro |" in sections["Inventory"]
    assert "(cells/opencode/) | OpenCode | openai/gpt-5.6-sol |" in sections["Inventory"]
    assert "| 1 | 2 | $0.25 | $0.50 |" in sections["Cost"]
    assert "| 1 | 1 (1 unpriced) | - | - |" in sections["Cost"]
    assert "| gemini | FAIL |" in sections["Last run"]
    assert "| gemini | PASS |" in sections["Latest accepted PASS"]
    assert "| openai/gpt-5.6-sol |" in sections["Latest accepted PASS"]


def test_compare_sets_one_against_the_other_and_minds_only_a_clis_own_versions(lab):
    gemini, opencode = (f"harness={cli},model={model}" for cli, model in (GEMINI, OPENCODE))
    recorded(
        lab.root,
        *receipts("FFFFF", variant=gemini, **played(0.25, GEMINI)),
        *receipts("PPPPP", variant=opencode, **played(2.0, OPENCODE, version="2.0.0")),
    )
    found = lab.cellrun("compare", gemini, opencode, "--json").json
    assert (found["winner"], found["warnings"]) == (opencode, [])
    assert [(arm["passed"], arm["usd_per_run"]) for arm in found["arms"]] == [(0, 0.25), (5, 2.0)]
    recorded(lab.root, *receipts("P", variant=opencode, **played(2.0, OPENCODE, version="2.1.0")))
    (warning,) = lab.cellrun("compare", gemini, opencode, "--json").json["warnings"]
    assert warning.startswith("The CLI version differs")
    assert "opencode 2.1.0" in warning
