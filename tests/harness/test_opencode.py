"""OpenCode's command lines, swaps, logins, prices and settings, without its CLI."""

import json
import shlex
from pathlib import Path

import pytest

from runner.cell.relaunch import CannotCarryError, relaunch
from runner.cell.variant import Pins
from runner.harness.base import NoLoginError, Site
from runner.harness.opencode.settings import FOR_THE_PLUGIN
from runner.harness.table import HARNESSES, launch_usd, with_served_names
from runner.provider.base import Login, LoginKind, ModelCall, TokenCount
from runner.provider.prices import FREE, Price, Prices
from runner.util.errors import UserError
from tests.world.test_handover import CLAUDE, hand_over, hooks, on_the_bus

OPENCODE = HARNESSES["opencode"]
KEY = "invented-w5d2h8n1r7t3"
URL = "http://127.0.0.1:8000/v1"


def launch_of(line):
    name, *args = shlex.split(line)
    return HARNESSES[name].read_launch(args)


def after(line, **pins):
    launch = relaunch(launch_of(line), Pins(**pins))
    return shlex.join([launch.harness, *launch.args])


@pytest.mark.parametrize(
    ("line", "wanted"),
    [
        ("-m a/b --effort low --prompt hi sub", {"effort": "low", "prompt": "hi", "folder": "sub"}),
        ("run --variant max two words", {"effort": "max", "prompt": "two words", "one_shot": True}),
        ("run --format=json --dir sub", {"json_output": True, "folder": "sub", "prompt": None}),
        ("auth list", {"utility": True, "folder": None}),
        ("--prompt models", {"utility": False, "one_shot": False}),
        ("-m openai/gpt-5.6-sol-fast", {"tier": "priority"}),
    ],
)
def test_a_command_line_is_understood(line, wanted):
    launch = launch_of(f"opencode {line}")
    assert {name: getattr(launch, name) for name in wanted} == wanted


@pytest.mark.parametrize(
    ("model", "provider"),
    [
        ("anthropic/claude-sonnet-5", "anthropic"),
        ("openrouter/openai/gpt-5.6-sol", "openrouter"),
        ("claude-sonnet-5", "anthropic"),
        ("local/$NAME", "local"),
    ],
)
def test_a_launch_is_bound_to_the_provider_that_its_model_names(model, provider):
    cli = OPENCODE.read_launch(["-m", model]).cli
    assert (cli.provider.name, cli == OPENCODE) == (provider, False)


def test_a_variant_may_change_the_provider_and_a_bare_name_keeps_it():
    line = "opencode -m local/qwen3"
    assert after(line, model="anthropic/claude-opus-5").endswith(" anthropic/claude-opus-5")
    assert after(line, model="qwen4") == "opencode --model local/qwen4"
    assert after(line, model="claude-opus-5") == line


def test_a_swap_goes_both_ways_and_names_what_it_would_lose():
    claude = "claude --model claude-sonnet-5 --effort low --permission-mode bypassPermissions go"
    swapped = after(claude, harness="opencode")
    assert swapped == (
        "opencode --effort low --model openai/gpt-5.6-sol --dangerously-skip-permissions "
        "--prompt go"
    )
    assert after(swapped, harness="claude") == claude
    with pytest.raises(CannotCarryError, match="--continue, --agent plan cannot be carried"):
        after("opencode --continue --agent plan", harness="codex")


def test_a_swap_brings_the_buss_hooks_and_refuses_any_other_by_name(lab):
    files = {".claude/settings.local.json": on_the_bus(CLAUDE), ".claude/skills/a/SKILL.md": "a"}
    handover = hand_over(lab, files, target=OPENCODE)
    assert (handover.problem, handover.brief.bus_events) == (None, ("SessionStart", "PreCompact"))
    files = {".claude/settings.json": hooks("Stop", command="true")}
    assert hand_over(lab, files, target=OPENCODE).lost == ["a Stop hook in w/.claude/settings.json"]


def test_a_swap_away_refuses_its_plugins_and_settings(lab):
    files = {".opencode/plugins/guard.js": "", "opencode.json": "{}"}
    lost = hand_over(lab, files, source=OPENCODE, target=CLAUDE).lost
    assert sorted(lost) == ["w/.opencode/plugins", "w/opencode.json"]


def login_for(lab, model, **env):
    return OPENCODE.for_model(model).choose_login({"HOME": str(lab.home), **env}, None)


def define(lab, **providers):
    lab.write("../home/.config/opencode/opencode.json", json.dumps({"provider": providers}))


def store(lab, **logins):
    lab.write("../home/.local/share/opencode/auth.json", json.dumps(logins))


@pytest.mark.parametrize(
    ("model", "env", "key", "hosts"),
    [
        ("openai/m", {"OPENAI_API_KEY": KEY, "ANTHROPIC_API_KEY": "no"}, KEY, ["api.openai.com"]),
        (
            "anthropic/m",
            {"ANTHROPIC_API_KEY": KEY, "ANTHROPIC_BASE_URL": "https://g.invalid/"},
            KEY,
            ["https://g.invalid/v1"],
        ),
        ("groq/m", {"GROQ_API_KEY": KEY}, KEY, ["api.groq.com"]),
        ("local/m", {"OPENCODE_LOCAL_BASE_URL": URL, "OPENAI_API_KEY": "no"}, None, [URL]),
        ("my-lab/m", {"OPENCODE_MY_LAB_BASE_URL": URL, "OPENCODE_MY_LAB_API_KEY": KEY}, KEY, [URL]),
    ],
)
def test_each_provider_gets_its_own_key_and_server(lab, model, env, key, hosts):
    login = login_for(lab, model, **env)
    assert (login.credential, OPENCODE.for_model(model).hosts(login)) == (key, hosts)


def test_a_provider_without_a_login_says_what_to_export(lab):
    with pytest.raises(NoLoginError) as raised:
        login_for(lab, "local/m", OPENAI_API_KEY=KEY)
    assert "OPENCODE_LOCAL_BASE_URL" in raised.value.hint


def test_a_provider_in_the_operators_settings_comes_with_its_key_headers_and_models(lab):
    lab.write("../home/team", "invented-header-secret\n")
    text = """{ // Ours.
      "provider": {"lab": {
        "options": {"baseURL": "https://lab.invalid//v1", "apiKey": "{env:LAB_KEY}",
                    "headers": {"X-Token": "{file:~/team}"}, },
        /* Small. */ "models": {"m": {"limit": {"context": 9000, "output": 900}}},
    }}}"""
    lab.write("../home/.config/opencode/opencode.jsonc", text)
    login = login_for(lab, "lab/m", LAB_KEY=KEY)
    assert OPENCODE.secrets(login) == [KEY, "invented-header-secret"]
    entry = orders_in(set_up("-m lab/m", login))["provider"]["lab"]
    assert entry["options"] == {
        "baseURL": "https://lab.invalid//v1",
        "apiKey": KEY,
        "headers": {"X-Token": "invented-header-secret"},
    }
    assert entry["models"]["m"]["limit"] == {"context": 9000, "output": 900}


def test_a_stored_key_is_used_unless_one_is_exported(lab):
    store(lab, deepseek={"type": "api", "key": KEY})
    assert login_for(lab, "deepseek/m").credential == KEY
    assert login_for(lab, "deepseek/m", DEEPSEEK_API_KEY="other").credential == "other"


@pytest.mark.parametrize(
    ("model", "why"),
    [
        ("openai/m", "use an API key"),
        ("amazon-bedrock/m", "cloud"),
        ("google-vertex/m", "cloud"),
        ("disguised/m", "`npm` must be"),
        ("keyless/m", "`apiKey` is empty"),
        ("nowhere/m", "export OPENCODE_NOWHERE_BASE_URL"),
        ("local/m", "a number of tokens"),
    ],
)
def test_a_login_that_cannot_be_passed_on_is_refused_with_the_reason(lab, model, why):
    store(lab, openai={"type": "oauth", "refresh": "r"}, nowhere={"type": "api", "key": KEY})
    define(
        lab,
        disguised={"npm": "@ai-sdk/amazon-bedrock", "api": URL},
        keyless={"options": {"baseURL": URL, "apiKey": "{env:UNSET}"}},
    )
    with pytest.raises(UserError, match="cannot be passed on") as raised:
        login_for(lab, model, OPENCODE_LOCAL_BASE_URL=URL, OPENCODE_LOCAL_CONTEXT="32k")
    assert why in raised.value.hint


def test_doctor_shows_the_login_of_each_provider(lab):
    lab.write("../fake/opencode", "#!/bin/sh\necho 1.19.5")
    store(lab, openai={"type": "oauth"})
    env = {"GROQ_API_KEY": KEY, "OPENCODE_LOCAL_BASE_URL": URL}
    done = lab.cellrun("doctor", "--json", env=env | {"PATH": f"{lab.base}/fake:{lab.env['PATH']}"})
    found = [it for it in done.json["checks"] if it["check"] == "opencode login"]
    assert [it["health"] for it in found] == ["warning", "ok", "ok"]
    assert "GROQ_API_KEY" in found[1]["detail"]
    assert "127.0.0.1:8000" in found[2]["detail"]
    assert KEY not in done.out


@pytest.mark.sweep
def test_a_new_cell_for_it_passes_the_check_and_its_rehearsal(lab):
    assert lab.cellrun("new", "x", "--harness", "opencode").code == 0
    checked = lab.cellrun("check", "--strict")
    assert checked.code == 0, checked.out
    receipt = lab.rehearse("x")
    assert (receipt["verdict"], receipt["seats"][0]["harness"]) == ("PASS", "opencode")


def usd(line, overrides=None):
    return launch_usd(launch_of(line), TokenCount(input=1e6), Prices(overrides or {}))


def test_a_model_has_its_makers_price_only_when_its_maker_serves_it():
    assert usd("opencode -m openai/gpt-5.6-sol") == usd("codex -m gpt-5.6-sol") > 0
    assert usd("opencode -m anthropic/claude-3-opus-20240229") > 0
    assert usd("opencode -m local/claude-3-opus-20240229") is None
    assert usd("opencode -m local/gpt-5.6-sol") is None
    assert usd("opencode -m groq/openai/gpt-oss-120b") > 0


@pytest.mark.parametrize(
    ("model", "given", "wanted"),
    [
        ("local/qwen3", {"local/qwen3": Price(7, 0, 0, 0)}, 7),
        ("openai/gpt-5.6-sol", {"openai/gpt-5.6-sol": Price(7, 0, 0, 0)}, 7),
        ("openai/gpt-5.6-sol", {"gpt-5.6-sol": Price(7, 0, 0, 0)}, 7),
        ("openai/qwen3", {"openai/*": FREE}, 0),
    ],
)
def test_a_corpuss_own_price_holds_before_the_run_and_in_it(model, given, wanted):
    launch = launch_of(line := f"opencode -m {model}")
    call = ModelCall(launch.cli.served_name(model), 0, input=1_000_000)
    charged = Prices(with_served_names(given, [launch])).charge(call, launch.cli.provider)
    assert (usd(line, given), charged.usd) == pytest.approx((wanted, wanted))


def set_up(line, login):
    launch = launch_of(f"opencode {line}")
    return launch.cli.setup(launch, Site(Path("/private"), [Path("/work")], login, ""))


def orders_in(setup):
    return json.loads(setup.env[FOR_THE_PLUGIN])


def test_our_own_options_become_settings_and_the_key_is_in_no_file():
    login = Login(LoginKind.API_KEY, "OPENAI_API_KEY", KEY)
    setup = set_up("--effort high --add-dir ../b -m gpt-5.6-sol --prompt hi", login)
    files = {path.name: text for path, text in setup.files.items()}
    assert setup.args == ["--model", "openai/gpt-5.6-sol", "--prompt", "hi"]
    assert json.loads(files["model.json"]) == {"variant": {"openai/gpt-5.6-sol": "high"}}
    assert json.loads(files["opencode.json"])["permission"]["external_directory"] == {
        "/b/*": "allow"
    }
    assert orders_in(setup)["provider"]["openai"]["options"] == {"apiKey": KEY}
    assert KEY not in "".join(files.values())
    assert set_up("run --effort high hi", login).args == ["run", "--variant", "high", "hi"]
    assert set_up("run --effort default hi", login).args == ["run", "hi"]


def test_not_even_a_rehearsal_starts_it_in_a_clouds_mode():
    with pytest.raises(UserError, match="cloud"):
        set_up("-m amazon-bedrock/m", Login(LoginKind.SCRIPTED, "", KEY, base_url=URL))
