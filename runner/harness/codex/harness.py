"""Codex as a harness, and its command line."""

import json
import re
import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path

from runner.harness import base
from runner.harness.arguments import Argument, Options, Syntax, as_last_word, last
from runner.harness.codex import chatgpt, logins, settings
from runner.harness.codex.session import CodexSession
from runner.harness.codex.transcript import CodexTranscript
from runner.harness.intent import Intent, Permissions
from runner.provider.base import Login, TokenCount, special_tier
from runner.provider.openai import OpenAI

_SYNTAX = Syntax(
    takes_one=(
        *("--model", "-m", "--config", "-c", "--profile", "-p", "--cd", "-C", "--add-dir"),
        *("--sandbox", "-s", "--ask-for-approval", "-a", "--enable", "--disable", "--env"),
        *("--output-last-message", "-o", "--output-schema", "--color", "--local-provider"),
        *("--remote", "--remote-auth-token-env", "--thread-source", "--cyber-access-program"),
        *("--base", "--commit", "--title"),
    ),
    takes_many=("--image", "-i"),
)
_ONE_SHOTS = ("exec", "e", "review")
_PRIORITY_BY_DEFAULT = ("gpt-6-sol", "gpt-6-luna")
_FAST = "features.fast_mode"
_UTILITIES = (
    *("login", "logout", "mcp", "debug", "features", "completion", "sandbox", "apply", "queue"),
    *("help", "agents", "plugin", "remote-control", "update", "doctor", "archive", "unarchive"),
    *("delete", "migrate-rollouts", "migrate-nfs-db", "exec-server"),
)
_UNCONFINED = ("--dangerously-bypass-approvals-and-sandbox", "--yolo")
_TRUST_HOOKS = "--dangerously-bypass-hook-trust"
_EFFORT = "model_reasoning_effort"
_REVIEWED = ("-c", 'approval_policy="on-request"', "-c", 'approvals_reviewer="auto_review"')
_MODES = {
    Permissions.FULL: (_UNCONFINED[0],),
    # Not `--approve-for-me`: its sandbox would put the bus and `.git` out of a seat's reach.
    Permissions.AUTO: ("--sandbox", "danger-full-access", *_REVIEWED),
    Permissions.EDITS: ("--sandbox", "workspace-write"),
    Permissions.READ_ONLY: ("--sandbox", "read-only"),
}
_SANDBOXES = {
    "danger-full-access": Permissions.FULL,
    "workspace-write": Permissions.EDITS,
    "read-only": Permissions.READ_ONLY,
}
_IN_AN_INTENT = (
    *("--model", "-m", "--config", "-c", "--sandbox", "-s", "--ask-for-approval", "-a"),
    *(*_UNCONFINED, _TRUST_HOOKS, "--approve-for-me", "--add-dir"),
)
_SETTINGS_IN_AN_INTENT = (
    *("model", _EFFORT, "sandbox_mode", "approval_policy", "approvals_reviewer"),
    "developer_instructions",
)
_ONLY_COSMETIC = ("--skip-git-repo-check", "--no-alt-screen", "--ephemeral", "--color")
_RESET_BANNER = re.compile(r"(?m)^\W*(You have \d+ usage limit resets? available)\.")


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
    usual_model = "gpt-5.6-sol"
    efforts = ("none", "minimal", "low", "medium", "high", "xhigh", "max", "ultra")
    trial_args = (_UNCONFINED[0], "-c", 'model_reasoning_effort="low"')
    trial_model = "gpt-5.6-luna"
    trial_tokens = TokenCount(input=50_000, output=1000)
    install_marker = "codex-package.json"
    start_up_hosts = ("raw.githubusercontent.com",)  # For its tips.
    standard_tier = "-c service_tier=default"
    pin_flags = ("--model NAME", shlex.join(["-c", f'{_EFFORT}="medium"']))
    contract = base.Contract(
        loaders=("AGENTS.md", "AGENTS.override.md"),
        hook_file=".codex/hooks.json",
        events=("SessionStart", "PreCompact", "Stop"),
        in_st2s_set=True,
        trust_flag=_TRUST_HOOKS,
        reads_one_loader=True,
        extras={
            "skills": (".agents/skills", ".codex/skills"),
            "sub-agents": (".codex/agents",),
            base.SETTINGS: (".codex/config.toml", ".codex/rules"),
        },
        mcp_files=(".codex/config.toml",),
        mcp_key="mcp_servers",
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
        options, words = _SYNTAX.split(args)
        given = _settings_in(options)
        first = words[0] if words else None
        words = words[first in _ONE_SHOTS :]
        if words and words[0] in ("resume", "fork", "review"):
            names_a_session = words[0] != "review" and "--last" not in options
            words = words[1 + names_a_session :]
        model = last(options, "--model", "-m") or given.get("model")
        is_off = "fast_mode" in options.get("--disable", ()) or given.get(_FAST) == "false"
        by_default = model in _PRIORITY_BY_DEFAULT and not ("service_tier" in given or is_off)
        sandbox = last(options, "--sandbox", "-s") or given.get("sandbox_mode")
        asks_about_itself = not options.keys().isdisjoint(("--version", "-V", "--help", "-h"))
        return base.Launch(
            cli=self,
            args=tuple(args),
            model=model,
            effort=given.get(_EFFORT),
            prompt=words[-1] if words and words[-1] != "-" else None,
            one_shot=first in _ONE_SHOTS,
            utility=asks_about_itself or first in _UTILITIES,
            own_sandbox=options.keys().isdisjoint(_UNCONFINED) and sandbox != "danger-full-access",
            folder=last(options, "--cd", "-C"),
            json_output="--json" in options,
            answer_file=last(options, "--output-last-message", "-o"),
            tier="priority" if by_default else special_tier(given.get("service_tier")),
            tier_is_default=by_default,
        )

    def pinned(self, args: Sequence[str], model: str | None, effort: str | None) -> list[str]:
        def sets(key: str, argument: Argument) -> bool:
            return key in _settings_in({argument.name: argument.values})

        def is_model(argument: Argument) -> bool:
            return argument.name in ("--model", "-m") or sets("model", argument)

        at = int(bool(args) and args[0] in _ONE_SHOTS[:2])
        if effort:
            new = ("-c", f'{_EFFORT}="{effort}"')
            args = _SYNTAX.replacing(args, lambda it: sets(_EFFORT, it), new, at)
        return _SYNTAX.replacing(args, is_model, ("--model", model), at) if model else list(args)

    def read_intent(self, launch: base.Launch) -> Intent:
        options, words = _SYNTAX.split(launch.args)
        given = _settings_in(options)
        lost = [name for name in options if name not in (*_IN_AN_INTENT, *_ONLY_COSMETIC)]
        lost += [f"-c {key}" for key in given if key not in _SETTINGS_IN_AN_INTENT]
        lost += [word for word in words[:2] if word in ("resume", "fork", "review")]
        sandbox = last(options, "--sandbox", "-s") or given.get("sandbox_mode", "")
        is_reviewed = "--approve-for-me" in options or "approvals_reviewer" in given
        confined = Permissions.AUTO if is_reviewed else _SANDBOXES.get(sandbox)
        return Intent(
            model=launch.model,
            effort=launch.effort,
            permissions=confined if options.keys().isdisjoint(_UNCONFINED) else Permissions.FULL,
            prompt=launch.prompt,
            one_shot=launch.one_shot,
            more_folders=tuple(options.get("--add-dir", ())),
            instructions=given.get("developer_instructions", ""),
            lost=tuple(lost),
        )

    def args_for(self, intent: Intent) -> list[str]:
        args = ["exec", "--skip-git-repo-check"] if intent.one_shot else []
        args += [*(_MODES[intent.permissions] if intent.permissions else ()), _TRUST_HOOKS]
        args += [word for folder in intent.more_folders for word in ("--add-dir", folder)]
        return self.pinned(args, intent.model, intent.effort) + as_last_word(intent.prompt)

    def logins(self, environ: Mapping[str, str]) -> list[Login]:
        return logins.find_logins(environ, self.operator_paths(environ)[0])

    def renew(self, login: Login, cli: Path, environ: Mapping[str, str], seconds: float) -> None:
        if login.file:
            chatgpt.renew(login.file, cli, {**environ, **login.env}, seconds)

    def login_check(self, login: Login) -> tuple[str, ...] | None:
        return ("login", "status") if login.file else None

    def operator_paths(self, environ: Mapping[str, str]) -> list[Path]:
        named = [Path(environ["CODEX_HOME"])] if environ.get("CODEX_HOME") else []
        homes = [*named, Path(environ.get("HOME", "/")) / ".codex"]
        return [
            *homes,
            *(home / "auth.json" for home in homes if (home / "auth.json").is_symlink()),
        ]

    def secrets(self, login: Login) -> list[str]:
        """Read afresh each time: the operator's own Codex may refresh the tokens meanwhile."""
        return [*super().secrets(login), *(chatgpt.secrets_of(login.file) if login.file else ())]

    def setup(self, launch: base.Launch, site: base.Site) -> base.Setup:
        return settings.setup(launch, site)

    def reset_banner(self, screen: str) -> str | None:
        return found[1] if (found := _RESET_BANNER.search(screen)) else None

    def grader_command(self, model: str, effort: str | None) -> str:
        given = [*_GRADER_SETTINGS, *([f'{_EFFORT}="{effort}"'] if effort else [])]
        words = ["exec", "--model", model, "--skip-git-repo-check", "--sandbox", "read-only"]
        words += [word for setting in given for word in ("-c", setting)]
        return f"{_MODELS_WITHOUT_TOOLS}; codex {shlex.join([*words, '-o', base.ANSWER, '-'])}"

    def json_answer(self, answer: str) -> str:
        item = {"type": "item.completed", "item": {"type": "agent_message", "text": answer}}
        return f"{json.dumps(item)}\n{json.dumps({'type': 'turn.completed', 'usage': {}})}"

    def describe_tools(self, launch: base.Launch) -> str:
        return "all, sandboxed" if launch.own_sandbox else "all, unconfined"


def _settings_in(options: Options) -> dict[str, str]:
    pairs = (it.partition("=") for it in options.get("-c", []) + options.get("--config", []))
    return {key.strip(): value.strip().strip("\"'") for key, _, value in pairs}
