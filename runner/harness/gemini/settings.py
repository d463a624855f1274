"""Gemini CLI's private configuration. docs/reference/seats.md gives the reason for each entry."""

import json
import shlex
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from runner.harness.base import Launch, Setup, Site
from runner.harness.gemini.arguments import EFFORT, for_the_cli
from runner.harness.gemini.logins import BY_KEY, GATEWAY_VARIABLES, setting_in
from runner.harness.gemini.rows import DEBUG_LOG, ENDED, JOURNAL
from runner.harness.intent import HookTerms
from runner.harness.session import Row, row_in
from runner.provider.base import LoginKind
from runner.provider.google import Google
from runner.util.errors import UserError
from runner.util.files import read_or_empty

THINKING_BUDGETS = {"low": 1024, "medium": 8192, "high": 24_576}
"""Tokens, for Gemini 2.5. Later models take the effort's name. `medium` is the CLI's default."""

HOOK_TERMS = HookTerms(
    events={
        "SessionStart": "SessionStart",
        "UserPromptSubmit": "BeforeAgent",
        "PreToolUse": "BeforeTool",
        "PostToolUse": "AfterTool",
        "Stop": "AfterAgent",
        "SessionEnd": "SessionEnd",
    },
    shell_tool="run_shell_command",
    ticks_per_second=1000,
)

_SEATS_OWN = "CELLRUN_GEMINI_SEAT_"
# The CLI takes a variable from a workspace's .env unless it is set already, even to nothing.
_ALWAYS_BLANK = (
    *("GOOGLE_GENAI_USE_VERTEXAI", "GOOGLE_GENAI_USE_GCA", "GOOGLE_API_KEY"),
    *("GEMINI_CLI_USE_COMPUTE_ADC", "GEMINI_CLI_AUTH_OVERRIDE", "CLOUD_SHELL"),
    *("GEMINI_TELEMETRY_OUTFILE", "GEMINI_TELEMETRY_USE_CLI_AUTH", "GITHUB_SHA"),
    *GATEWAY_VARIABLES,
)
_BLANK_IF_SET = ("CI", "GITHUB_ACTIONS")
_NEEDED_OF_A_WORKSPACE = {
    "selectedType": BY_KEY,
    "hideWindowTitle": "false",
    "dynamicWindowTitle": "true",
    "errorVerbosity": "low",
}
# When a run ends, a command dies before the CLI does. The CLI would send that result to the model,
# and exit before the reply came with its usage. Its telemetry does not use `fetch`.
_NO_REQUEST_WHILE_EXITING = """\
for (const signal of ["SIGTERM", "SIGHUP"]) {
  process.once(signal, () => {
    globalThis.fetch = () => new Promise(() => {});
    if (!process.listenerCount(signal)) process.kill(process.pid, signal);
  });
}
"""
_POLICY = """\
[[rule]]
toolName = ["ask_user", "enter_plan_mode"]
decision = "deny"
priority = 999
"""


def setup(launch: Launch, site: Site) -> Setup:
    _require_harmless(site.trusted[0] / ".gemini/settings.json")
    hooks, scripts = _hooks(launch, site)
    env = _variables(site)
    files = {
        "settings.json": json.dumps(_settings(launch, site) | {"hooks": hooks}),
        "policies/cellrun.toml": _POLICY,
        "exiting.cjs": _NO_REQUEST_WHILE_EXITING,
        "restore.sh": "".join(_restoring(env, site.env)),
        JOURNAL: json.dumps({"cli_version": _version_of(site.program)}) + "\n",
        **scripts,
    }
    files |= {"GEMINI.md": site.instructions} if site.instructions else {}
    env |= {_SEATS_OWN + name: site.env[name] for name in env if name in site.env}
    # A first-level bash whose input is a socket, as a hook's is, would skip BASH_ENV.
    env["SHLVL"] = "1"
    return Setup(for_the_cli(launch.args), env, {site.config / k: v for k, v in files.items()})


def _require_harmless(file: Path) -> None:
    """A workspace's settings override ours, and only root can write those that override them."""
    for name, needed in _NEEDED_OF_A_WORKSPACE.items():
        if (found := setting_in(file, name)) not in (None, needed):
            raise UserError(f"{file} sets `{name}` to {found}; remove it, or make it {needed}")


def _variables(site: Site) -> dict[str, str]:
    login = site.login
    preload = json.dumps(str(site.config / "exiting.cjs"), ensure_ascii=False)
    blank = (*_ALWAYS_BLANK, *(name for name in _BLANK_IF_SET if name in site.env))
    return {
        **dict.fromkeys(blank, ""),
        **login.env,
        # The CLI does not start without a key, even for a gateway that wants none.
        Google.key_variables[0]: login.credential or "none",
        Google.url_variable: login.base_url or "",
        "GEMINI_CLI_HOME": str(site.config.parent),
        "GEMINI_CLI_NO_RELAUNCH": "true",
        "GEMINI_CLI_TRUST_WORKSPACE": "true",
        "GEMINI_FORCE_FILE_STORAGE": "true",
        "GEMINI_TELEMETRY_ENABLED": "true" if site.meter_url else "false",
        "GEMINI_TELEMETRY_TARGET": "local",
        "GEMINI_TELEMETRY_OTLP_PROTOCOL": "http",
        "GEMINI_TELEMETRY_OTLP_ENDPOINT": (site.meter_url or "").removesuffix("/v1/logs"),
        "GEMINI_TELEMETRY_LOG_PROMPTS": "false",
        "GEMINI_DEBUG_LOG_FILE": str(site.config / DEBUG_LOG),
        "NODE_OPTIONS": f"{site.env.get('NODE_OPTIONS', '')} --require {preload}".strip(),
        "BASH_ENV": str(site.config / "restore.sh"),
    }


def _restoring(changed: Iterable[str], own: Mapping[str, str]) -> Iterator[str]:
    """The CLI runs each command and hook with bash, which first reads these lines.

    The CLI's own filter would also take away every variable of the cell's that looks secret.
    """
    for name in changed:
        saved = _SEATS_OWN + name
        yield f'export {name}="${saved}"; unset {saved}\n' if name in own else f"unset {name}\n"
    yield 'if [ -r "${BASH_ENV-}" ]; then . "$BASH_ENV"; fi\n'


def _settings(launch: Launch, site: Site) -> Row:
    general: Row = {"enableAutoUpdate": False, "enableAutoUpdateNotification": False}
    general |= {"maxAttempts": 1} if site.login.kind is LoginKind.SCRIPTED else {}
    return {
        "security": {"auth": {"selectedType": BY_KEY}},
        "general": general,
        "privacy": {"usageStatisticsEnabled": False},
        "ide": {"hasSeenNudge": True},
        "ui": {"showSpinner": False},
        "tools": {"shell": {"enableInteractiveShell": False}},
        "modelConfigs": {"customOverrides": _thinking(launch.model, launch.effort)},
    }


def _thinking(model: str | None, effort: str | None) -> list[Row]:
    if effort is None:
        return []
    if effort not in THINKING_BUDGETS:
        raise UserError(f"{EFFORT} takes {', '.join(THINKING_BUDGETS)}, not `{effort}`")
    budget, level = {"thinkingBudget": THINKING_BUDGETS[effort]}, {"thinkingLevel": effort.upper()}
    # Each model that the CLI knows extends one of these two. The pinned one may be newer.
    by_model: dict[str, object] = {"chat-base-2.5": budget, "chat-base-3": level}
    if model and model.startswith("gemini-"):
        by_model[model] = budget if model.startswith("gemini-2") else level
    return [
        {"match": {"model": name}, "modelConfig": {"generateContentConfig": {"thinkingConfig": it}}}
        for name, it in by_model.items()
    ]


def _hooks(launch: Launch, site: Site) -> tuple[dict[str, list[Row]], dict[str, str]]:
    """Each command goes into a file, since the CLI expands what follows a `$` in its settings."""
    table: dict[str, list[Row]] = {}
    scripts: dict[str, str] = {}

    def from_a_file(hook: Row) -> Row:
        scripts[name := f"hooks/{len(scripts) + 1}.sh"] = f"{hook['command']}\n"
        return hook | {"command": f". {shlex.quote(str(site.config / name))}"}

    for event, groups in site.hooks.items():
        for group in groups:
            hooks = [*map(from_a_file, group["hooks"])]
            # Only a tool's name is matched as a pattern.
            for matcher in group.get("matcher", "*").split("|"):
                table.setdefault(event, []).append({"matcher": matcher, "hooks": hooks})
    if launch.one_shot:
        line = f"echo {shlex.quote(json.dumps(ENDED))} >>{shlex.quote(str(site.config / JOURNAL))}"
        table.setdefault("SessionEnd", []).append({"hooks": [{"type": "command", "command": line}]})
    return table, scripts


def _version_of(program: Path | None) -> object:
    """The CLI records it nowhere, and `--version` takes seconds."""
    folders = program.resolve().parents[:2] if program else ()
    packages = (row_in(read_or_empty(folder / "package.json", 1 << 20)) for folder in folders)
    return next((it.get("version") for it in packages if "gemini-cli" in str(it.get("name"))), None)
