"""Claude Code: its command line, logins and private configuration."""

from __future__ import annotations

import json
import os
import shlex
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from runner.harness.base import (
    Harness,
    Launch,
    Login,
    LoginKind,
    Setup,
    Site,
    last,
    split_arguments,
)
from runner.harness.claude.session import PROMPT_JOURNAL, ClaudeSession

_TAKES_ONE = (
    *("--model", "--effort", "--permission-mode", "--fallback-model", "--agent", "--agents"),
    *("--output-format", "--input-format", "--json-schema", "--max-turns", "--max-budget-usd"),
    *("--system-prompt", "--system-prompt-file", "--append-system-prompt", "--settings"),
    *("--append-system-prompt-file", "--setting-sources", "--session-id", "--plugin-dir"),
    *("--resume", "-r", "--name", "-n", "--debug-file", "--permission-prompt-tool"),
)
_TAKES_MANY = (
    *("--tools", "--allowedTools", "--allowed-tools", "--disallowedTools", "--disallowed-tools"),
    *("--add-dir", "--mcp-config", "--betas"),
)
_UTILITIES = ("auth", "config", "doctor", "install", "mcp", "plugin", "setup-token", "update")
_CREDENTIALS = {
    "ANTHROPIC_AUTH_TOKEN": LoginKind.API_KEY,
    "ANTHROPIC_API_KEY": LoginKind.API_KEY,
    "CLAUDE_CODE_OAUTH_TOKEN": LoginKind.SUBSCRIPTION,
}
_TRUST = dict.fromkeys(
    (
        "hasTrustDialogAccepted",
        "hasCompletedProjectOnboarding",
        "hasClaudeMdExternalIncludesApproved",
        "hasClaudeMdExternalIncludesWarningShown",
    ),
    True,
)


class Claude(Harness):
    name = "claude"
    label = "Claude"
    provider = "anthropic"
    package = "@anthropic-ai/claude-code"
    tested_version = "2.1.358"
    usual_args = ("--model", "claude-sonnet-5", "--effort", "medium", "--permission-mode", "auto")
    config_name = ".claude"
    subscription_variable = "CLAUDE_CODE_OAUTH_TOKEN"
    variables = ("ANTHROPIC_*", "CLAUDE*", "AI_AGENT")

    def read_launch(self, args: Sequence[str]) -> Launch:
        options, words = split_arguments(args, _TAKES_ONE, _TAKES_MANY)
        asks_about_itself = not options.keys().isdisjoint(("--version", "-v", "--help", "-h"))
        return Launch(
            harness=self.name,
            args=tuple(args),
            model=last(options, "--model"),
            effort=last(options, "--effort"),
            prompt=words[0] if words else None,
            one_shot="-p" in options or "--print" in options,
            utility=asks_about_itself or (bool(words) and words[0] in _UTILITIES),
            json_output=last(options, "--output-format") in ("json", "stream-json"),
        )

    def logins(self, environ: Mapping[str, str]) -> list[Login]:
        found = [
            Login(kind, name, environ[name], base_url=environ.get("ANTHROPIC_BASE_URL"))
            for name, kind in _CREDENTIALS.items()
            if environ.get(name)
        ]
        stored = self.operator_paths(environ)[0] / ".credentials.json"
        if stored.exists():
            found.append(Login(LoginKind.SUBSCRIPTION, f"stored in {stored}"))
        elif sys.platform == "darwin" and not found:
            found.append(Login(LoginKind.SUBSCRIPTION, "if there is one in the Keychain"))
        return found

    def how_to_log_in(self) -> str:
        return (
            "for a subscription, run `claude setup-token` and export the result as "
            "CLAUDE_CODE_OAUTH_TOKEN; or export ANTHROPIC_API_KEY"
        )

    def login_check(self, login: Login) -> tuple[str, ...]:
        return ("auth", "status", "--json")

    def operator_paths(self, environ: Mapping[str, str]) -> list[Path]:
        home = Path(environ.get("HOME", "/"))
        named = [Path(environ["CLAUDE_CONFIG_DIR"])] if environ.get("CLAUDE_CONFIG_DIR") else []
        return [*named, home / ".claude", home / ".claude.json"]

    def setup(self, launch: Launch, site: Site) -> Setup:
        login, key = site.login, site.login.credential or ""
        variable = login.source if login.source in _CREDENTIALS else "ANTHROPIC_API_KEY"
        env = {
            variable: key,
            "CLAUDE_CONFIG_DIR": str(site.config),
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "DISABLE_TELEMETRY": "1",
            "DISABLE_AUTOUPDATER": "1",
        }
        if login.base_url:
            env["ANTHROPIC_BASE_URL"] = login.base_url
        if login.kind is LoginKind.SCRIPTED:
            env["CLAUDE_CODE_MAX_RETRIES"] = "2"
        if os.geteuid() == 0:
            env["IS_SANDBOX"] = "1"  # Root is refused bypass mode without it.
        approved = [key[-20:]] if variable == "ANTHROPIC_API_KEY" else []
        state = {
            "hasCompletedOnboarding": True,
            "customApiKeyResponses": {"approved": approved, "rejected": []},
            "projects": dict.fromkeys(map(str, site.trusted), _TRUST),
        }
        journal = shlex.quote(str(site.config / PROMPT_JOURNAL))
        record = {"type": "command", "command": f"""printf '%s\\n' "$(cat)" >> {journal}"""}
        settings = {
            "skipDangerousModePermissionPrompt": True,
            "enableAllProjectMcpServers": True,
            # Nobody is there to answer, and the next DING would be taken as the answer.
            "permissions": {"deny": ["AskUserQuestion"]},
            "hooks": {"UserPromptSubmit": [{"hooks": [record]}]},
        }
        return Setup(
            # Usage and errors are read from the transcript, so there must be one.
            args=[arg for arg in launch.args if arg != "--no-session-persistence"],
            env=env,
            files={
                site.config / ".claude.json": json.dumps(state),
                site.config / "settings.json": json.dumps(settings),
            },
        )

    def session(self, config: Path) -> ClaudeSession:
        return ClaudeSession(config)
