"""Gemini CLI's command lines, logins and settings, with no real CLI."""

import json
import shlex
from pathlib import Path

import pytest

from runner.cell.relaunch import CannotCarryError, relaunch
from runner.cell.variant import Pins
from runner.harness.base import Site
from runner.harness.intent import Brief, Hook
from runner.harness.table import HARNESSES
from runner.provider.base import Login, LoginKind, ModelCall
from runner.provider.prices import Prices
from runner.util.errors import UserError
from tests.world.test_handover import hand_over, hooks, on_the_bus

GEMINI, CLAUDE = HARNESSES["gemini"], HARNESSES["claude"]
KEY = {"GEMINI_API_KEY": "invented-key"}


def read(line):
    return GEMINI.read_launch(shlex.split(line))


def set_up(lab, line="", **site):
    login = Login(LoginKind.API_KEY, "GEMINI_API_KEY", "invented-key")
    setup = GEMINI.setup(read(line), Site(lab.home / ".gemini", [lab.root], login, "", **site))
    for path, text in setup.files.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    return setup, json.loads((lab.home / ".gemini/settings.json").read_text())


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("-y -m a --effort low -i go", ("a", "low", "go", False, False)),
        ("--model=a fix the bug", ("a", None, "fix the bug", False, False)),
        ("-o json --prompt=-x", (None, None, "-x", True, False)),
        ("-p '' -r", (None, None, None, True, False)),
        ("-p mcp", (None, None, "mcp", True, False)),
        ("--version", (None, None, None, False, True)),
    ],
)
def test_a_command_line_is_read(line, expected):
    it = read(line)
    assert (it.model, it.effort, it.prompt, it.one_shot, it.utility) == expected


def test_without_a_terminal_it_answers_once_unless_it_calls_no_model():
    piped = GEMINI.read_launch(GEMINI.without_terminal(["-m", "a", "go"]))
    assert (piped.one_shot, piped.prompt) == (True, "go")
    assert GEMINI.without_terminal(["mcp", "list"]) == ["mcp", "list"]


def test_a_swap_goes_both_ways_and_names_what_it_would_lose():
    claude = CLAUDE.read_launch(shlex.split("--model a --effort low --permission-mode auto go"))
    gemini = relaunch(claude, Pins(harness="gemini"))
    assert gemini == read("--model gemini-3.8-flash --effort low --auto --prompt-interactive go")
    back = relaunch(gemini, Pins(harness="claude", model="a"))
    assert CLAUDE.read_intent(back) == CLAUDE.read_intent(claude)
    with pytest.raises(CannotCarryError, match="--sandbox cannot be carried"):
        relaunch(read("--sandbox"), Pins(harness="claude"))


def test_hooks_are_carried_in_the_new_clis_terms(lab):
    files = {
        ".claude/settings.json": hooks("PreToolUse", "Bash", command="guard", timeout=9),
        ".claude/settings.local.json": on_the_bus(CLAUDE),
    }
    handover = hand_over(lab, files, CLAUDE, GEMINI)
    table = GEMINI.hook_table(handover.brief)
    assert (handover.problem, [*table]) == (None, ["SessionStart", "AfterAgent", "BeforeTool"])
    (group,) = table["BeforeTool"]
    assert (group["matcher"], group["hooks"][0]["timeout"]) == ("run_shell_command", 9000)


def test_its_own_hooks_are_carried_to_another_cli(lab):
    own = hooks("AfterTool", "run_shell_command", command="log", timeout=1500, name="log")
    (hook,) = hand_over(lab, {".gemini/settings.json": own}, GEMINI, CLAUDE).brief.hooks
    assert (hook.event, hook.matcher, hook.timeout) == ("PostToolUse", "Bash", 2)


@pytest.mark.parametrize(
    ("source", "target", "event", "matcher"),
    [
        (CLAUDE, GEMINI, "PreCompact", None),
        (CLAUDE, GEMINI, "SubagentStop", None),
        (GEMINI, CLAUDE, "PreCompress", None),
        (GEMINI, CLAUDE, "BeforeTool", "write_file"),
    ],
)
def test_a_hook_with_no_counterpart_is_refused_by_name(lab, source, target, event, matcher):
    files = {source.contract.hook_file: hooks(event, matcher, command="x")}
    assert hand_over(lab, files, source, target).lost == [
        f"a {event} hook in w/{source.contract.hook_file}"
    ]


def test_a_key_comes_from_a_variable_before_the_clis_own_file(lab):
    lab.write("../home/.gemini/.env", '# mine\rexport GEMINI_API_KEY="stored"\n')
    stored = GEMINI.choose_login(lab.env, None)
    assert (stored.credential, stored.source.endswith(".gemini/.env")) == ("stored", True)
    assert GEMINI.choose_login(lab.env | KEY, None).credential == "invented-key"


def test_a_gateway_keeps_its_headers_and_their_secrets_are_known(lab):
    headers = {"GEMINI_CLI_CUSTOM_HEADERS": "X-Team: evals, Authorization: Bearer t0ken"}
    env = lab.env | headers | {"GOOGLE_GEMINI_BASE_URL": "https://g.invalid"}
    login = GEMINI.choose_login(env, None)
    assert (login.kind, login.env, GEMINI.secrets(login)) == ("gateway", headers, ["Bearer t0ken"])


@pytest.mark.parametrize(
    ("chosen", "env", "says"),
    [
        ("oauth-personal", {}, "Google account"),
        ("vertex-ai", {}, "Google Cloud"),
        (None, {"GOOGLE_GENAI_USE_VERTEXAI": "true"}, "Google Cloud"),
    ],
)
def test_any_other_login_is_refused_and_a_key_beside_it_must_be_chosen(lab, chosen, env, says):
    auth = json.dumps({"security": {"auth": {"selectedType": chosen} if chosen else {}}})
    lab.write("../home/.gemini/settings.json", f'// "selectedType": "gemini-api-key"\n{auth}')
    with pytest.raises(UserError, match="cannot be passed on") as refusal:
        GEMINI.choose_login(lab.env | env, None)
    assert says in refusal.value.hint
    with pytest.raises(UserError, match="will not guess"):
        GEMINI.choose_login(lab.env | env | KEY, None)
    assert GEMINI.choose_login(lab.env | env | KEY, "api-key").credential == "invented-key"


def test_the_cli_gets_our_variables_and_its_commands_get_the_seats(lab):
    own = {"GEMINI_API_KEY": "the cell's", "GOOGLE_GENAI_USE_VERTEXAI": "true", "CI": "true"}
    own["BASH_ENV"] = str(lab.write("own.sh", "export FROM_OWN=yes"))
    setup, _ = set_up(lab, env=own)
    given = [setup.env[name] for name in ("GEMINI_API_KEY", "GOOGLE_GENAI_USE_VERTEXAI", "CI")]
    assert given == ["invented-key", "", ""]
    assert not any(it in text for it in ("invented-key", "cell's") for text in setup.files.values())

    def seen(env):
        return sorted(lab.sh("env -u SHLVL", env=env).out.splitlines())

    assert "FROM_OWN=yes" in seen(own)
    assert seen(own | setup.env) == seen(own)


def test_our_own_options_become_the_clis(lab):
    setup, settings = set_up(lab, "--effort high --auto -m gemini-9-pro -- -go")
    assert setup.args == ["--yolo", "-m", "gemini-9-pro", " -go"]
    thinking = {
        it["match"]["model"]: it["modelConfig"]["generateContentConfig"]["thinkingConfig"]
        for it in settings["modelConfigs"]["customOverrides"]
    }
    assert thinking["gemini-9-pro"] == {"thinkingLevel": "HIGH"}
    assert thinking["chat-base-2.5"] == {"thinkingBudget": 24_576}
    with pytest.raises(UserError, match="not `max`"):
        set_up(lab, "--effort max")


def test_a_carried_hook_expands_its_own_variables_and_fires_for_each_matcher(lab):
    hook = Hook("SessionStart", 'HOME=inner; echo "$HOME"', "startup|resume")
    _, settings = set_up(lab, hooks=GEMINI.hook_table(Brief(hooks=(hook,))))
    groups = settings["hooks"]["SessionStart"]
    assert [it["matcher"] for it in groups] == ["startup", "resume"]
    command = groups[0]["hooks"][0]["command"]
    assert ("$" in command, lab.sh(command).out) == (False, "inner\n")


def test_a_workspace_that_chooses_another_login_is_refused(lab):
    lab.write(".gemini/settings.json", '{"security": {"auth": {"selectedType": "vertex-ai"}}}')
    with pytest.raises(UserError, match="sets `selectedType` to vertex-ai"):
        set_up(lab)


def test_the_version_is_that_of_the_package_that_the_program_is_in(lab):
    lab.write("cli/package.json", json.dumps({"name": GEMINI.package, "version": "9.1.0"}))
    (link := lab.root / "gemini").symlink_to(lab.write("cli/bundle/gemini.js", ""))
    set_up(lab, program=Path(link))
    session = GEMINI.new_session(lab.home / ".gemini")
    session.poll()
    assert session.version == "9.1.0"


def test_googles_price_list_serves_only_for_its_own_models():
    def usd(model):
        return Prices({}).of(ModelCall(model, 1_798_000_000, input=100_000))

    assert usd("gemini-2.5-flash") == pytest.approx(0.03)
    assert usd("us.anthropic.claude-haiku-4-5-20251001-v1:0") == pytest.approx(0.11)
