"""`canonical-agents`: a team that the catalog declares."""

import json
import shlex
import subprocess
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from runner.cell.load import load_cell
from runner.spec.expand import expand
from runner.util.errors import UserError
from tests.schedule.nights import PRICE, directly, night, provide_claude, rows, started
from tests.schedule.st2_corpus import BOOT, HOOKS
from tests.support import ANSWER_ALL, CLAUDE

DEV = "fixture/agents/lab/dev/agent.kdl"
COMPLETION = "canonical team completion"
WAIT_FOR_MAIL = "until st2 message ls --json | grep -q filename; do sleep 0.05; done"
ANSWER = f'{WAIT_FOR_MAIL}; st2 message send "$ST2_EVAL_REQUESTER" -m done; exec cat'
INSTALL = 'run "declare" { command "mkdir -p agents/lab/dev; cp dev.in agents/lab/dev/agent.kdl"; }'


def agent(command="exec cat", more=""):
    return f'agent "dev" {{\n  command ##"{command}"##\n  {more}\n}}\n'


def canonical(lab, files, *, more="", judges="", to="dev", top='host "lab"', name="c"):
    kdl = f"""{top}
    eval {{
      copy "./fixture"
      canonical-agents
      message {{ from "requester"; to "{to}"; content "Go." }}
      max-timeout "120s"
      {more}
      judges {{ {judges} }}
    }}
    """
    return lab.cell(name, kdl, files) / f"{name}.kdl"


def states(receipt):
    return [(judge["name"], judge["state"]) for judge in receipt["judges"]]


def test_a_model_that_a_step_declares_is_rehearsed_asked_and_regraded(lab):
    render = 'workspace "$CATALOG/work"; ding; render { file "WHO" "$ST_AGENT"; }'
    reply = ANSWER_ALL.replace("-m done", "-m PASS")
    files = {"fixture/dev.in": agent(CLAUDE, render), "rehearsal/dev.sh": reply}
    judges = """
    judge "rendered" { file "work/WHO" has "lab.dev"; }
    judge "answered" { sent from="lab.dev" to="requester"; inbox-empty; }
    judge "asked" { ask "dev" "Well?"; }
    """
    canonical(lab, files, more=INSTALL, judges=judges)
    receipt = lab.rehearse("c", "--keep")
    names = ["step:declare exit 0", COMPLETION, "rendered", "answered", "asked"]
    assert states(receipt) == [(name, "passed") for name in names], receipt
    assert receipt["judges"][1]["detail"] == "post-kickoff completion received"
    assert [(it["id"], it["model"]) for it in receipt["seats"]] == [("lab.dev", "claude-sonnet-5")]
    catalog = Path(receipt["catalog"])
    assert len(list(catalog.glob("agents/lab/dev/resources/archive/*.md"))) >= 1
    assert not (catalog / "lab.dev").exists()
    assert (list(catalog.glob("pty/*.json")), lab.processes()) == ([], [])
    assert len(list((lab.root / ".eval-runs").glob("*/receipt.json"))) == 1

    kdl = lab.root / "cells/c/c.kdl"
    kdl.write_text(kdl.read_text().replace("inbox-empty;", 'inbox-empty "lab.dve";'))
    refused = lab.cellrun("regrade", "last")
    assert (refused.code, "did you mean `lab.dev`" in refused.err) == (2, True), refused.err


def test_a_probe_knows_the_model_that_a_step_declares_and_a_seal_invents_no_seat(lab):
    files = {"fixture/dev.in": agent(CLAUDE, "ding"), "rehearsal/dev.sh": ANSWER_ALL}
    canonical(lab, files, more=INSTALL, judges='judge "asked" { ask "dev" "Well?"; }')
    bill = lab.cellrun("probe", "c", "--live-judges", "--dry-run", "--json").json
    assert [(it["judge"], it["model"]) for it in bill["judges"]] == [("asked", "claude-sonnet-5")]
    assert [it["kind"] for it in lab.cellrun("seal", "c", "--json").json["commands"]] == ["step"]
    assert "does not run `c`, which has `canonical-agents`" in lab.cellrun("up", "c").err


def test_every_task_starts_with_its_own_terminal_folder_and_variables(lab):
    note = f"""
    echo $ST_AGENT ${{BUS#$CATALOG}} $PRICE ${{TOP-unset}} >said
    until pty peek --wait main lab.dev.agent && pty peek --wait work server; do sleep 0.05; done
    {ANSWER}
    """
    declaration = """
    agent "dev" {
      env { BUS "$ST_ROOT/x"; PRICE "$$ST_ROOT"; }
      pty "agent" { command "echo main $PTY_SESSION; exec cat"; }
      pty "side" { id "server"; cwd "$CATALOG/work"; argv "sh" "-c" "basename $PWD; exec cat"; }
      exec "note" { argv "sh" "$CATALOG/note.sh"; }
    }
    """
    judges = """
    judge "main" { file "logs/lab.dev.agent.log" has "main lab.dev.agent"; }
    judge "side" { file "logs/server.log" has "work"; }
    judge "note" { file "agents/lab/dev/said" has "lab.dev /x $ST_ROOT unset"; }
    judge "read" { inbox-empty; }
    """
    files = {DEV: declaration, "fixture/note.sh": note}
    canonical(lab, files, judges=judges, top='host "lab"\nenv { TOP "set"; }')
    passed = [(name, "passed") for name in (COMPLETION, "main", "side", "note")]
    assert states(lab.eval("c")) == [*passed, ("read", "failed")]


def test_mail_from_before_the_kickoff_is_no_completion(lab):
    files = {
        DEV: agent(),
        "fixture/requester/inbox/9999999999999-aaaaaa.md": "---\nfrom: lab.dev\n---\ndone\n",
        "rehearsal/rehearsal.kdl": 'quiet-time "200ms"',
    }
    canonical(lab, files)
    run = lab.rehearse("c")
    assert (run["verdict"], run["messages"], states(run)) == ("FAIL", 2, [(COMPLETION, "failed")])
    assert run["judges"][0]["detail"] == "no post-kickoff completion before max-timeout"


@pytest.mark.sweep
def test_an_agent_of_exec_tasks_alone_follows_the_host_that_is_asked_for(lab):
    declaration = {"identity": "dev", "exec": {"work": {"command": ANSWER[:-8] + "sleep 3000"}}}
    files = {"fixture/agents/dev/agent.json": json.dumps(declaration)}
    canonical(lab, files, judges='judge "as" { exec "grep -r asked.dev $CATALOG/requester"; }')
    receipt = lab.eval("c", "--host", "asked")
    assert (receipt["verdict"], receipt["ended_by"]) == ("PASS", "done"), receipt


def test_a_team_that_must_not_start_is_refused_with_every_cause(lab):
    flawed = """
    env { ST_ROOT "/elsewhere"; ST_AGENT "dev"; }
    lifecycle "adopt-only"
    workspace "$HOME"
    desired-state "suspended" reason="resting"
    """
    files = {
        DEV: agent("touch $CATALOG/../started", flawed),
        "fixture/any/where.kdl": 'agent "requester" { host "lab"; command "true"; }',
        "fixture/catalog.kdl": 'catalog { pty-root "other"; }',
    }
    canonical(lab, files)
    done = lab.cellrun("eval", "c")
    assert (done.code, lab.events("boot")) == (2, [])
    for cause in (
        *("c.kdl:4", "`pty-root` moves", "lab.dev is suspended", "sets ST_ROOT", "sets ST_AGENT"),
        *("is adopt-only", "works in $HOME", "`requester` is an agent"),
    ):
        assert cause in done.err
    assert "mismatch" not in done.err


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({DEV: agent(more='supervisor "nobody"')}, "supervisor 'nobody' is not a declared"),
        *(
            pytest.param(*each, marks=pytest.mark.sweep)
            for each in (
                ({DEV: 'agent "dev" {'}, "agents/lab/dev/agent.kdl: line 1"),
                ({DEV: agent(), "fixture/lab/dev/agent.kdl": agent()}, "duplicate"),
                ({DEV.replace("lab", "far"): agent()}, "its agents are for far"),
                ({DEV.replace("dev", "dew"): agent().replace("dev", "dew")}, "did you mean `dew`"),
                ({DEV: agent(more='render { file "a" "b"; }')}, "workspace"),
            )
        ),
    ],
)
def test_check_and_eval_refuse_a_catalog_with_any_issue(lab, files, cause):
    canonical(lab, files)
    checked, run = lab.cellrun("check", "--rule", "world-build"), lab.cellrun("eval", "c")
    assert (checked.code, cause in checked.out) == (1, True), checked.out
    assert (run.code, cause in run.err, lab.events("boot")) == (2, True, []), run.err


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"more": "canonical-agents"}, "is repeated"),
        ({"more": 'agent "x" { command "true"; }'}, "the catalog declares the whole team"),
        ({"top": 'team "t" { }'}, "the catalog declares the whole team"),
        ({"judges": 'judge "j" { sent from="dev"; }'}, "did you mean `lab.dev`"),
        ({"judges": 'judge "j" { ask "job" "Well?"; }'}, "has no terminal"),
    ],
)
def test_a_cell_that_misuses_it_does_not_load(lab, change, cause):
    job = 'agent "job" { exec "work" { command "true"; }; }'
    with pytest.raises(UserError, match=cause):
        load_cell(canonical(lab, {DEV: agent(), "fixture/lab/job.kdl": job}, **change))


def test_it_needs_a_kickoff(lab):
    with pytest.raises(UserError, match="has no `message`"):
        load_cell(lab.cell("c", 'eval { canonical-agents; max-timeout "9s"; }') / "c.kdl")


def test_previews_price_the_declared_models_and_never_call_an_unknown_team_free(lab):
    lab.write("cellrun.kdl", PRICE)
    inert = {"fixture/agents/far/dev/agent.kdl": agent(CLAUDE)}
    folder = canonical(lab, inert, name="declared").parent
    (folder / DEV).parent.mkdir(parents=True)
    (folder / DEV).write_text(agent(CLAUDE), "utf-8-sig", newline="\r\n")
    canonical(lab, {DEV: agent(), **inert}, name="free")
    canonical(lab, {"fixture/dev.in": agent(CLAUDE)}, more=INSTALL, name="unknown")

    preview = directly(lab, "overnight", "--json").json
    facts = ("harness", "model_seats", "cost_band")
    assert {it["cell"]: [it[key] for key in facts] for it in preview["cells"]} == {
        "declared": ["Claude", 1, "low"],
        "free": ["model-free", 0, "none"],
        "unknown": ["unknown", None, "unknown"],
    }
    usd = [it["estimate_usd"] and it["estimate_usd"]["expected"] for it in preview["cells"]]
    assert usd == [pytest.approx(0.0128, abs=1e-4), 0, None]
    assert [text.partition(";")[0] for text in preview["warnings"]] == [
        "unknown: its steps may declare agents that these figures lack"
    ]
    assert "2 model-backed and 1 model-free" in directly(lab, "catalog").out


@pytest.mark.sweep
def test_check_holds_the_built_team_to_the_policy_and_reads_what_is_rendered(lab):
    lab.write("cellrun.kdl", 'models "claude-haiku-*"')
    render = """
    workspace "$CATALOG/work"
    ding
    render {
      file "CLAUDE.md" "@PERSONA.md"
      file "PERSONA.md" "You fix things."
      copy "hooks.txt" ".claude/settings.local.json"
    }
    """
    declaration = agent(CLAUDE.replace("Stand by.", BOOT), render)
    canonical(lab, {"fixture/dev.in": declaration, "fixture/hooks.txt": HOOKS}, more=INSTALL)
    canonical(lab, {DEV: declaration, "fixture/hooks.txt": HOOKS}, name="d")
    findings = lab.cellrun("check", "--json").json["findings"]
    assert [(it["rule"], it["path"], it["line"]) for it in findings] == [
        ("model-allowed", "cells/c/c.kdl", 4),
        ("model-allowed", f"cells/d/{DEV}", 2),
    ]


@pytest.mark.sweep
def test_a_live_night_prices_the_built_team_before_it_spends_and_records_the_run(lab):
    provide_claude(lab)
    lab.write("cellrun.kdl", PRICE)
    command = f"claude -p --model claude-sonnet-5 --effort medium hello; {ANSWER}"
    canonical(lab, {"fixture/dev.in": agent(command)}, more=INSTALL)
    lab.commit()
    assert (night(lab, "--all", "--budget", "0.001").code, started(lab)) == (75, [])
    done = night(lab, "--all", "--budget", "5")
    assert done.code == 0, done.out + done.err
    [row] = rows(lab.root / "evidence")
    assert (row["harness"], json.loads(row["usage_json"])["api_equivalent_usd"]) == ("Claude", 0.1)
    assert directly(lab, "overnight", "--json").json["cells"][0]["estimate_usd"]["expected"] == 0.1


@pytest.mark.sweep
def test_a_team_that_differs_from_build_to_build_is_refused(lab):
    step = INSTALL.replace(
        "cp dev.in", "sed s/MODEL/m$(od -An -N8 -tx8 /dev/urandom | xargs)/ dev.in >"
    )
    canonical(lab, {"fixture/dev.in": agent("exec claude --model MODEL")}, more=step)
    done = lab.cellrun("eval", "c", "--rehearse")
    assert (done.code, "two builds of the world declared different" in done.err) == (2, True)


@pytest.mark.sweep
def test_a_failed_step_and_a_task_that_cannot_start_are_invalid(lab):
    canonical(lab, {}, more='run "s" { command "false"; }', name="step")
    canonical(lab, {DEV: agent(more='exec "x" { argv "no-such-program"; }')}, name="task")
    assert [lab.rehearse(name)["reason"] for name in ("step", "task")] == ["step-failed", "boot"]


@pytest.mark.sweep
def test_a_crash_is_reported_to_the_box_beside_the_supervisors_declaration(lab):
    crash = "[ -e once ] || { touch once; exit 3; }; st2 message send lead -m back; exec cat"
    lead = "until grep -rqs 'from: lab.dev' resources; do sleep 0.05; done; " + ANSWER
    files = {
        DEV: agent(crash, 'supervisor "lead"'),
        DEV.replace("dev", "lead"): agent(lead).replace('"dev"', '"lead"'),
    }
    judge = 'judge "told" { exec "grep -r \'worker crash: lab.dev\' $CATALOG/agents/lab/lead"; }'
    canonical(lab, files, more="supervise", judges=judge, to="lab.lead")
    assert states(lab.eval("c")) == [(COMPLETION, "passed"), ("told", "passed")]


@pytest.mark.sweep
def test_a_real_cli_and_a_variant_work_for_a_declared_agent(lab, real_clis):
    task = f'pty "agent" {{ command ##"{CLAUDE}"##; }}'
    declaration = f'agent "dev" {{ workspace "$CATALOG/work"; ding; {task}; }}'
    canonical(lab, {DEV: declaration, "rehearsal/dev.sh": ANSWER_ALL})
    lab.write("cellrun.kdl", 'variant "opus" { model "claude-opus-5"; }')
    receipt = lab.rehearse("c", "--real-cli", "--variant", "opus")
    assert (receipt["verdict"], receipt["seats"][0]["model"]) == ("PASS", "claude-opus-5")


def test_argv_reaches_its_program_as_st2_would_expand_it(lab):
    pieces = [
        "$CATALOG",
        "${ST_ROOT}",
        "$$",
        "$UNSET",
        "$(id)",
        "'",
        '"',
        "\\",
        " ",
        "é",
        "*",
        "\n",
    ]
    env = {"CATALOG": "/a b", "ST_ROOT": "/r$x"}
    path = canonical(lab, {})

    @settings(max_examples=25)
    @given(
        st.lists(st.lists(st.sampled_from(pieces), max_size=4).map("".join), min_size=1, max_size=3)
    )
    def holds(words):
        declaration = {"identity": "dev", "argv": ["/usr/bin/printf", "%s\\0", *words]}
        lab.write("cells/c/fixture/lab/dev/agent.json", json.dumps(declaration))
        command = ["/bin/sh", "-c", load_cell(path).seats[0].command]
        said = subprocess.run(command, env=env, capture_output=True, text=True, check=True).stdout
        assert said.split("\0")[:-1] == [expand(word, env) for word in words], shlex.join(command)

    holds()
