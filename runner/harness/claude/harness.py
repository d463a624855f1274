"""Claude Code: its command line, logins and private configuration."""

import contextlib
import json
import os
import shlex
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from runner.harness import base
from runner.harness.claude.session import PROMPT_JOURNAL, ClaudeSession
from runner.harness.claude.transcript import ClaudeTranscript
from runner.provider.anthropic import Anthropic
from runner.provider.base import Login, LoginKind, TokenCount

_TAKES_ONE = (
    *("--model", "--effort", "--permission-mode", "--fallback-model", "--agent", "--agents"),
    *("--output-format", "--input-format", "--json-schema", "--max-turns", "--max-budget-usd"),
    *("--system-prompt", "--system-prompt-file", "--append-system-prompt", "--settings"),
    *("--append-system-prompt-file", "--setting-sources", "--session-id", "--plugin-dir"),
    *("--resume", "-r", "--name", "-n", "--debug-file", "--permission-prompt-tool"),
)
_DENIED = ("--disallowedTools", "--disallowed-tools")
_TAKES_MANY = (
    *("--tools", "--allowedTools", "--allowed-tools", *_DENIED),
    *("--add-dir", "--mcp-config", "--betas"),
)
_UTILITIES = ("auth", "config", "doctor", "install", "mcp", "plugin", "setup-token", "update")
_TRUST = dict.fromkeys(
    (
        "hasTrustDialogAccepted",
        "hasCompletedProjectOnboarding",
        "hasClaudeMdExternalIncludesApproved",
        "hasClaudeMdExternalIncludesWarningShown",
    ),
    True,
)


class Claude(base.Harness):
    name = "claude"
    label = "Claude"
    provider = Anthropic()
    package = "@anthropic-ai/claude-code"
    tested_version = "2.1.358"
    usual_args = ("--model", "claude-sonnet-5", "--effort", "medium", "--permission-mode", "auto")
    lead_args = (*usual_args[:-1], "bypassPermissions")
    pin_flags = ("--model NAME", "--effort medium")
    aliases = rf"(?:{base.Harness.aliases}|sonnet|opus|opusplan|haiku)(?:\[1m\])?"
    prior = TokenCount(3_364 / 40, 4_799_252 / 40, 83_989_670 / 40, 509_690 / 40)
    contract = base.Contract(
        loaders=("CLAUDE.md", ".claude/CLAUDE.md", "CLAUDE.local.md"),
        hook_file=".claude/settings.local.json",
        events=("SessionStart", "PreCompact", "StopFailure"),
        persona="PERSONA.md",
        reads_above_repository=True,
        rules_folder=".claude/rules",
        waking_hooks=("SessionStart",),
    )
    how_to_log_in = (
        "for a subscription, run `claude setup-token` and export the result as "
        "CLAUDE_CODE_OAUTH_TOKEN; or export ANTHROPIC_API_KEY"
    )
    session = ClaudeSession
    transcript = ClaudeTranscript
    home_files = ((".claude.json", "{}\n"),)
    shown_to_judges = (".claude/skills", ".claude/plugins")
    config_name = ".claude"
    subscription_variable = "CLAUDE_CODE_OAUTH_TOKEN"
    variables = ("CLAUDE*", "AI_AGENT")

    def read_launch(self, args: Sequence[str]) -> base.Launch:
        options, words = base.split_arguments(args, _TAKES_ONE, _TAKES_MANY)
        asks_about_itself = not options.keys().isdisjoint(("--version", "-v", "--help", "-h"))
        return base.Launch(
            harness=self.name,
            args=tuple(args),
            model=base.last(options, "--model"),
            effort=base.last(options, "--effort"),
            prompt=words[0] if words else None,
            one_shot="-p" in options or "--print" in options,
            utility=asks_about_itself or (bool(words) and words[0] in _UTILITIES),
            json_output=base.last(options, "--output-format") in ("json", "stream-json"),
        )

    def logins(self, environ: Mapping[str, str]) -> list[Login]:
        found = self.provider.logins(environ)
        found += self.provider.logins(environ, self.subscription_variable, LoginKind.SUBSCRIPTION)
        stored = self.operator_paths(environ)[0] / ".credentials.json"
        if stored.exists():
            found.append(Login(LoginKind.SUBSCRIPTION, f"stored in {stored}"))
        elif sys.platform == "darwin" and not found:
            found.append(Login(LoginKind.SUBSCRIPTION, "if there is one in the Keychain"))
        return found

    def login_check(self, login: Login) -> tuple[str, ...]:
        return ("auth", "status", "--json")

    def operator_paths(self, environ: Mapping[str, str]) -> list[Path]:
        home = Path(environ.get("HOME", "/"))
        named = [Path(environ["CLAUDE_CONFIG_DIR"])] if environ.get("CLAUDE_CONFIG_DIR") else []
        return [*named, home / ".claude", home / ".claude.json"]

    def setup(self, launch: base.Launch, site: base.Site) -> base.Setup:
        login, key = site.login, site.login.credential or ""
        known = (*self.provider.key_variables, self.subscription_variable)
        variable = login.source if login.source in known else "ANTHROPIC_API_KEY"
        env = {
            variable: key,
            "CLAUDE_CONFIG_DIR": str(site.config),
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "DISABLE_TELEMETRY": "1",
            "DISABLE_AUTOUPDATER": "1",
        }
        if login.base_url:
            env[self.provider.url_variable] = login.base_url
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
        return base.Setup(
            # Usage and errors are read from the transcript, so there must be one.
            args=[arg for arg in launch.args if arg != "--no-session-persistence"],
            env=env,
            files={
                site.config / ".claude.json": json.dumps(state),
                site.config / "settings.json": json.dumps(settings),
            },
        )

    def grader_command(self, model: str, effort: str | None) -> str:
        words = ["claude", "-p", "--model", model, *(("--effort", effort) if effort else ())]
        return f"{shlex.join([*words, '--tools', '', '--strict-mcp-config'])} >{base.ANSWER}"

    def json_answer(self, answer: str) -> str:
        result = {"type": "result", "subtype": "success", "is_error": False, "result": answer}
        with contextlib.suppress(ValueError):
            result["structured_output"] = json.loads(answer)
        return json.dumps(result | {"num_turns": 1, "total_cost_usd": 0})

    def describe_tools(self, launch: base.Launch) -> str:
        options, _ = base.split_arguments(
            launch.args, ("--permission-mode",), ("--tools", *_DENIED)
        )
        offered = " ".join(options["--tools"]) or "none" if "--tools" in options else "all"
        denied = " ".join(tool for name in _DENIED for tool in options.get(name, ()))
        mode = base.last(options, "--permission-mode") or "default"
        mode = "bypassPermissions" if "--dangerously-skip-permissions" in options else mode
        return f"{offered}{f' but {denied}' if denied else ''}, {mode}"

    def served_name(self, model: str) -> str:
        return model.partition("[")[0]
