"""Where Claude Code would find its login, and the settings of a gateway or a cloud."""

import re
import sys
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from runner.harness.operator import LOOKS_SECRET, read_settings
from runner.provider.anthropic import Anthropic
from runner.provider.base import Login, LoginKind
from runner.util.text import decode

SUBSCRIPTION_VARIABLE = "CLAUDE_CODE_OAUTH_TOKEN"
HOW_TO_LOG_IN = (
    "for a subscription, run `claude setup-token` and export the result as "
    f"{SUBSCRIPTION_VARIABLE}; or export ANTHROPIC_API_KEY"
)

_GATEWAY_SETTINGS = re.compile(
    r"ANTHROPIC_(CUSTOM_HEADERS|BETAS|DEFAULT_\w+_MODEL|SMALL_FAST_MODEL\w*)"
    r"|CLAUDE_CODE_(CLIENT_CERT|CLIENT_KEY\w*|CERT_STORE|DISABLE_EXPERIMENTAL_BETAS)"
    r"|CLAUDE_CODE_(MAX_CONTEXT_TOKENS|MAX_OUTPUT_TOKENS)|API_TIMEOUT_MS"
)
_NETWORK_SETTINGS = re.compile(r"(?i)(https?|no)_proxy|NODE_EXTRA_CA_CERTS")
"""Those of the shell reach every program of a cell. Those of the settings file are passed here."""
_FILES = (
    "NODE_EXTRA_CA_CERTS",
    "CLAUDE_CODE_CLIENT_CERT",
    "CLAUDE_CODE_CLIENT_KEY",
    "GOOGLE_APPLICATION_CREDENTIALS",
)
_UNSUPPORTED = tuple(
    f"CLAUDE_CODE_USE_{name}"
    for name in ("GATEWAY", "MANTLE", "ANTHROPIC_AWS", "ANTHROPIC_GOOGLE_CLOUD")
)


@dataclass(frozen=True)
class Cloud:
    name: str
    variables: str
    """A pattern for all that is passed on."""
    needs: tuple[tuple[str, ...], ...]
    """One variable of each group must be set."""
    hosts: tuple[str, ...]
    added: Mapping[str, str] = field(default_factory=dict)
    """What keeps the cloud's library from asking this machine for its own identity."""

    @property
    def switch(self) -> str:
        return f"CLAUDE_CODE_USE_{self.name.upper()}"


_CLOUDS = (
    Cloud(
        "Bedrock",
        r"AWS_((DEFAULT_)?REGION|ACCESS_KEY_ID|SECRET_ACCESS_KEY|SESSION_TOKEN)|\w*_BEDROCK\w*",
        (
            ("AWS_BEARER_TOKEN_BEDROCK", "AWS_SECRET_ACCESS_KEY", "CLAUDE_CODE_SKIP_BEDROCK_AUTH"),
            ("AWS_BEARER_TOKEN_BEDROCK", "AWS_ACCESS_KEY_ID", "CLAUDE_CODE_SKIP_BEDROCK_AUTH"),
            ("AWS_REGION", "AWS_DEFAULT_REGION"),
        ),
        ("bedrock.*.amazonaws.com", "bedrock-runtime.*.amazonaws.com"),
        {"AWS_EC2_METADATA_DISABLED": "true"},
    ),
    Cloud(
        "Vertex",
        r"GOOGLE_APPLICATION_CREDENTIALS|CLOUD_ML_REGION|VERTEX_REGION_\w+|\w*_VERTEX\w*",
        (
            ("GOOGLE_APPLICATION_CREDENTIALS", "CLAUDE_CODE_SKIP_VERTEX_AUTH"),
            ("ANTHROPIC_VERTEX_PROJECT_ID",),
            ("CLOUD_ML_REGION",),
        ),
        ("*aiplatform*.googleapis.com", "oauth2.googleapis.com", "www.googleapis.com"),
        {"METADATA_SERVER_DETECTION": "none"},
    ),
    Cloud(
        "Foundry",
        r"(ANTHROPIC|CLAUDE_CODE)\w*_FOUNDRY\w*",
        (
            (
                "ANTHROPIC_FOUNDRY_API_KEY",
                "ANTHROPIC_FOUNDRY_AUTH_TOKEN",
                "CLAUDE_CODE_SKIP_FOUNDRY_AUTH",
            ),
            ("ANTHROPIC_FOUNDRY_RESOURCE", "ANTHROPIC_FOUNDRY_BASE_URL"),
        ),
        ("*.services.ai.azure.com",),
    ),
)
_SWITCHES = (*(cloud.switch for cloud in _CLOUDS), *_UNSUPPORTED)


def find_logins(environ: Mapping[str, str], config: Path) -> list[Login]:
    """Variables that name a server replace the settings file, whose key is for another server."""
    provider, file = Anthropic(), config / "settings.json"
    names_a_server = environ.get(provider.url_variable) or any(
        _is_on(environ, it) for it in _SWITCHES
    )
    settings = {} if names_a_server else read_settings(file)
    given = settings.get("env")
    pairs = given.items() if isinstance(given, dict) else ()
    own = {name: str(value) for name, value in pairs if isinstance(value, str | int)}
    stray = () if own.keys().isdisjoint(provider.key_variables) else provider.key_variables
    env = {name: value for name, value in environ.items() if name not in stray} | own
    found = provider.logins(env)
    found += provider.logins(env, SUBSCRIPTION_VARIABLE, LoginKind.SUBSCRIPTION)
    # Its refresh token works once: a seat that used it would log the operator out.
    if (stored := config / ".credentials.json").exists():
        found.append(Login(LoginKind.SUBSCRIPTION, f"stored in {stored}", obstacle=HOW_TO_LOG_IN))
    elif sys.platform == "darwin" and not found:
        source = "if there is one in the Keychain"
        found.append(Login(LoginKind.SUBSCRIPTION, source, obstacle=HOW_TO_LOG_IN))
    found += (_cloud_login(cloud, env) for cloud in _CLOUDS if _is_on(env, cloud.switch))
    for switch in (name for name in _UNSUPPORTED if _is_on(env, name)):
        hint = "of the clouds, cellrun knows Bedrock, Vertex and Foundry"
        found.append(Login(LoginKind.CLOUD, switch, configured=True, obstacle=hint))
    if settings.get("apiKeyHelper"):
        hint = (
            "export its output as ANTHROPIC_AUTH_TOKEN, and the server as ANTHROPIC_BASE_URL; "
            "or choose another login with CELLRUN_CLAUDE_LOGIN"
        )
        source = f"apiKeyHelper in {file}"
        found.append(Login(LoginKind.GATEWAY, source, configured=True, obstacle=hint))
    network = {name: value for name, value in own.items() if _NETWORK_SETTINGS.fullmatch(name)}
    return [_with_gateway_settings(replace(it, env={**network, **it.env}), env) for it in found]


def _is_on(env: Mapping[str, str], switch: str) -> bool:
    return env.get(switch, "").strip().lower() in ("1", "true", "yes", "on")


def _cloud_login(cloud: Cloud, env: Mapping[str, str]) -> Login:
    passed = {name: it for name, it in env.items() if it and re.fullmatch(cloud.variables, name)}
    if any(name.startswith("CLAUDE_CODE_SKIP_") for name in passed):  # A gateway logs in for it.
        passed |= {name: env[name] for name in ("ANTHROPIC_AUTH_TOKEN",) if env.get(name)}
    hosts = (*cloud.hosts, *(url for name, url in passed.items() if name.endswith("_BASE_URL")))
    passed |= cloud.added
    login = Login(LoginKind.CLOUD, cloud.name, env=passed, hosts=hosts, configured=True)
    for group in (group for group in cloud.needs if passed.keys().isdisjoint(group)):
        hint = f"export {' or '.join(group)}: no profile or machine identity reaches a seat"
        return replace(login, obstacle=hint)
    if not (file := passed.get("GOOGLE_APPLICATION_CREDENTIALS")):
        return login
    account = read_settings(Path(file))
    if account.get("type") != "service_account":
        hint = f"{file} must be a service account's key: a user's file holds a refresh token"
        return replace(login, obstacle=hint)
    return replace(login, secrets=_key_lines(str(account.get("private_key"))))


def _with_gateway_settings(login: Login, env: Mapping[str, str]) -> Login:
    passed = {name: it for name, it in env.items() if it and _GATEWAY_SETTINGS.fullmatch(name)}
    passed |= login.env
    files = {name: Path(passed[name]).resolve() for name in _FILES if name in passed}
    headers = re.findall(r"(?m)^([^:\n]+):\s*(.+)", passed.get("ANTHROPIC_CUSTOM_HEADERS", ""))
    named = [*headers, *((name, it) for name, it in passed.items() if name not in files)]
    secrets = [*login.secrets, *(value for name, value in named if LOOKS_SECRET.search(name))]
    secrets += re.findall(r"://[^/:@\s]*:([^/@\s]+)@", " ".join(passed.values()))
    missing = [
        f"{name} names {at}, which is no file" for name, at in files.items() if not at.is_file()
    ]
    if (key := files.get("CLAUDE_CODE_CLIENT_KEY")) and not missing:
        secrets += _key_lines(decode(key.read_bytes()))
    return replace(
        login,
        env=passed | {name: str(path) for name, path in files.items()},
        secrets=tuple(secrets),
        reads=tuple(files.values()),
        obstacle=next(iter(missing), login.obstacle),
    )


def _key_lines(pem: str) -> tuple[str, ...]:
    return tuple(line for line in pem.splitlines() if not line.startswith("-----"))
