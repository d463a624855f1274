"""Where OpenCode would find its login with one provider, and what it knows of that server."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace

from runner.harness.opencode import operator
from runner.harness.opencode.providers import CLOUDS, COMPATIBLE, KNOWN, own_variable
from runner.harness.operator import LOOKS_SECRET
from runner.harness.session import Row
from runner.provider.base import Login, LoginKind, Provider

NO_CLOUD = "cellrun does not start OpenCode in a cloud's mode; use an OpenAI-compatible gateway"

_SDKS = (
    *(COMPATIBLE, "@ai-sdk/openai", "@ai-sdk/anthropic", "@ai-sdk/google"),
    "@openrouter/ai-sdk-provider",
)
"""Those that OpenCode has on board, and that need no more than a URL and a key."""
_CARRIED = ("npm", "name", "options", "models")
_API_VERSIONS = {"anthropic": "/v1", "google": "/v1beta"}
"""Their makers' own variables hold a URL without it, and OpenCode wants one with it."""


def find_logins(provider: Provider, environ: Mapping[str, str]) -> list[Login]:
    name = provider.name
    if name in CLOUDS:
        return [Login(LoginKind.CLOUD, name, obstacle=NO_CLOUD)]
    file, written = operator.defined_providers(environ).get(name, (None, {}))
    entry: Row = operator.filled_in(written, file, environ) if file else {}
    options = operator.tables_in(entry).get("options", {})
    own_url = environ.get(url_variable := own_variable(name, "BASE_URL"), "").strip()
    url = own_url or str(options.get("baseURL") or entry.get("api") or "")
    url = url or with_version(name, provider.url_in(environ) or "")
    source = f"provider {name} in {file}" if file and not own_url else url_variable
    found = provider.logins(environ, own_variable(name, "API_KEY"))
    if options.get("apiKey") and not own_url:
        found.append(Login(LoginKind.API_KEY, source, str(options["apiKey"])))
    for variable in entry["env"] if isinstance(entry.get("env"), list) else ():
        found += provider.logins(environ, str(variable))
    found += [*provider.logins(environ), *_stored(name, environ)]
    if not found and url and (own_url or file):
        found = [Login(LoginKind.GATEWAY, source)]
        if operator.tables_in(written).get("options", {}).get("apiKey") and not own_url:
            found = [replace(found[0], obstacle=f"its `apiKey` is empty: see {file}")]
    headers = operator.tables_in(options).get("headers", {})
    settings = {key: entry[key] for key in _CARRIED if key in entry}
    settings["options"] = {k: v for k, v in options.items() if k not in ("apiKey", "baseURL")}
    context = environ.get(own_variable(name, "CONTEXT"), "").strip()
    return [
        replace(
            login,
            base_url=url or None,
            settings=settings | ({"context": context} if context else {}),
            secrets=tuple(str(it) for key, it in headers.items() if LOOKS_SECRET.search(key)),
            obstacle=login.obstacle or _obstacle(provider, entry, url, context),
        )
        for login in found
    ]


def providers_in(environ: Mapping[str, str]) -> list[str]:
    """The names of all that may have a login."""
    named = (re.fullmatch(r"OPENCODE_(\w+)_BASE_URL", variable) for variable in sorted(environ))
    names = [*KNOWN, *operator.defined_providers(environ), *operator.stored_logins(environ)]
    names += [found[1].lower().replace("_", "-") for found in named if found]
    return [*dict.fromkeys(names)]


def how_to_log_in(provider: Provider) -> str:
    name = provider.name
    if provider.key_variables:
        return f"for {name}, export {provider.key_variables[-1]}"
    return (
        f"for {name}, export {own_variable(name, 'BASE_URL')} with the URL of an OpenAI-compatible "
        f"server, and {own_variable(name, 'API_KEY')} if it needs a key"
    )


def with_version(provider: str, url: str) -> str:
    is_bare = url and provider in _API_VERSIONS and not re.search(r"/v\d\w*/?$", url)
    return url.rstrip("/") + _API_VERSIONS[provider] if is_bare else url


def _stored(name: str, environ: Mapping[str, str]) -> Iterator[Login]:
    source = f"{name} in {operator.auth_file(environ)}"
    match operator.stored_logins(environ).get(name):
        case {"type": "api", "key": str(key)} if key.strip():
            yield Login(LoginKind.API_KEY, source, key.strip())
        case {"type": "oauth" | "wellknown"}:
            obstacle = "a seat that renewed its token would log you out; use an API key"
            yield Login(LoginKind.SUBSCRIPTION, source, obstacle=obstacle)


def _obstacle(provider: Provider, entry: Row, url: str, context: str) -> str | None:
    models = operator.tables_in(entry.get("models")).values()
    servers = [entry, *(operator.tables_in(model).get("provider", {}) for model in models)]
    if any(server.get("npm", COMPATIBLE) not in _SDKS for server in servers):
        return f"its `npm` must be one of {', '.join(_SDKS)}"
    if context and not re.fullmatch(r"[1-9][0-9]{3,8}", context):
        return f"set {own_variable(provider.name, 'CONTEXT')} to a number of tokens, such as 32768"
    if not (url or provider.host):
        return f"cellrun does not know its server: export {own_variable(provider.name, 'BASE_URL')}"
    return None
