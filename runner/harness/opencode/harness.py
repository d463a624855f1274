"""OpenCode as a harness, and its command line."""

import json
import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path

from runner.harness import base
from runner.harness.arguments import as_last_word, last
from runner.harness.intent import Brief, HookTerms, Intent, Permissions
from runner.harness.opencode import hooks, logins, operator, settings
from runner.harness.opencode.arguments import (
    APPROVES_ALL,
    EFFORT,
    MORE_FOLDERS,
    NO_EFFORT,
    READ_ONLY,
    SYNTAX,
)
from runner.harness.opencode.providers import in_full, provider_named
from runner.harness.opencode.session import OpenCodeSession
from runner.harness.opencode.transcript import OpenCodeTranscript
from runner.harness.opencode.usage import served_as
from runner.harness.session import Row
from runner.provider.base import Login, LoginKind, TokenCount
from runner.util.python import own_command

_MODEL = ("--model", "-m")
_UTILITIES = (
    *("completion", "mcp", "debug", "providers", "auth", "agent", "upgrade", "uninstall", "models"),
    *("stats", "export", "import", "session", "plugin", "plug", "db", "console"),
)
_SERVERS = ("serve", "web", "acp", "attach", "github", "pr")
_MODES = {
    Permissions.FULL: ("--dangerously-skip-permissions",),
    Permissions.AUTO: ("--auto",),  # It has no reviewer, so this approves everything too.
    Permissions.EDITS: ("--agent", "build"),
    Permissions.READ_ONLY: ("--agent", READ_ONLY),
}
_AGENTS = {"build": Permissions.EDITS, READ_ONLY: Permissions.READ_ONLY}
_IN_AN_INTENT = (*_MODEL, *EFFORT, *APPROVES_ALL, MORE_FOLDERS, "--prompt", "--agent")
_ONLY_COSMETIC = ("--title", "--print-logs", "--log-level", "--thinking")
_NOT_YET_KNOWN = "unknown"
"""The provider of a model that a variable names."""


class OpenCode(base.Harness):
    name = "opencode"
    label = "OpenCode"
    package = "opencode-ai"
    tested_version = "1.19.5"
    usual_model = "openai/gpt-5.6-sol"
    efforts = (NO_EFFORT, "none", "minimal", "low", "medium", "high", "xhigh", "max")
    trial_args = ("--auto", EFFORT[0], "low")
    trial_model = "openai/gpt-5.6-luna"
    trial_tokens = TokenCount(input=50_000, output=1000)
    pin_flags = ("--model PROVIDER/NAME", f"{EFFORT[0]} medium")
    added_options = (EFFORT[0], MORE_FOLDERS)
    contract = base.Contract(
        loaders=("AGENTS.md",),
        hook_file=None,
        events=("SessionStart", "PreCompact"),
        hook_terms=HookTerms(events={}),
        extras={
            "skills": (
                *(".claude/skills", ".agents/skills", ".opencode/skills", ".opencode/skill"),
                *(".opencode/commands", ".opencode/command"),
            ),
            "sub-agents": (".opencode/agents", ".opencode/agent"),
            base.SETTINGS: settings.PROJECT_FILES,
            "plugins": (".opencode/plugins", ".opencode/plugin"),
            "tools": (".opencode/tools", ".opencode/tool"),
        },
        mcp_files=settings.PROJECT_FILES,
        mcp_key='"mcp"',
    )
    session = OpenCodeSession
    transcript = OpenCodeTranscript
    config_name = ".opencode"
    variables = ("OPENCODE_*",)
    time_to_boot = 180.0

    def __init__(self, provider: str = usual_model.partition("/")[0]) -> None:
        self.provider = provider_named(provider)
        self.how_to_log_in = logins.how_to_log_in(self.provider)

    def for_model(self, model: str | None) -> base.Harness:
        if not model:
            return self
        name = in_full(model, self.provider).partition("/")[0]
        return OpenCode(_NOT_YET_KNOWN if "$" in name else name)

    def for_each_provider(self, environ: Mapping[str, str]) -> list[base.Harness]:
        copies = map(OpenCode, logins.providers_in(environ))
        return [each for each in copies if each.logins(environ)] or [self]

    def chooses_a_provider(self, model: str) -> bool:
        return "/" in model

    def read_launch(self, args: Sequence[str]) -> base.Launch:
        options, words = SYNTAX.split(args)
        first, model = words[0] if words else None, last(options, *_MODEL)
        asks_about_itself = not options.keys().isdisjoint(("--version", "-v", "--help", "-h"))
        is_a_verb = first in ("run", *_UTILITIES, *_SERVERS)
        return base.Launch(
            cli=self.for_model(model),
            args=tuple(args),
            model=model,
            effort=last(options, *EFFORT),
            prompt=(" ".join(words[1:]) if first == "run" else last(options, "--prompt")) or None,
            one_shot=first == "run",
            utility=asks_about_itself or first in _UTILITIES,
            folder=last(options, "--dir") if is_a_verb else first,
            json_output=last(options, "--format") == "json",
            tier=served_as(in_full(model, self.provider))[1] if model else None,
        )

    def pinned(self, args: Sequence[str], model: str | None, effort: str | None) -> list[str]:
        at = int(bool(args) and args[0] == "run")
        if effort:
            args = SYNTAX.replacing(args, lambda it: it.name in EFFORT, (EFFORT[0], effort), at)
        if model:
            new = (_MODEL[0], in_full(model, self.provider))
            args = SYNTAX.replacing(args, lambda it: it.name in _MODEL, new, at)
        return list(args)

    def read_intent(self, launch: base.Launch) -> Intent:
        options, words = SYNTAX.split(launch.args)
        agent = last(options, "--agent")
        lost = [name for name in options if name not in (*_IN_AN_INTENT, *_ONLY_COSMETIC)]
        lost += [f"--agent {agent}"] if agent and agent not in _AGENTS else []
        lost += [] if launch.one_shot else words
        unasked = Permissions.AUTO if "--auto" in options else Permissions.FULL
        may_ask = options.keys().isdisjoint(APPROVES_ALL)
        return Intent(
            model=launch.model,
            effort=None if launch.effort == NO_EFFORT else launch.effort,
            permissions=_AGENTS.get(agent or "") if may_ask else unasked,
            prompt=launch.prompt,
            one_shot=launch.one_shot,
            more_folders=tuple(options.get(MORE_FOLDERS, ())),
            lost=tuple(lost),
        )

    def args_for(self, intent: Intent) -> list[str]:
        args = ["run"] * intent.one_shot
        args += (_MODEL[0], intent.model) if intent.model else ()
        args += _MODES[intent.permissions] if intent.permissions else ()
        args += [word for folder in intent.more_folders for word in (MORE_FOLDERS, folder)]
        args, prompt = self.pinned(args, None, intent.effort), intent.prompt
        if intent.one_shot or prompt is None:
            return args + as_last_word(prompt)
        return args + ([f"--prompt={prompt}"] if prompt.startswith("-") else ["--prompt", prompt])

    def logins(self, environ: Mapping[str, str]) -> list[Login]:
        if self.provider.name == _NOT_YET_KNOWN:
            return [Login(LoginKind.GATEWAY, "the login of whichever provider the launch names")]
        return logins.find_logins(self.provider, environ)

    def login_check(self, login: Login) -> tuple[str, ...] | None:
        return None

    def hosts(self, login: Login) -> list[str]:
        return [host for host in super().hosts(login) if host]

    def operator_paths(self, environ: Mapping[str, str]) -> list[Path]:
        return operator.private_paths(environ)

    def setup(self, launch: base.Launch, site: base.Site) -> base.Setup:
        return settings.setup(launch, site)

    @property
    def hook_scripts(self) -> dict[str, str]:
        """No workspace could name one."""
        return {}

    def hook_table(self, brief: Brief) -> dict[str, list[Row]]:
        """For our plugin to run."""
        return {at: [{"argv": own_command(hooks.__name__, at)}] for at in brief.bus_events}

    def served_name(self, model: str) -> str:
        return served_as(in_full(model, self.provider))[0]

    def grader_command(self, model: str, effort: str | None) -> str:
        command = shlex.join([self.name, *self.pinned(["run"], model, effort)])
        return f"""OPENCODE_PERMISSION='{{"*":"deny"}}' {command} >{base.ANSWER}"""

    def json_answer(self, answer: str) -> str:
        parts = {"text": {"type": "text", "text": answer}}
        parts["step_finish"] = {"type": "step-finish", "reason": "stop"}
        return "\n".join(json.dumps({"type": kind, "part": part}) for kind, part in parts.items())

    def describe_tools(self, launch: base.Launch) -> str:
        permissions = self.read_intent(launch).permissions
        if permissions is Permissions.READ_ONLY:
            return "those that only read"
        may_ask = permissions in (None, Permissions.EDITS)
        return "all, asking before it leaves its workspace" if may_ask else "all, unconfined"
