"""A seat is the stock CLI, but for the differences that the manual lists."""

import json
import re
import tomllib
from dataclasses import replace
from pathlib import Path

import pytest

from runner.harness.base import Site
from runner.harness.table import HARNESSES
from runner.provider.base import Login, LoginKind
from runner.sandbox.confine import loopback_only
from tests.live import KEYS, rows_in, run_live, script_provider, with_provider
from tests.support import CLIS, ROOT

TAKEN_AWAY = {"AskUserQuestion", "EnterPlanMode", "ExitPlanMode", "ScheduleWakeup", "CronCreate"}
TAKEN_AWAY |= {"enter_plan_mode"}


def documented(harness):
    """The names in the first column of a CLI's table."""
    page = (ROOT / "docs/reference/seats.md").read_text()
    table = page.partition(f"### {HARNESSES[harness].label}")[2].partition("\n#")[0]
    cells = re.findall(r"(?m)^\| (`.*?) \|", table)
    return {name for cell in cells for name in re.findall(r"`([^`]+)`", cell)}


def test_the_manual_lists_every_difference_of_opencodes_and_no_other():
    given = [
        "--pure",
        "--effort=high",
        "--add-dir=x",
        "--agent=cellrun-read-only",
        "--model",
        "a/b",
    ]
    launch, login = HARNESSES["opencode"].read_launch(given), Login(LoginKind.API_KEY, "", "key")
    setup = launch.cli.setup(launch, Site(Path("/private"), [Path("/work")], login, ""))
    files = {
        path.name.replace("cellrun.js", "plugins/cellrun.js"): it
        for path, it in setup.files.items()
    }
    changed = {arg.partition("=")[0] for arg in {*setup.args} ^ {*given}}
    for name, value in json.loads(files.pop("opencode.json")).items():
        changed |= {f"{name}.{inner}" for inner in value} if isinstance(value, dict) else {name}
    del files[Path(setup.env["OPENCODE_MODELS_PATH"]).name]
    assert documented("opencode") == {*changed, *files, *setup.env}


@pytest.mark.parametrize("harness", ["claude", "codex"])
def test_the_manual_lists_every_difference_and_no_other(harness, monkeypatch):
    monkeypatch.setattr("os.geteuid", lambda: 0)
    dropped = {
        "claude": ["--no-session-persistence"],
        "codex": ["--ephemeral", "--ignore-user-config"],
        "gemini": ["--effort=low", "--auto"],
    }
    given = [*dropped[harness], "--config=mcp_servers.NAME.command=x"]
    login = Login(LoginKind.API_KEY, "CLAUDE_CODE_OAUTH_TOKEN", "key")
    site = Site(Path("/private"), [Path("/work")], login, "", "http://meter", first_life=True)
    site = replace(site, env={"CI": "true", "GITHUB_ACTIONS": "true"})
    setup = HARNESSES[harness].setup(HARNESSES[harness].read_launch(given), site)
    changed = {arg.partition("=")[0] for arg in {*setup.args} ^ {*given}} - {
        "-c",
        "/private/debug.log",
    }
    for path, text in setup.files.items():
        if path.suffix not in (".toml", ".json"):
            changed.add(path.name)
            continue
        settings = tomllib.loads(text) if path.suffix == ".toml" else json.loads(text)
        for name, value in settings.items():
            is_a_list = name in ("features", "hooks", "permissions")
            changed |= {f"{name}.{inner}" for inner in value} if is_a_list else {name}
    credentials = {name for name, value in setup.env.items() if value == "key"}
    variables = {re.sub(r"(?<=_SEAT_).*", "NAME", name) for name in setup.env}
    assert documented(harness) == changed | variables - credentials


def said(lab, *argv):
    return lab.run([*loopback_only(), CLIS / argv[0], *argv[1:]]).out


@pytest.mark.usefixtures("real_clis")
@pytest.mark.parametrize(
    "command", ["claude", "codex", "codex exec", "codex review", "codex fork --last"]
)
def test_every_option_that_the_cli_lists_is_read_with_its_value(lab, command):
    name, *verb = command.split()
    lines = re.findall(r"(?m)^ {2,6}(-\S+(?:, -\S+)*)( [<\[])?", said(lab, name, *verb, "--help"))
    assert len(lines) > 8
    for spellings, takes_a_value in lines:
        for option in set(spellings.split(", ")) - {"-h", "--help", "-v", "-V", "--version"}:
            value = ["value"] if takes_a_value else []
            launch = HARNESSES[name].read_launch(
                [*verb, option, *value, "--model", "m", "--", "go"]
            )
            bare = HARNESSES[name].read_launch([*verb, option, *value])
            assert (launch.model, launch.prompt, bare.prompt) == ("m", "go", None), option


@pytest.mark.usefixtures("real_clis")
def test_we_know_which_of_codexs_models_come_with_a_dearer_tier(lab):
    for model in json.loads(said(lab, "codex", "debug", "models", "--bundled"))["models"]:
        launch = HARNESSES["codex"].read_launch(["-m", model["slug"]])
        assert launch.tier == model.get("default_service_tier"), model["slug"]


STOCK = {
    "claude": "claude -p --model claude-sonnet-5 hello",
    "codex": "codex exec --yolo --skip-git-repo-check --model gpt-5.6-sol hello",
    "gemini": "gemini --yolo --skip-trust --model gemini-2.5-pro -p hello",
}


@pytest.mark.usefixtures("real_clis")
@pytest.mark.parametrize("harness", STOCK)
@pytest.mark.sweep
def test_a_launch_is_offered_the_tools_of_a_stock_one(lab, harness):
    script_provider(lab, harness, script=None, one_shot=True)
    lab.write("../stock/auth.json", json.dumps({"OPENAI_API_KEY": KEYS["OPENAI_API_KEY"]}))
    by_key = {"security": {"auth": {"selectedType": "gemini-api-key"}}}
    lab.write("../stock/.gemini/settings.json", json.dumps(by_key))
    stock = STOCK[harness].replace("exec", 'exec -c openai_base_url="$OPENAI_BASE_URL"')
    homes = ("CODEX_HOME", "CLAUDE_CONFIG_DIR", "GEMINI_CLI_HOME")
    private = dict.fromkeys(homes, str(lab.base / "stock"))
    assert with_provider(lab, ["bash", "-c", stock], KEYS | private).code == 0
    step = f'run "ask" {{ command "{STOCK[harness]}"; }}; max-timeout "120s"'
    lab.cell("c", f'eval {{ {step}; judges {{ judge "j" {{ exec "true"; }}; }}; }}')
    assert run_live(lab, KEYS).json["verdict"] == "PASS"
    theirs, ours = (set(row["tools"]) for row in rows_in(lab.base / "served") if not row["side"])
    assert ours == theirs - TAKEN_AWAY
    assert {"claude": "Agent", "codex": "web__run", "gemini": "invoke_agent"}[harness] in ours
