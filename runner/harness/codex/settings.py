"""Codex's private configuration. docs/reference/seats.md gives the reason for each entry."""

import contextlib
import json
import os
import re
import tomllib
from collections.abc import Iterator, Mapping

from runner.harness.base import EXPORT_EVERY_MS, Launch, Setup, Site
from runner.harness.codex import chatgpt
from runner.harness.codex.logins import OWN_VARIABLES
from runner.harness.session import ODD_ROW, Row
from runner.provider.base import Login, LoginKind
from runner.util.files import read_or_empty
from runner.util.text import decode

_KEY_VARIABLE = f"{OWN_VARIABLES}KEY"
_EXPORT_VARIABLE = "OTEL_BLRP_SCHEDULE_DELAY"
_OPENAI = "https://api.openai.com/v1"
_FEATURES_OFF = (
    *("daemon_auto_start", "daemon_updates", "plugins", "apps", "shell_snapshot"),
    "instant_interrupt",
)
_DROPPED = ("--ephemeral", "--ignore-user-config")


def setup(launch: Launch, site: Site) -> Setup:
    login = site.login
    env = {**login.env, "CODEX_HOME": str(site.config), _EXPORT_VARIABLE: EXPORT_EVERY_MS}
    if login.credential:
        env[_KEY_VARIABLE] = login.credential
    # Codex checks this file before it reads the project's, so it needs each server's whole entry.
    servers = _project_servers(site) if site.first_life else {}
    servers = {name: table for name, table in servers.items() if "command" in table}
    config = _config(site) | {
        "mcp_servers": {k: {"required": True, **v} for k, v in servers.items()}
    }
    files = {site.config / "config.toml": "".join(_lines(config))}
    if site.instructions:
        files[site.config / "AGENTS.md"] = site.instructions
    if site.hooks:
        files[site.config / "hooks.json"] = json.dumps({"hooks": site.hooks})
    if login.file:
        files[site.config / "auth.json"] = chatgpt.copy_for_a_seat(login.file)
    args = [arg for arg in launch.args if arg not in _DROPPED]
    return Setup(_with_required_servers(args) if site.first_life else args, env, files)


def _config(site: Site) -> Row:
    exporter = {"otlp-http": {"endpoint": site.meter_url, "protocol": "json"}}
    return _provider(site.login) | {
        "check_for_update_on_startup": False,
        "cli_auth_credentials_store": "file",
        "allow_login_shell": False,
        "analytics": {"enabled": False},
        "features": dict.fromkeys(_FEATURES_OFF, False),
        "notice": {"hide_rate_limit_model_nudge": True, "model_migrations": _upgrades(site.facts)},
        "shell_environment_policy": {"exclude": [f"{OWN_VARIABLES}*", _EXPORT_VARIABLE]},
        "projects": {str(folder): {"trust_level": "trusted"} for folder in site.trusted},
        "otel": {"exporter": exporter} if site.meter_url else {},
    }


def _provider(login: Login) -> Row:
    if login.kind is LoginKind.SUBSCRIPTION:
        return {"openai_base_url": login.base_url} if login.base_url else {}
    # Under any other name, Codex leaves out web search and remote compaction.
    table: Row = {"name": "OpenAI", "base_url": login.base_url or _OPENAI, **login.settings}
    if login.credential:
        table["env_key"] = _KEY_VARIABLE
    if login.file:
        table["requires_openai_auth"] = True
    if login.kind is LoginKind.SCRIPTED:
        table |= {"request_max_retries": 1, "stream_max_retries": 1}
    return {"model_provider": "cellrun", "model_providers": {"cellrun": table}}


def _project_servers(site: Site) -> dict[str, Row]:
    """Codex reads the folders up to the top of the repository, or without one the first alone."""
    top = next((n for n, it in enumerate(site.trusted) if os.path.lexists(it / ".git")), 0)
    servers: dict[str, Row] = {}
    for folder in reversed(site.trusted[: top + 1]):
        with contextlib.suppress(*ODD_ROW):
            text = decode(read_or_empty(folder / ".codex/config.toml", 1 << 20))
            for name, table in tomllib.loads(text)["mcp_servers"].items():
                servers[name] = servers.get(name, {}) | table
    return servers


def _with_required_servers(args: list[str]) -> list[str]:
    """Require each program that `-c` declares, unless that itself says whether it is required."""
    keys: dict[str, set[str]] = {}
    end = 0
    for at, arg in enumerate(args):
        if found := re.fullmatch(r"(?s)(?:-c|--config=)?(mcp_servers[\w.-]*)\s*=(.*)", arg):
            with contextlib.suppress(*ODD_ROW):
                for name, table in _setting(found[1], found[2])["mcp_servers"].items():
                    keys.setdefault(name, set()).update(table)
                    end = at + 1  # A later table would replace what we add.
    names = [name for name in keys if keys[name].isdisjoint(("required", "url"))]
    required = [word for name in names for word in ("-c", f"mcp_servers.{name}.required=true")]
    return [*args[:end], *required, *args[end:]]


def _setting(key: str, value: str) -> Row:
    """Codex takes a value that is not TOML as a string."""
    try:
        return tomllib.loads(f"{key} = {value}")
    except tomllib.TOMLDecodeError:
        return tomllib.loads(f'{key} = ""')


def _upgrades(facts: str) -> dict[str, str]:
    try:
        models = json.JSONDecoder().raw_decode(facts, facts.index("{"))[0]["models"]
        return {each["slug"]: each["upgrade"]["model"] for each in models if each.get("upgrade")}
    except (ValueError, KeyError, TypeError):
        return {}


def _lines(table: Mapping[str, object], *above: str) -> Iterator[str]:
    """TOML with dotted keys. Its strings, numbers and lists are written as JSON's are."""
    for key, value in table.items():
        path = (*above, json.dumps(key, ensure_ascii=False))
        if isinstance(value, Mapping):
            yield from _lines(value, *path)
        else:
            yield f"{'.'.join(path)} = {json.dumps(value, ensure_ascii=False, default=str)}\n"
