import datetime

import pytest

from tests.check.planting import DEV, JUDGE, KDL, POLICY, SOUND, apply
from tests.check.repository_pairs import AGENT, LEDGER, SCHEMA, agent, config, grants, ledger, row

STEP = 'eval {\n run "a" { command "true"; }\n max-timeout "60s"\n}\n'


def everything(lab):
    return {
        path: path.lstat().st_ctime_ns for top in (lab.root, lab.home) for path in top.rglob("*")
    }


def test_status_sorts_cells_by_trouble_and_changes_nothing(corpus):
    today = f"{datetime.datetime.now(datetime.UTC):%F}"
    rows = (row("a"), row("b", "FAIL", usd=2, day=today), row("g", cell="good", usd=None))
    apply(corpus, {f"cells/{name}/{name}.kdl": STEP for name in ("good", "new", "old")})
    apply(corpus, {"cells/bad/bad.kdl": "\noops", POLICY: 'retired-cells "old" reason="replaced"'})
    apply(corpus, ledger(*rows, "torn\n"))
    corpus.commit()
    apply(corpus, {JUDGE: "true", f"{DEV}/x": "", "notes": ""})
    apply(
        corpus,
        {".eval-runs/overnight/STOPPED": "out of \x1b[31mquota", ".eval-runs/.gitignore": "*"},
    )
    before = everything(corpus)

    health, page = corpus.cellrun("status", "--json").json, corpus.cellrun("status")

    assert everything(corpus) == before
    assert [(each["cell"], each["state"]) for each in health["cells"]] == [
        *(("bad", "broken"), ("c", "failing"), ("new", "never-run")),
        *(("good", "passing"), ("old", "retired")),
    ]
    assert health["cells"][0]["note"].startswith("cells/bad/bad.kdl:2: unknown node")
    assert health["worktree"]["changes"] == {"cells/c": 2, "notes": 1}
    assert health["spend"] == {"usd": 3.5, "runs": 3, "unpriced": 1}
    assert health["recent_spend"] == {"usd": 2, "runs": 1, "unpriced": 0}
    assert [each.split(" ")[0] for each in health["problems"]] == [f"{LEDGER}:5:"]
    assert page.code == 0
    assert "STOPPED: out of [31mquota" in page.out
    assert "$3.50 for 3 runs (1 unpriced)" in page.out


@pytest.mark.sweep
def test_a_real_pass_and_its_probes_go_stale_and_its_receipt_is_checked(lab):
    judges = 'judges { judge "made" { exec "test -f $CATALOG/made"; }; }'
    kdl = f'eval {{\n run "a" {{ command "touch made"; }}\n max-timeout "60s"\n {judges}\n}}\n'
    probe = {
        "probes/lost/probe.kdl": 'class "defect"\ncaught-by "made"',
        "probes/lost/after.sh": "rm made",
    }
    lab.cell("c", kdl, probe)
    lab.commit()
    assert lab.cellrun("overnight", "--run", "--all").code == 0
    assert lab.cellrun("probe", "c").code == 0

    [cell] = lab.cellrun("status", "--json").json["cells"]
    assert (cell["state"], cell["probing"]["stale"]) == ("passing", False)
    assert cell["probing"]["strength"].startswith("defect 1/1")
    assert lab.cellrun("check", "--rule", "ledger-receipt").code == 0

    [receipt] = lab.root.glob("evidence/receipts/*.json")
    apply(lab, {KDL: ("60s", "61s"), receipt: ('"verdict": "PASS"', '"verdict": "FAIL"')})
    [cell] = lab.cellrun("status", "--json").json["cells"]
    assert (cell["state"], cell["probing"]["stale"]) == ("stale", True)
    assert "records FAIL" in lab.cellrun("check", "--rule", "ledger-receipt").out


def test_the_matrix_shows_roles_tools_and_drift_and_runs_no_step(corpus):
    with_a_step = SOUND[KDL].replace("// steps", 'run "a" { command "sleep 1000"; }')
    apply(corpus, {"$": "cp -r cells/c cells/d; rm cells/d/c.kdl"})
    apply(corpus, {"cells/d/d.kdl": with_a_step.replace("60s", "1000s")})
    apply(corpus, {KDL: ("--effort medium", "--tools Read --permission-mode auto")})
    apply(corpus, {f"{DEV}/.codex/hooks.json": "{}", SCHEMA: "{}"})
    apply(corpus, config('read-only "reviewer"', 'grants "grants.json"') | grants(tools=["Read"]))
    apply(corpus, {AGENT: agent("tools: Read, Edit\nmodel: opus", f"Answer as in `{SCHEMA}`.")})

    matrix = corpus.cellrun("status", "--matrix", "--json").json

    assert [
        (s["seat"], s["role"], s["model"], s["tools"], s["drift"]) for s in matrix["seats"][:2]
    ] == [
        ("lead", "lead", "claude-sonnet-5", "Read, auto", ["effort-pin"]),
        ("dev", "worker", "gpt-5.6-sol", "all, sandboxed", ["hooks"]),
    ]
    assert [each["drift"] for each in matrix["seats"][2:]] == [[], []]
    page = corpus.cellrun("status", "--matrix").out
    assert page.startswith("4 seats and 1 agent, 3 with drift")
    assert " ".join(page.splitlines()[-1].split()) == (
        "reviewer Claude sub-agent read-only opus Edit,Read Read - plan grants,read-only"
    )
