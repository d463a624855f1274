"""Clouds, certificates and version managers, with a fake CLI: a real one might probe a cloud."""

import json
import os
import tomllib

import pytest

from runner.harness.table import HARNESSES
from runner.util.errors import UserError
from tests.live import KEYS

SECRET = "cloud-0f6b2d94a7c13e85"
SERVICE_ACCOUNT = json.dumps({"type": "service_account", "private_key": f"-----A\n{SECRET}\n"})
CLOUDS = {
    "Bedrock": {"AWS_REGION": "eu-west-1", "AWS_BEARER_TOKEN_BEDROCK": SECRET},
    "Vertex": {
        "GOOGLE_APPLICATION_CREDENTIALS": "../account.json",
        "ANTHROPIC_VERTEX_PROJECT_ID": "evals",
        "CLOUD_ML_REGION": "global",
    },
    "Foundry": {"ANTHROPIC_FOUNDRY_RESOURCE": "evals", "ANTHROPIC_FOUNDRY_API_KEY": SECRET},
}
MODELS = {
    "Bedrock": ("us.anthropic.claude-sonnet-5", 0.22),
    "Vertex": ("claude-sonnet-4-5@20250929", 0.3),
    "Foundry": ("claude-sonnet-5", 0.2),
}
FAKE = """\
#!/bin/sh
case "$*" in *--model*) ;; *) exit 0 ;; esac
env >seen.env
cat "$GOOGLE_APPLICATION_CREDENTIALS" "$CLAUDE_CODE_CLIENT_KEY" >seen.files
cat "$CODEX_HOME/config.toml" >>seen.files
[ -n "$CLAUDE_CONFIG_DIR" ] || exit 0
for model; do :; done
mkdir -p "$CLAUDE_CONFIG_DIR/projects/p"
usage='"usage":{"input_tokens":100000}'
echo '{"type":"assistant","message":{"id":"m","model":"'$model'",'$usage'}}' \\
  >"$CLAUDE_CONFIG_DIR/projects/p/s.jsonl"
"""


def launch(lab, command, env, *flags, folder="../fake"):
    """The result of a cell whose step runs the command in a team's sandbox, and what it saw."""
    for name in HARNESSES:
        lab.write(f"../fake/{name}", FAKE)
    kdl = f"""
    agent "idle" {{ command "true"; }}
    eval {{
      run "ask" {{ command "{command}"; }}
      message {{ from "requester"; to "idle"; content "Go."; }}
      max-timeout "60s"
      judges {{ judge "j" {{ exec "test -s $CATALOG/seen.env"; }}; }}
    }}
    """
    lab.cell("c", kdl)
    path = f"{os.path.abspath(lab.root / folder)}:{lab.env['PATH']}"
    done = lab.cellrun("eval", "c", "--json", *flags, env={"PATH": path} | env)
    assert done.code == 0, done.out + done.err
    world = lab.run_folder(done.json) / "world"
    seen = dict(line.partition("=")[::2] for line in (world / "seen.env").read_text().splitlines())
    return done, seen, (world / "seen.files").read_text()


@pytest.mark.parametrize("cloud", CLOUDS)
@pytest.mark.rest_in_sweep
def test_a_cloud_is_a_login_of_its_own_and_a_stray_key_stays_out(lab, cloud):
    lab.write("../account.json", SERVICE_ACCOUNT)
    switch, (model, usd) = f"CLAUDE_CODE_USE_{cloud.upper()}", MODELS[cloud]
    env = KEYS | CLOUDS[cloud] | {switch: "1", "AWS_PROFILE": "production"}
    done, seen, files = launch(lab, f"claude -p hi --model {model}", env, "--budget", "1")
    assert f"Claude is paid for by your cloud ({cloud})" in done.err
    assert {switch, *CLOUDS[cloud]} <= seen.keys()
    assert seen.keys().isdisjoint({*KEYS, "AWS_PROFILE"})
    assert "*" * len(SECRET) in f"{seen}{files}"
    assert done.json["usage"]["api_equivalent_usd"] == pytest.approx(usd)


def test_azure_is_a_login_of_codex(lab):
    env = {"AZURE_OPENAI_ENDPOINT": "https://evals.invalid/", "AZURE_OPENAI_API_KEY": SECRET}
    done, seen, files = launch(lab, "codex exec hi --model gpt-5.6-sol", env)
    provider = tomllib.loads(files)["model_providers"]["cellrun"]
    assert (provider["name"], provider["base_url"]) == ("Azure", "https://evals.invalid/openai/v1")
    assert seen[provider["env_key"]] == "*" * len(SECRET)
    assert "your cloud (Azure, through evals.invalid)" in done.err


@pytest.mark.sweep
def test_a_client_certificate_can_be_read_wherever_it_is_kept(lab):
    lab.write("../home/.claude/client.key", f"-----BEGIN KEY-----\n{SECRET}\n")
    env = KEYS | {"CLAUDE_CODE_CLIENT_KEY": str(lab.home / ".claude/client.key")}
    _, _, files = launch(lab, "claude -p hi --model claude-sonnet-5", env)
    assert files == f"-----BEGIN KEY-----\n{'*' * len(SECRET)}\n"


MODULE = "lib/node_modules/cli/bin/claude"
VOLTA_SHIM = '#!/bin/sh\nexec "$VOLTA_HOME/tools/image/${0##*/}" "$@"\n'
INSTALLS = {
    "nvm": ("nvm/v22/bin", f"nvm/v22/{MODULE}", {"nvm/v22/bin/claude": f"../{MODULE}"}),
    "fnm": (
        "run/shell/bin",
        f"fnm/v22/{MODULE}",
        {"fnm/v22/bin/claude": f"../{MODULE}", "fnm/default": "v22", "run/shell": "../fnm/default"},
    ),
    "Homebrew": (
        "brew/bin",
        "brew/Cellar/cli/1/libexec/claude",
        {
            "brew/bin/claude": "../opt/cli/bin/claude",
            "brew/opt/cli": "../Cellar/cli/1",
            "brew/Cellar/cli/1/bin/claude": "../libexec/claude",
        },
    ),
    "Volta": (".volta/bin", ".volta/tools/image/claude", {".volta/bin/claude": "volta-shim"}),
}


@pytest.mark.parametrize("manager", INSTALLS)
@pytest.mark.sweep
def test_a_cli_starts_through_every_link_of_its_install(lab, manager):
    on_path, program, links = INSTALLS[manager]
    lab.write(lab.home / program, FAKE)
    lab.write(lab.home / ".volta/bin/volta-shim", VOLTA_SHIM)
    for link, target in links.items():
        (lab.home / link).parent.mkdir(parents=True, exist_ok=True)
        (lab.home / link).symlink_to(target)
    _, seen, _ = launch(
        lab, "claude -p hi --model claude-sonnet-5", KEYS, folder=lab.home / on_path
    )
    assert "CLAUDE_CONFIG_DIR" in seen


@pytest.mark.parametrize(
    ("harness", "env", "settings", "said"),
    [
        ("claude", {"CLAUDE_CODE_USE_BEDROCK": "1", "AWS_PROFILE": "p"}, "", "export AWS_BEARER"),
        ("claude", {}, '{"env": {"CLAUDE_CODE_USE_FOUNDRY": "true"}}', "ANTHROPIC_FOUNDRY_API_KEY"),
        ("claude", {"CLAUDE_CODE_USE_MANTLE": "1"}, "", "CLAUDE_CODE_USE_MANTLE"),
        ("claude", {}, '\ufeff{\r\n"apiKeyHelper": "vault read"}\r\n', "apiKeyHelper"),
        ("claude", {}, '{"env": ', "settings.json: cannot be read"),
        ("claude", {"CLAUDE_CODE_CLIENT_CERT": "/no/such.pem"}, "", "/no/such.pem"),
        ("codex", {}, '\ufeffmodel_provider = "ollama"\r\n', "model_provider ollama"),
        (
            "codex",
            {},
            'model_provider="g"\nmodel_providers.g={base_url="u",env_key="G"}',
            "export G",
        ),
        ("codex", {"CELLRUN_CODEX_LOGIN": "apikey"}, "", "did you mean `api-key`"),
        ("codex", {"CELLRUN_CODEX_LOGIN": "cloud"}, "", "no cloud login, only api-key"),
        ("claude", {"ANTHROPIC_BASE_URL": "localhost:4000"}, "", "is not a URL"),
        ("codex", {"AZURE_OPENAI_ENDPOINT": "https://a.invalid"}, "", "will not guess"),
    ],
)
def test_what_is_configured_is_never_passed_over_for_a_stray_key(
    tmp_path, harness, env, settings, said
):
    name = ".claude/settings.json" if harness == "claude" else ".codex/config.toml"
    (tmp_path / name).parent.mkdir()
    (tmp_path / name).write_bytes(settings.encode())
    with pytest.raises(UserError, match=said):
        HARNESSES[harness].choose_login(KEYS | env | {"HOME": str(tmp_path)}, None)


def test_a_users_own_google_login_is_refused_because_it_holds_a_refresh_token(tmp_path):
    (tmp_path / "user.json").write_text('{"type": "authorized_user", "refresh_token": "r"}')
    env = CLOUDS["Vertex"] | {"CLAUDE_CODE_USE_VERTEX": "1", "HOME": str(tmp_path)}
    env["GOOGLE_APPLICATION_CREDENTIALS"] = str(tmp_path / "user.json")
    with pytest.raises(UserError, match="service account"):
        HARNESSES["claude"].choose_login(env, None)


def test_a_key_of_the_settings_file_never_goes_to_a_server_that_the_shell_names(tmp_path):
    (tmp_path / "settings.json").write_text(json.dumps({"env": {"ANTHROPIC_AUTH_TOKEN": SECRET}}))
    env = KEYS | {"CLAUDE_CONFIG_DIR": str(tmp_path), "ANTHROPIC_BASE_URL": "http://127.0.0.1:8080"}
    assert HARNESSES["claude"].choose_login(env, None).credential == KEYS["ANTHROPIC_API_KEY"]


def test_a_gateways_own_key_is_not_replaced_by_one_of_another_name_in_the_shell(tmp_path):
    own = {"ANTHROPIC_BASE_URL": "https://g.invalid", "ANTHROPIC_API_KEY": SECRET}
    (tmp_path / "settings.json").write_text(json.dumps({"env": own}))
    env = {"CLAUDE_CONFIG_DIR": str(tmp_path), "ANTHROPIC_AUTH_TOKEN": "stray-token"}
    assert HARNESSES["claude"].choose_login(env, None).credential == SECRET


@pytest.mark.parametrize("harness", HARNESSES.values(), ids=HARNESSES)
def test_variables_from_a_crlf_file_give_the_same_login(tmp_path, harness):
    env = KEYS | {harness.provider.url_variable: "https://g.invalid"}
    env |= {harness.login_variable: "api-key"}
    clean, crlf = (
        harness.choose_login({k: v + end for k, v in env.items()} | {"HOME": str(tmp_path)}, None)
        for end in ("", "\r")
    )
    assert crlf == clean


def test_a_broken_codex_login_file_is_named_unless_a_key_will_do(tmp_path):
    (tmp_path / "auth.json").write_text('{"OPENAI_API_KEY": "k",}')
    env = {"CODEX_HOME": str(tmp_path)}
    assert HARNESSES["codex"].choose_login(env | KEYS, None).source == "OPENAI_API_KEY"
    with pytest.raises(UserError, match=r"auth\.json: cannot be read"):
        HARNESSES["codex"].choose_login(env, None)


def test_the_settings_files_network_is_passed_on_and_keys_in_a_url_are_secret(tmp_path):
    env = {"HTTPS_PROXY": f"http://me:{SECRET}@proxy.invalid", "ANTHROPIC_BASE_URL": None}
    (tmp_path / "settings.json").write_text(json.dumps({"env": env}))
    table = f'{{base_url="https://g.invalid",query_params.subscription-key="{SECRET}"}}'
    (tmp_path / "config.toml").write_text(f'model_provider="g"\nmodel_providers.g={table}')
    homes = dict.fromkeys(("CLAUDE_CONFIG_DIR", "CODEX_HOME"), str(tmp_path))
    claude, codex = (HARNESSES[it].choose_login(KEYS | homes, None) for it in ("claude", "codex"))
    assert (claude.env["HTTPS_PROXY"], claude.base_url) == (env["HTTPS_PROXY"], None)
    assert SECRET in set(claude.secrets) & set(codex.secrets)
