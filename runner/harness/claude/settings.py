"""Claude Code's private configuration. docs/reference/seats.md gives the reason for each entry."""

import json
import os
import shlex

from runner.harness.base import EXPORT_EVERY_MS, Launch, Setup, Site
from runner.harness.claude.logins import SUBSCRIPTION_VARIABLE
from runner.harness.claude.session import DEBUG_LOG, PROMPT_JOURNAL, STATUS_LINE
from runner.harness.session import DENIAL, Row
from runner.provider.anthropic import Anthropic
from runner.provider.base import Login, LoginKind

_NEED_A_PERSON = ("AskUserQuestion", "EnterPlanMode", "ExitPlanMode")
_WAKE_IT_LATER = ("ScheduleWakeup", "CronCreate")
_TRUST = dict.fromkeys(
    (
        "hasTrustDialogAccepted",
        "hasCompletedProjectOnboarding",
        "hasClaudeMdExternalIncludesApproved",
        "hasClaudeMdExternalIncludesWarningShown",
    ),
    True,
)


def setup(launch: Launch, site: Site) -> Setup:
    env = _login_variables(site.login) | {
        "CLAUDE_CONFIG_DIR": str(site.config),
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        "CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL": "1",
        "DISABLE_TELEMETRY": "1",
        "DISABLE_AUTOUPDATER": "1",
    }
    if site.meter_url:
        env |= {
            "CLAUDE_CODE_ENABLE_TELEMETRY": "1",
            "OTEL_LOGS_EXPORTER": "otlp",
            "OTEL_EXPORTER_OTLP_LOGS_PROTOCOL": "http/json",
            "OTEL_EXPORTER_OTLP_LOGS_ENDPOINT": site.meter_url,
            "OTEL_LOGS_EXPORT_INTERVAL": EXPORT_EVERY_MS,
        }
    if site.login.kind is LoginKind.SCRIPTED:
        env["CLAUDE_CODE_MAX_RETRIES"] = "2"
    if os.geteuid() == 0:
        env["IS_SANDBOX"] = "1"
    approved = [key[-20:]] if (key := env.get("ANTHROPIC_API_KEY")) else []
    state = {
        "hasCompletedOnboarding": True,
        "customApiKeyResponses": {"approved": approved, "rejected": []},
        "projects": dict.fromkeys(map(str, site.trusted), _TRUST),
    }
    args = [arg for arg in launch.args if arg != "--no-session-persistence"]
    if not (launch.utility or any(arg.startswith("--debug-file") for arg in args)):
        # A wrapper script may look for `-p` first, and for the prompt last.
        at = int(args[:1] in (["-p"], ["--print"]))
        args[at:at] = ["--debug-file", str(site.config / DEBUG_LOG)]
    files = {".claude.json": json.dumps(state), "settings.json": json.dumps(_settings(site))}
    files |= {"CLAUDE.md": site.instructions} if site.instructions else {}
    return Setup(args, env, {site.config / name: text for name, text in files.items()})


def _login_variables(login: Login) -> dict[str, str]:
    env = dict(login.env)
    if login.kind is not LoginKind.CLOUD:
        known = (*Anthropic.key_variables, SUBSCRIPTION_VARIABLE)
        env[login.source if login.source in known else "ANTHROPIC_API_KEY"] = login.credential or ""
    return env | ({Anthropic.url_variable: login.base_url} if login.base_url else {})


def _settings(site: Site) -> Row:
    journal, status = (shlex.quote(str(site.config / it)) for it in (PROMPT_JOURNAL, STATUS_LINE))
    record = f"""printf '%s\\n' "$(cat)" >> {journal}"""
    decision = {"behavior": "deny", "message": DENIAL}
    denial = {"hookSpecificOutput": {"hookEventName": "PermissionRequest", "decision": decision}}
    commands = {
        "UserPromptSubmit": record,
        "PermissionRequest": f"{record}; echo {shlex.quote(json.dumps(denial))}",
    }
    hooks = dict(site.hooks)
    for event, line in commands.items():
        hooks[event] = [{"hooks": [_command(line)]}, *hooks.get(event, ())]
    settings = {
        "skipDangerousModePermissionPrompt": True,
        "enableAllProjectMcpServers": True,
        "permissions": {"deny": [*_NEED_A_PERSON, *_WAKE_IT_LATER]},
        "hooks": hooks,
    }
    if site.login.source == SUBSCRIPTION_VARIABLE:
        settings["statusLine"] = _command(f"cat > {status}")
    return settings


def _command(line: str) -> Row:
    return {"type": "command", "command": line}
