"""Claude Code as a harness, and its command line."""

import contextlib
import json
import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path

from runner.harness import base
from runner.harness.arguments import Options, Syntax, as_last_word, last
from runner.harness.claude import logins, settings
from runner.harness.claude.session import ClaudeSession
from runner.harness.claude.transcript import ClaudeTranscript
from runner.harness.intent import Intent, Permissions
from runner.harness.session import row_in
from runner.provider.anthropic import Anthropic
from runner.provider.base import Login, LoginKind, TokenCount

_DENIED = ("--disallowedTools", "--disallowed-tools")
_SYNTAX = Syntax(
    takes_one=(
        *("--model", "--effort", "--permission-mode", "--fallback-model", "--agent", "--agents"),
        *("--output-format", "--input-format", "--json-schema", "--max-turns", "--max-budget-usd"),
        *("--system-prompt", "--system-prompt-file", "--append-system-prompt", "--settings"),
        *("--append-system-prompt-file", "--setting-sources", "--session-id", "--plugin-dir"),
        *("--name", "-n", "--debug-file", "--permission-prompt-tool", "--permission-prompts"),
        *("--autocompact", "--environment", "--plugin-url", "--system-prompt-snapshot"),
        *("--remote-control-session-name-prefix", "--advisor", "--teammate-mode"),
    ),
    takes_many=(
        *("--tools", "--allowedTools", "--allowed-tools", *_DENIED),
        *("--add-dir", "--mcp-config", "--betas", "--file"),
    ),
    may_take_one=(
        *("--resume", "-r", "--worktree", "-w", "--debug", "-d", "--from-pr", "--cloud"),
        *("--prompt-suggestions", "--remote-control", "--teleport"),
    ),
)
_UTILITIES = (
    *("auth", "config", "doctor", "install", "mcp", "plugin", "plugins", "setup-token", "update"),
    *("upgrade", "accept-program", "agents", "attach", "auto-mode", "gateway", "import", "logs"),
    *("purge", "respawn", "rm", "stop", "kill"),
)
_MODES = {
    Permissions.FULL: "bypassPermissions",
    Permissions.AUTO: "auto",
    Permissions.EDITS: "acceptEdits",
    Permissions.READ_ONLY: "plan",
}
_PERMISSIONS = {mode: kind for kind, mode in _MODES.items()} | dict.fromkeys(("default", "manual"))
_BYPASS = "--dangerously-skip-permissions"
_IN_AN_INTENT = (
    *("--model", "--effort", "--permission-mode", _BYPASS, "-p", "--print", "--add-dir"),
    "--append-system-prompt",
)
_ONLY_COSMETIC = ("--name", "-n", "--debug-file", "--no-session-persistence", "--verbose")
_OPUS, _SONNET = ("claude-opus-5-6", "claude-opus-5-5"), ("claude-sonnet-5-6", "claude-sonnet-5-5")
_ALIASES = {
    **dict.fromkeys(("opus", "default", "best"), _OPUS),
    **dict.fromkeys(("sonnet", "opusplan"), _SONNET),
    "haiku": ("claude-haiku-5-5",),
    "fable": ("claude-fable-5-2",),
}
"""What each means in the tested version, and then the nearest model that has a list price."""


class Claude(base.Harness):
    name = "claude"
    label = "Claude"
    provider = Anthropic()
    package = "@anthropic-ai/claude-code"
    tested_version = "2.1.358"
    usual_model = "claude-sonnet-5"
    efforts = ("low", "medium", "high", "xhigh", "max")
    trial_args = (
        *("--permission-mode", "bypassPermissions", "--tools", "Bash"),
        *("--system-prompt", "Do just what you are told, and say little."),
    )
    trial_model = "claude-haiku-4-5"
    trial_tokens = TokenCount(input=12_000, output=600)
    pin_flags = ("--model NAME", "--effort medium")
    aliases = rf"(?:{base.Harness.aliases}|sonnet|opus|opusplan|haiku|fable)(?:\[1m\])?"
    # The mean seat of the public compoundingtech/evals run of 2026-07-28.
    prior = TokenCount(3_364 / 40, 4_799_252 / 40, 83_989_670 / 40, 509_690 / 40)
    contract = base.Contract(
        loaders=("CLAUDE.md", ".claude/CLAUDE.md", "CLAUDE.local.md"),
        hook_file=".claude/settings.local.json",
        events=("SessionStart", "PreCompact", "StopFailure"),
        in_st2s_set=True,
        persona="PERSONA.md",
        reads_above_repository=True,
        rules_folder=".claude/rules",
        waking_hooks=("SessionStart",),
        shared_hook_file=".claude/settings.json",
        project_variable="CLAUDE_PROJECT_DIR",
        plain_settings=(
            *base.Contract.plain_settings,
            *("enableAllProjectMcpServers", "skipDangerousModePermissionPrompt", "statusLine"),
        ),
        extras={
            "skills": (".claude/skills", ".claude/commands"),
            "sub-agents": (".claude/agents",),
        },
        mcp_files=(".mcp.json",),
    )
    how_to_log_in = logins.HOW_TO_LOG_IN
    session = ClaudeSession
    transcript = ClaudeTranscript
    home_files = ((".claude.json", "{}\n"),)
    shown_to_judges = (".claude/skills", ".claude/plugins")
    config_name = ".claude"
    subscription_variable = logins.SUBSCRIPTION_VARIABLE
    variables = ("CLAUDE*", "AI_AGENT")

    def read_launch(self, args: Sequence[str]) -> base.Launch:
        options, words = _SYNTAX.split(args)
        asks_about_itself = not options.keys().isdisjoint(("--version", "-v", "--help", "-h"))
        given = last(options, "--settings") or ""
        return base.Launch(
            cli=self,
            args=tuple(args),
            model=last(options, "--model"),
            effort=last(options, "--effort"),
            prompt=words[0] if words else None,
            one_shot="-p" in options or "--print" in options,
            utility=asks_about_itself or (bool(words) and words[0] in _UTILITIES),
            json_output=last(options, "--output-format") in ("json", "stream-json"),
            tier="fast" if row_in(given.encode(errors="replace")).get("fastMode") else None,
        )

    def pinned(self, args: Sequence[str], model: str | None, effort: str | None) -> list[str]:
        def pin(args: Sequence[str], flag: str, value: str | None) -> list[str]:
            at = int(tuple(args[:1]) in (("-p",), ("--print",)))
            if not value:
                return list(args)
            return _SYNTAX.replacing(args, lambda it: it.name == flag, (flag, value), at)

        return pin(pin(args, "--effort", effort), "--model", model)

    def read_intent(self, launch: base.Launch) -> Intent:
        options, _ = _SYNTAX.split(launch.args)
        mode = _permission_mode(options)
        if last(options, "--output-format") == "text":
            del options["--output-format"]
        lost = [name for name in options if name not in (*_IN_AN_INTENT, *_ONLY_COSMETIC)]
        lost += [] if mode in _PERMISSIONS else [f"--permission-mode {mode}"]
        return Intent(
            model=launch.model,
            effort=launch.effort,
            permissions=_PERMISSIONS.get(mode),
            prompt=launch.prompt,
            one_shot=launch.one_shot,
            more_folders=tuple(options.get("--add-dir", ())),
            instructions=last(options, "--append-system-prompt") or "",
            lost=tuple(lost),
        )

    def args_for(self, intent: Intent) -> list[str]:
        args = ["-p"] * intent.one_shot
        args += ["--permission-mode", _MODES[intent.permissions]] if intent.permissions else []
        # With `=`, the option cannot take the prompt for one more folder.
        args += [f"--add-dir={folder}" for folder in intent.more_folders]
        return self.pinned(args, intent.model, intent.effort) + as_last_word(intent.prompt)

    def logins(self, environ: Mapping[str, str]) -> list[Login]:
        return logins.find_logins(environ, self.operator_paths(environ)[0])

    def login_check(self, login: Login) -> tuple[str, ...] | None:
        return None if login.kind is LoginKind.CLOUD else ("auth", "status", "--json")

    def operator_paths(self, environ: Mapping[str, str]) -> list[Path]:
        home = Path(environ.get("HOME", "/"))
        named = [Path(environ["CLAUDE_CONFIG_DIR"])] if environ.get("CLAUDE_CONFIG_DIR") else []
        return [*named, home / ".claude", home / ".claude.json"]

    def setup(self, launch: base.Launch, site: base.Site) -> base.Setup:
        return settings.setup(launch, site)

    def grader_command(self, model: str, effort: str | None) -> str:
        words = ["claude", "-p", "--model", model, *(("--effort", effort) if effort else ())]
        return f"{shlex.join([*words, '--tools', '', '--strict-mcp-config'])} >{base.ANSWER}"

    def json_answer(self, answer: str) -> str:
        result = {"type": "result", "subtype": "success", "is_error": False, "result": answer}
        with contextlib.suppress(ValueError):
            result["structured_output"] = json.loads(answer)
        return json.dumps(result | {"num_turns": 1, "total_cost_usd": 0})

    def describe_tools(self, launch: base.Launch) -> str:
        options, _ = _SYNTAX.split(launch.args)
        offered = " ".join(options["--tools"]) or "none" if "--tools" in options else "all"
        denied = " ".join(tool for name in _DENIED for tool in options.get(name, ()))
        return f"{offered}{f' but {denied}' if denied else ''}, {_permission_mode(options)}"

    def served_name(self, model: str) -> str:
        return model.partition("[")[0]

    def priced_names(self, model: str) -> list[str]:
        return [*super().priced_names(model), *_ALIASES.get(self.served_name(model), ())]


def _permission_mode(options: Options) -> str:
    given = last(options, "--permission-mode") or "default"
    return _MODES[Permissions.FULL] if _BYPASS in options else given
