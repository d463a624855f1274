"""Where Codex would find its login, and the settings of a gateway or of Azure."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from runner.harness.operator import LOOKS_SECRET, read_settings
from runner.provider.base import Login, LoginKind
from runner.provider.openai import OpenAI
from runner.util.errors import UserError

OWN_VARIABLES = "CELLRUN_CODEX_"
"""The start of each variable that holds a credential. Codex keeps these from its commands."""

_HEADERS = {"OpenAI-Organization": "OPENAI_ORGANIZATION", "OpenAI-Project": "OPENAI_PROJECT"}
_CERTIFICATE = "CODEX_CA_CERTIFICATE"
_CARRIED = (
    *("name", "query_params", "request_max_retries", "stream_max_retries"),
    *("stream_idle_timeout_ms", "supports_websockets"),
)
_BY_VARIABLES = "export OPENAI_BASE_URL and OPENAI_API_KEY, and set CELLRUN_CODEX_LOGIN to api-key"


def find_logins(environ: Mapping[str, str], home: Path) -> list[Login]:
    provider, config = OpenAI(), read_settings(file := home / "config.toml")
    config |= _table(config, "profiles", config.get("profile"))
    found = provider.logins(environ, "CODEX_API_KEY") + provider.logins(environ)
    source = f"stored in {home / 'auth.json'}"
    if (stored := _stored_login(home / "auth.json", is_needed=not found)).get("tokens"):
        real = (home / "auth.json").resolve()
        found.append(Login(LoginKind.SUBSCRIPTION, source, file=real, hosts=("chatgpt.com",)))
    elif key := stored.get("OPENAI_API_KEY"):
        found.append(Login(LoginKind.API_KEY, source, str(key)))
    exported = provider.url_in(environ)
    url = exported or str(config.get("openai_base_url") or "") or None
    found = [_with_headers(replace(login, base_url=url), {}, environ) for login in found]
    if (name := config.get("model_provider", "openai")) != "openai":
        table = _table(config, "model_providers", name)
        gateway = _gateway(f"model_provider {name} in {file}", table, found, environ)
        found.append(replace(_with_headers(gateway, table, environ), configured=not exported))
    elif endpoint := environ.get("AZURE_OPENAI_ENDPOINT"):
        url = f"{endpoint.partition('/openai')[0].rstrip('/')}/openai/v1"
        table = {"name": "Azure", "base_url": url, "env_key": "AZURE_OPENAI_API_KEY"}
        found.append(_with_headers(_gateway("Azure", table, found, environ), table, environ))
    return found


def _stored_login(file: Path, *, is_needed: bool) -> dict[str, Any]:
    try:
        return read_settings(file)
    except UserError:
        if is_needed:
            raise
        return {}


def _table(config: Mapping[str, Any], *names: object) -> dict[str, Any]:
    inner = config.get(str(names[0]))
    if not isinstance(inner, dict):
        return {}
    return _table(inner, *names[1:]) if names[1:] else inner


def _gateway(
    source: str, table: Mapping[str, Any], others: list[Login], environ: Mapping[str, str]
) -> Login:
    url, variable = str(table.get("base_url") or ""), str(table.get("env_key") or "")
    kind = LoginKind.CLOUD if "azure" in f"{table.get('name')} {url}".lower() else LoginKind.GATEWAY
    key = (
        environ.get(variable, "").strip()
        or str(table.get("experimental_bearer_token") or "")
        or None
    )
    login = Login(kind, source, key, base_url=url)
    if not url or "auth" in table:
        return replace(login, obstacle=f"it needs a `base_url` and no `auth`; or {_BY_VARIABLES}")
    if variable and not key:
        return replace(login, obstacle=f"export {variable}")
    if key or not table.get("requires_openai_auth"):
        return login
    if not others:
        return replace(login, obstacle="it asks for an OpenAI login, and there is none")
    return replace(
        login, credential=others[-1].credential, file=others[-1].file, hosts=others[-1].hosts
    )


def _with_headers(login: Login, table: Mapping[str, Any], environ: Mapping[str, str]) -> Login:
    """Each header travels in a variable, so that no file in a seat's home holds its value."""
    from_variables = _table(table, "env_http_headers") if table else _HEADERS
    headers = {name: str(value) for name, value in _table(table, "http_headers").items()}
    headers |= {name: environ[it] for name, it in from_variables.items() if environ.get(str(it))}
    variables = {name: f"{OWN_VARIABLES}HEADER_{number}" for number, name in enumerate(headers)}
    env = {variables[name]: value for name, value in headers.items()}
    if login.file and not table:  # Codex's own provider reads them under these names.
        env = {name: environ[name] for name in _HEADERS.values() if environ.get(name)}
    reads = (Path(environ[_CERTIFICATE]).resolve(),) if environ.get(_CERTIFICATE) else ()
    settings = {name: table[name] for name in _CARRIED if name in table}
    sent = headers | _table(table, "query_params")
    return replace(
        login,
        env=env | ({_CERTIFICATE: str(reads[0])} if reads else {}),
        settings={**settings, "env_http_headers": variables},
        secrets=tuple(str(value) for name, value in sent.items() if LOOKS_SECRET.search(name)),
        reads=reads,
    )
