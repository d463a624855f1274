"""Gemini CLI as a harness, and its command line."""

import json
import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path

from runner.harness import base
from runner.harness.arguments import Options, last
from runner.harness.gemini import logins, settings
from runner.harness.gemini.arguments import AUTO, EFFORT, SYNTAX, with_value
from runner.harness.gemini.session import GeminiSession
from runner.harness.gemini.transcript import GeminiTranscript
from runner.harness.intent import Intent, Permissions
from runner.provider.base import Login, TokenCount
from runner.provider.google import Google

_MODEL, _ONCE, _FIRST = ("--model", "-m"), ("--prompt", "-p"), ("--prompt-interactive", "-i")
_UTILITIES = (
    "mcp",
    "extensions",
    "extension",
    "skills",
    "skill",
    "hooks",
    "hook",
    "gemma",
    "models",
)
_ASKS_ABOUT_ITSELF = (
    *("--version", "-v", "--help", "-h", "--list-extensions", "-l", "--list-models"),
    "--delete-session",
)
_MODES = {
    Permissions.FULL: ("--yolo",),
    Permissions.AUTO: (AUTO,),
    Permissions.EDITS: ("--approval-mode", "auto_edit"),
    Permissions.READ_ONLY: ("--approval-mode", "plan"),
}
_APPROVAL_MODES = {
    "yolo": Permissions.FULL,
    "auto_edit": Permissions.EDITS,
    "plan": Permissions.READ_ONLY,
}
_IN_AN_INTENT = (
    *(*_MODEL, *_ONCE, *_FIRST, EFFORT, AUTO),
    *("--yolo", "-y", "--approval-mode", "--include-directories"),
)
_ONLY_COSMETIC = ("--skip-trust", "--screen-reader", "--debug", "-d")
_NO_TOOLS = ("[[rule]]", 'toolName = "*"', 'decision = "deny"', "priority = 999")


class Gemini(base.Harness):
    name = "gemini"
    label = "Gemini CLI"
    provider = Google()
    package = "@google/gemini-cli"
    tested_version = "0.72.0"
    usual_model = "gemini-3.8-flash"
    efforts = tuple(settings.THINKING_BUDGETS)
    trial_args = ("--yolo", EFFORT, "low")
    trial_model = "gemini-2.5-flash"
    trial_tokens = TokenCount(input=60_000, output=3000)
    pin_flags = ("--model NAME", f"{EFFORT} medium")
    added_options = (EFFORT, AUTO)
    aliases = rf"{base.Harness.aliases}|auto(?:-gemini-.*)?|pro|flash|flash-lite"
    contract = base.Contract(
        loaders=("GEMINI.md",),
        hook_file=".gemini/settings.json",
        events=("SessionStart", "AfterAgent"),
        persona="PERSONA.md",
        project_variable="GEMINI_PROJECT_DIR",
        extras={
            "skills": (".agents/skills", ".gemini/skills", ".gemini/commands"),
            "sub-agents": (".gemini/agents",),
            "policies": (".gemini/policies",),
            "variables": (".gemini/.env",),
        },
        plain_settings=(*base.Contract.plain_settings, "mcpServers"),
        mcp_files=(".gemini/settings.json",),
        mcp_key='"mcpServers"',
        hook_terms=settings.HOOK_TERMS,
    )
    how_to_log_in = (
        "export GEMINI_API_KEY (a key in the keychain, a Google account and Vertex AI cannot be "
        "passed on)"
    )
    session = GeminiSession
    transcript = GeminiTranscript
    config_name = ".gemini"
    variables = ()

    def read_launch(self, args: Sequence[str]) -> base.Launch:
        options, words = SYNTAX.split(args)
        is_a_command = bool(words) and words[0] in _UTILITIES
        return base.Launch(
            cli=self,
            args=tuple(args),
            model=last(options, *_MODEL),
            effort=last(options, EFFORT),
            prompt=last(options, *_ONCE, *_FIRST) or " ".join(words) or None,
            one_shot=_has(options, *_ONCE),
            utility=is_a_command or _has(options, *_ASKS_ABOUT_ITSELF),
            own_sandbox=_has(options, "--sandbox", "-s"),
            json_output=last(options, "--output-format", "-o") in ("json", "stream-json"),
        )

    def without_terminal(self, args: Sequence[str]) -> Sequence[str]:
        options, _ = SYNTAX.split(args)
        is_plain = self.read_launch(args).utility or _has(options, *_ONCE, *_FIRST, "--acp")
        return args if is_plain else ["--prompt", "", *args]

    def pinned(self, args: Sequence[str], model: str | None, effort: str | None) -> list[str]:
        if effort:
            args = SYNTAX.replacing(args, lambda it: it.name == EFFORT, (EFFORT, effort), 0)
        if model:
            args = SYNTAX.replacing(args, lambda it: it.name in _MODEL, ("--model", model), 0)
        return list(args)

    def read_intent(self, launch: base.Launch) -> Intent:
        options, _ = SYNTAX.split(launch.args)
        listed = options.get("--include-directories", ())
        return Intent(
            model=launch.model,
            effort=launch.effort,
            permissions=_permissions(options),
            prompt=launch.prompt,
            one_shot=launch.one_shot,
            more_folders=tuple(folder for each in listed for folder in each.split(",")),
            lost=tuple(name for name in options if name not in (*_IN_AN_INTENT, *_ONLY_COSMETIC)),
        )

    def args_for(self, intent: Intent) -> list[str]:
        args = [*_MODES[intent.permissions]] if intent.permissions else []
        args += [word for it in intent.more_folders for word in ("--include-directories", it)]
        if intent.one_shot or intent.prompt:
            args += with_value(_ONCE[0] if intent.one_shot else _FIRST[0], intent.prompt or "")
        return self.pinned(args, intent.model, intent.effort)

    def logins(self, environ: Mapping[str, str]) -> list[Login]:
        return logins.find_logins(environ, self.operator_paths(environ)[0])

    def login_check(self, login: Login) -> None:
        return None

    def operator_paths(self, environ: Mapping[str, str]) -> list[Path]:
        homes = filter(None, (environ.get("GEMINI_CLI_HOME"), environ.get("HOME") or "/"))
        return [Path(home, self.config_name) for home in homes]

    def setup(self, launch: base.Launch, site: base.Site) -> base.Setup:
        return settings.setup(launch, site)

    def grader_command(self, model: str, effort: str | None) -> str:
        args = self.pinned(["--policy", "no-tools.toml", "--prompt", ""], model, effort)
        policy = f"printf '%s\\n' {shlex.join(_NO_TOOLS)} >no-tools.toml"
        no_files = "echo '*' >.geminiignore"  # Or an `@name` in the prompt would attach that file.
        return f"{policy}; {no_files}; gemini {shlex.join(args)} >{base.ANSWER}"

    def json_answer(self, answer: str) -> str:
        return json.dumps({"response": answer, "stats": {}})

    def describe_tools(self, launch: base.Launch) -> str:
        permissions = _permissions(SYNTAX.split(launch.args)[0])
        if permissions in (Permissions.FULL, Permissions.AUTO):
            return "all, unasked"
        return "reading and editing" if permissions is Permissions.EDITS else "reading"


def _has(options: Options, *names: str) -> bool:
    return not options.keys().isdisjoint(names)


def _permissions(options: Options) -> Permissions | None:
    if _has(options, "--yolo", "-y", AUTO):
        return Permissions.AUTO if AUTO in options else Permissions.FULL
    return _APPROVAL_MODES.get(last(options, "--approval-mode") or "")
