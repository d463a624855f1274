"""Codex: its command line, logins and private configuration."""

import json
import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from runner.harness import base
from runner.harness.codex.session import CodexSession
from runner.harness.codex.transcript import CodexTranscript
from runner.harness.session import Row, row_in
from runner.provider.base import Login, LoginKind, TokenCount
from runner.provider.openai import OpenAI
from runner.util.files import read_or_empty

_TAKES_ONE = (
    *("--model", "-m", "--config", "-c", "--profile", "-p", "--cd", "-C", "--add-dir"),
    *("--sandbox", "-s", "--ask-for-approval", "-a", "--image", "-i", "--enable", "--disable"),
    *("--output-last-message", "-o", "--output-schema", "--color", "--local-provider"),
)
_UTILITIES = (
    *("login", "logout", "mcp", "debug", "features", "completion", "sandbox", "apply", "queue"),
    "help",
)
_UNCONFINED = ("--dangerously-bypass-approvals-and-sandbox", "--yolo")
_KEY_VARIABLE = "CELLRUN_CODEX_KEY"
_OPENAI = "https://api.openai.com/v1"
_RESET_BANNER = re.compile(r"(?m)^\W*(You have \d+ usage limit resets? available)\.")

_CONFIG = f"""\
check_for_update_on_startup = false
cli_auth_credentials_store = "file"
allow_login_shell = false  # A login profile would replace the cell's PATH.
[analytics]
enabled = false
[features]
daemon_auto_start = false
daemon_updates = false
plugins = false
apps = false
shell_snapshot = false  # A snapshot would put the key on disk.
instant_interrupt = false  # A DING waits for the running command.
[notice]
hide_rate_limit_model_nudge = true
[shell_environment_policy]
exclude = ["{_KEY_VARIABLE}"]
"""


# No setting takes away the tools that Codex's list of models gives a model, so a grader gets a copy
# of the list without them.
_MODELS_WITHOUT_TOOLS = (
    "codex debug models --bundled </dev/null | sed -E "
    """'s/"(tool_mode|multi_agent_version|apply_patch_tool_type)": *"[^"]*"/"\\1":null/g'"""
    " >models.json"
)
_GRADER_FEATURES = (
    *("shell_tool", "unified_exec", "multi_agent", "view_image", "goals", "sleep_tool"),
    *("image_generation", "tool_suggest"),
)
_GRADER_SETTINGS = (
    *(f"features.{name}=false" for name in _GRADER_FEATURES),
    *(f"tools.{name}.enabled=false" for name in ("update_plan", "experimental_request_user_input")),
    'web_search="disabled"',
    'model_catalog_json="models.json"',
)


class Codex(base.Harness):
    name = "codex"
    label = "Codex"
    provider = OpenAI()
    package = "@openai/codex"
    tested_version = "0.177.3"
    usual_args = (
        *("--dangerously-bypass-approvals-and-sandbox", "--dangerously-bypass-hook-trust"),
        *("--model", "gpt-5.6-sol", "-c", 'model_reasoning_effort="medium"'),
    )
    lead_args = usual_args
    pin_flags = ("--model NAME", shlex.join(usual_args[-2:]))
    prior = TokenCount((12_690_369 - 11_815_168) / 17, 0, 11_815_168 / 17, 101_864 / 17)
    contract = base.Contract(
        loaders=("AGENTS.md", "AGENTS.override.md"),
        hook_file=".codex/hooks.json",
        events=("SessionStart", "PreCompact", "Stop"),
        trust_flag="--dangerously-bypass-hook-trust",
    )
    how_to_log_in = (
        "for a subscription, run `codex -c cli_auth_credentials_store=file login` (a login in "
        "the keyring cannot be passed on); or export OPENAI_API_KEY"
    )
    session = CodexSession
    transcript = CodexTranscript
    config_name = ".codex"
    variables = ("CODEX_*",)
    unconfined_flag = _UNCONFINED[0]
    sandbox_check = ("sandbox", "--", "/bin/sh", "-c", ":")
    facts_args = ("debug", "models", "--bundled")

    def read_launch(self, args: Sequence[str]) -> base.Launch:
        options, words = base.split_arguments(args, _TAKES_ONE)
        pairs = (it.partition("=") for it in options.get("-c", []) + options.get("--config", []))
        settings = {key.strip(): value.strip().strip("\"'") for key, _, value in pairs}
        verb = words.pop(0) if words and words[0] in ("exec", "e", "review", "resume") else None
        sandbox = base.last(options, "--sandbox", "-s") or settings.get("sandbox_mode")
        asks_about_itself = not options.keys().isdisjoint(("--version", "-V", "--help", "-h"))
        return base.Launch(
            harness=self.name,
            args=tuple(args),
            model=base.last(options, "--model", "-m") or settings.get("model"),
            effort=settings.get("model_reasoning_effort"),
            prompt=words[-1] if words and words[-1] != "-" else None,
            one_shot=verb in ("exec", "e", "review"),
            utility=asks_about_itself or (not verb and bool(words) and words[0] in _UTILITIES),
            own_sandbox=options.keys().isdisjoint(_UNCONFINED) and sandbox != "danger-full-access",
            folder=base.last(options, "--cd", "-C"),
            json_output="--json" in options,
            answer_file=base.last(options, "--output-last-message", "-o"),
        )

    def logins(self, environ: Mapping[str, str]) -> list[Login]:
        url = environ.get(self.provider.url_variable)
        found = self.provider.logins(environ, "CODEX_API_KEY") + self.provider.logins(environ)
        stored = self.operator_paths(environ)[0] / "auth.json"
        if (content := _stored(stored)).get("tokens"):
            source = f"stored in {stored}"
            found.append(Login(LoginKind.SUBSCRIPTION, source, file=stored.resolve(), base_url=url))
        elif key := content.get("OPENAI_API_KEY"):
            found.append(Login(LoginKind.API_KEY, f"stored in {stored}", str(key), base_url=url))
        return found

    def login_check(self, login: Login) -> tuple[str, ...] | None:
        return ("login", "status") if login.file else None

    def operator_paths(self, environ: Mapping[str, str]) -> list[Path]:
        named = [Path(environ["CODEX_HOME"])] if environ.get("CODEX_HOME") else []
        return [*named, Path(environ.get("HOME", "/")) / ".codex"]

    def secrets(self, login: Login) -> list[str]:
        """Read afresh each time, because a seat may have refreshed the tokens."""
        tokens = _stored(login.file).get("tokens") if login.file else None
        stored = tokens.items() if isinstance(tokens, dict) else ()
        return [*super().secrets(login), *(str(v) for k, v in stored if v and k.endswith("_token"))]

    def setup(self, launch: base.Launch, site: base.Site) -> base.Setup:
        login = site.login
        env = {"CODEX_HOME": str(site.config)}
        if login.credential:
            env[_KEY_VARIABLE] = login.credential
        return base.Setup(
            # Usage and errors are read from the rollout, so there must be one.
            args=[arg for arg in launch.args if arg != "--ephemeral"],
            env=env,
            files={site.config / "config.toml": "\n".join(_config(site)) + "\n"},
            links={site.config / "auth.json": login.file} if login.file else {},
        )

    def reset_banner(self, screen: str) -> str | None:
        return found[1] if (found := _RESET_BANNER.search(screen)) else None

    def grader_command(self, model: str, effort: str | None) -> str:
        settings = [*_GRADER_SETTINGS, *([f'model_reasoning_effort="{effort}"'] if effort else [])]
        words = ["exec", "--model", model, "--skip-git-repo-check", "--sandbox", "read-only"]
        words += [word for setting in settings for word in ("-c", setting)]
        return f"{_MODELS_WITHOUT_TOOLS}; codex {shlex.join([*words, '-o', base.ANSWER, '-'])}"

    def json_answer(self, answer: str) -> str:
        item = {"type": "item.completed", "item": {"type": "agent_message", "text": answer}}
        return f"{json.dumps(item)}\n{json.dumps({'type': 'turn.completed', 'usage': {}})}"

    def describe_tools(self, launch: base.Launch) -> str:
        return "all, sandboxed" if launch.own_sandbox else "all, unconfined"


def _config(site: base.Site) -> Iterator[str]:
    login = site.login
    if login.credential:
        yield 'model_provider = "cellrun"'
    elif login.base_url:
        yield f"openai_base_url = {_quoted(login.base_url)}"
    yield _CONFIG
    if login.credential:
        yield '[model_providers.cellrun]\nname = "cellrun"\nwire_api = "responses"'
        yield f'env_key = "{_KEY_VARIABLE}"\nbase_url = {_quoted(login.base_url or _OPENAI)}'
        if login.kind is LoginKind.SCRIPTED:
            yield "request_max_retries = 1\nstream_max_retries = 1"
    for folder in site.trusted:
        yield f'[projects.{_quoted(str(folder))}]\ntrust_level = "trusted"'
    # One stray Enter at the offer of a newer model would switch the seat to it.
    yield "[notice.model_migrations]"
    for old, new in _upgrades(site.facts).items():
        yield f"{_quoted(old)} = {_quoted(new)}"


def _upgrades(facts: str) -> dict[str, str]:
    try:
        models = json.JSONDecoder().raw_decode(facts, facts.index("{"))[0]["models"]
        return {each["slug"]: each["upgrade"]["model"] for each in models if each.get("upgrade")}
    except (ValueError, KeyError, TypeError):
        return {}


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def _stored(path: Path) -> Row:
    return row_in(read_or_empty(path.resolve(), 1 << 20))
