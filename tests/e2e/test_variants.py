"""Variants in whole runs: with stand-ins, and with the real CLIs against the scripted server."""

import json
import shutil

import pytest

from tests.support import ANSWER_ALL, CLAUDE, CODEX, ROOT, team_kdl

sweep = pytest.mark.sweep


@pytest.fixture
def ghost_bug(lab):
    for name in ("ghost-bug", "_variants"):
        lab.copy_cell(name)
    shutil.copy(ROOT / "cellrun.kdl", lab.root)
    return lab


def told(lab, receipt, seat):
    """The last request that the server got from a seat."""
    return json.loads((lab.run_folder(receipt) / f"requests/{seat}.json").read_text())


def really(lab, *args):
    receipt = lab.rehearse("--real-cli", *args)
    assert receipt["verdict"] == "PASS", receipt
    return receipt


SPECIALIST, SUPERVISOR = "nobody else changes it", "You coordinate, and you own no code"


@pytest.mark.parametrize(
    ("args", "model", "personas"),
    [
        pytest.param(
            ("--model", "claude-opus-5"),
            "claude-opus-5",
            {"gb.sup": SUPERVISOR, "gb.fix": SPECIALIST},
            marks=sweep,
        ),
        (("--harness", "codex"), "gpt-5.6-sol", {"gb.sup": SUPERVISOR, "gb.fix": SPECIALIST}),
        pytest.param(
            ("--variant", "terse"),
            "claude-sonnet-5",
            {"gb.sup": "and you change no code", "gb.fix": "Fix the cause, commit, and report"},
            marks=sweep,
        ),
        pytest.param(
            ("--variant", "solo"), "claude-sonnet-5", {"gb.fix": "you work alone"}, marks=sweep
        ),
    ],
)
def test_the_server_sees_the_model_and_persona_of_each_arm(
    ghost_bug, real_clis, args, model, personas
):
    receipt = really(ghost_bug, "ghost-bug", *args)
    assert {seat["id"]: seat["model"] for seat in receipt["seats"]} == dict.fromkeys(
        personas, model
    )
    for seat, persona in personas.items():
        request = told(ghost_bug, receipt, seat)
        text = json.dumps(request)
        assert (request["model"], text.count(persona)) == (model, 1)
        assert text.count("You have just started in an eval") == 1
        assert SPECIALIST not in text or persona == SPECIALIST
    world = ghost_bug.run_folder(receipt) / "world"
    assert not [*world.glob("*/AGENTS.md"), *world.glob("*/.codex")]
    assert all(seat["turns"] >= 1 for seat in receipt["seats"])


@sweep
@pytest.mark.parametrize(("source", "target"), [("claude", "codex"), ("codex", "claude")])
def test_a_swap_carries_imports_hooks_and_one_shot_launches(lab, real_clis, source, target):
    hook = {"hooks": [{"type": "command", "command": 'touch "$CATALOG/hooked"'}]}
    settings = json.dumps({"hooks": {"UserPromptSubmit": [hook]}})
    long = "Filler line.\n" * 4000 + "THE-LAST-LINE"
    files = {
        "claude": {"CLAUDE.md": "@more/a.md", "more/a.md": long, ".claude/settings.json": settings},
        "codex": {"AGENTS.md": long, ".codex/hooks.json": settings},
    }[source]
    files = {f"fixture/work/{name}": text for name, text in files.items()}
    files |= {"rehearsal/dev.sh": ANSWER_ALL, "rehearsal/one-shot.sh": 'echo "heard $(cat)"'}
    once = {"claude": "claude -p", "codex": "codex exec"}[source]
    step = f'run "once" {{ command "{once} hi </dev/null | grep \'heard hi\'"; }}'
    judge = 'judge "hooked" { exec "test -e $CATALOG/hooked"; }'
    lab.cell(
        "c", team_kdl({"dev": {"claude": CLAUDE, "codex": CODEX}[source]}, judge, more=step), files
    )
    receipt = really(lab, "c", "--harness", target, "--effort", "high")
    assert {seat["harness"] for seat in receipt["usage"]["seats"]} == {target}
    request = told(lab, receipt, "dev")
    assert "THE-LAST-LINE" in json.dumps(request)
    assert (request.get("reasoning") or request["output_config"])["effort"] == "high"


@sweep
@pytest.mark.parametrize(
    ("launch", "own"),
    [('claude model="claude-sonnet-5"', "CLAUDE.md"), ('codex model="gpt-5.6-sol"', "AGENTS.md")],
)
def test_a_short_seat_gets_persona_and_hooks_beside_its_repositorys_own(
    lab, real_clis, launch, own
):
    kdl = team_kdl({"dev": "x"}).replace('command ##"x"##', f'{launch}\npersona "./dev.md"')
    files = {"dev.md": "THE-PERSONA", f"fixture/work/{own}": "THE-REPOSITORY"}
    lab.cell("c", kdl, files | {"rehearsal/dev.sh": ANSWER_ALL})
    receipt = really(lab, "c")
    last, folder = json.dumps(told(lab, receipt, "dev")), lab.run_folder(receipt)
    assert [last.count(it) for it in ("THE-PERSONA", "THE-REPOSITORY", "## The bus")] == [1, 1, 1]
    assert "You are on the st2 bus" in last
    assert [path.name for path in (folder / "world/work").iterdir()] == [own]


@pytest.mark.sweep
def test_a_solo_run_is_regraded_as_it_ran_even_when_its_variant_is_gone(ghost_bug):
    receipt = ghost_bug.rehearse("ghost-bug", "--variant", "solo")
    assert (receipt["verdict"], receipt["messages"], receipt["seats"][0]["turns"]) == ("PASS", 2, 2)
    (ghost_bug.root / "cellrun.kdl").unlink()
    again = ghost_bug.cellrun("regrade", "last", "--json").json
    same = ("verdict", "variant", "variant_digest", "skipped_judges", "messages")
    assert [again[key] for key in same] == [receipt[key] for key in same]
    assert len(again["judges"]) == 4
    drafted = ghost_bug.cellrun("new", "--rehearsal-from", receipt["run_id"], "--force")
    assert (drafted.code, "left seats or judges out" in drafted.err) == (2, True)


def test_a_seal_lists_what_a_variant_gives_the_team(ghost_bug):
    ghost_bug.write("p.md", "THE-PERSONA")
    ghost_bug.write("cellrun.kdl", 'variant "p" { persona "./p.md"; only "gb.fix"; }')
    sealed = ghost_bug.cellrun("seal", "ghost-bug", "--variant", "p").out
    assert (sealed.count("  | THE-PERSONA"), "seat gb.sup" in sealed) == (1, False)


def test_a_team_sees_neither_its_arm_nor_another_and_an_overlay_leaves_its_tree_clean(lab):
    look = f"""
    cat {lab.root}/cellrun.kdl {lab.root}/arms/*/* >seen; env >>seen
    git status --porcelain --untracked-files=all >../status; cat CLAUDE.md code.txt >../read
    """
    lab.cell("c", team_kdl({"dev": "bash ../look.sh"}), {"fixture/look.sh": look})
    work = lab.root / "cells/c/fixture/work"
    made = (
        "git init -q; echo old | tee CLAUDE.md >code.txt; git add .; git commit -qm x; mv .git _git"
    )
    assert lab.sh(made, cwd=work).code == 0
    for name in ("CLAUDE.md", "code.txt", "docs/a [b].md", ".claude/skills/a/run.sh"):
        lab.write(f"arms/one/work/{name}", "new\n")
    lab.write("arms/two/answer.txt", "OF-ANOTHER-ARM")
    lab.write("arms/three/persona.md", "Also read @imported.md")
    lab.write("arms/three/imported.md", "OF-ANOTHER-ARM")
    kdl = 'variant "zebra" { overlay "./arms/one"; }\nvariant "two" { overlay "./arms/two"; }'
    kdl += '\nvariant "three" { persona "./arms/three/persona.md"; }'
    lab.write("cellrun.kdl", f'{kdl}\nexpose "{lab.root}"')
    lab.write("arms/plain/file", "NO-ARM-NAMES-THIS")
    world = lab.run_folder(lab.eval("c", "--variant", "zebra")) / "world"
    seen = (world / "work/seen").read_text()
    assert [it in seen for it in ("NO-ARM-NAMES", "OF-ANOTHER", "zebra")] == [True, False, False]
    assert (world / "status").read_text() == " M code.txt\n?? seen\n"
    assert (world / "read").read_text() == "new\nnew\n"


def test_a_file_that_a_step_makes_and_a_swap_cannot_carry_is_refused_before_any_seat_starts(lab):
    lab.cell("c", team_kdl({"dev": CLAUDE}, more='run "x" { command "touch work/.mcp.json"; }'))
    done = lab.cellrun("eval", "c", "--rehearse", "--harness", "codex")
    assert done.code == 2
    assert "work/.mcp.json cannot be carried from Claude to Codex" in done.err
    assert "boot team" not in done.err


def test_a_launch_that_no_scan_could_see_and_no_swap_can_carry_makes_the_run_invalid(lab):
    files = {"rehearsal/dev.sh": "claude -p --json-schema {} hi"}
    lab.cell("c", team_kdl({"dev": CLAUDE}), files)
    receipt = lab.rehearse("c", "--harness", "codex")
    assert (receipt["verdict"], receipt["reason"]) == ("INVALID", "variant")
    assert "--json-schema cannot be carried" in receipt["detail"]


@sweep
def test_probing_a_variant_leaves_out_what_it_left_out_and_stores_nothing(ghost_bug):
    report = ghost_bug.cellrun("probe", "ghost-bug", "--variant", "solo", "--json").json
    states = {probe["name"]: probe["state"] for probe in report["probes"]}
    assert (report["variant"], len(report["judges"])) == ("solo", 4)
    assert (states["express-only"], "answer-without-commit" in states) == ("caught", False)
    assert not (ghost_bug.root / "evidence").exists()
