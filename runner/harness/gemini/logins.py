"""Where Gemini CLI would find its login. Only a key can be passed on to a seat."""

import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from runner.harness.operator import LOOKS_SECRET
from runner.provider.base import Login, LoginKind
from runner.provider.google import Google
from runner.util.files import read_or_empty
from runner.util.text import decode

BY_KEY = "gemini-api-key"
"""The CLI's name for the one way to log in that a seat uses."""
_HEADERS = "GEMINI_CLI_CUSTOM_HEADERS"
GATEWAY_VARIABLES = (_HEADERS, "GEMINI_API_KEY_AUTH_MECHANISM", "GOOGLE_GENAI_API_VERSION")

_LARGEST = 1 << 20
_USE_A_KEY = "export GEMINI_API_KEY, and set CELLRUN_GEMINI_LOGIN to api-key"
_ACCOUNT = (LoginKind.SUBSCRIPTION, f"cellrun cannot pass on a Google account: {_USE_A_KEY}")
_CLOUD = (LoginKind.CLOUD, f"cellrun does not run Gemini CLI on Google Cloud: {_USE_A_KEY}")
_REFUSED = {
    "oauth-personal": _ACCOUNT,
    **dict.fromkeys(("vertex-ai", "compute-default-credentials", "cloud-shell"), _CLOUD),
}
_SWITCHES = {"GOOGLE_GENAI_USE_GCA": _ACCOUNT, "GOOGLE_GENAI_USE_VERTEXAI": _CLOUD}


def find_logins(environ: Mapping[str, str], home: Path) -> list[Login]:
    provider, file = Google(), home / ".env"
    given = _variables_in(file) | {name: it.strip() for name, it in environ.items() if it.strip()}
    found = provider.logins(given)
    if not provider.logins(environ):
        found = [replace(login, source=f"{login.source} in {file}") for login in found]
    if not found and (url := provider.url_in(given)):
        found = [Login(LoginKind.GATEWAY, provider.url_variable, base_url=url)]
    env = {name: given[name] for name in GATEWAY_VARIABLES if name in given}
    headers = re.findall(r"([\w-]+):\s*([^,]+)", env.get(_HEADERS, ""))
    secrets = tuple(value.strip() for name, value in headers if LOOKS_SECRET.search(name))
    return [*(replace(it, env=env, secrets=secrets) for it in found), *_refused(given, home)]


def setting_in(file: Path, name: str) -> str | None:
    """The value of a key at any depth, if it is one word. The CLI's JSON may hold comments."""
    text = re.sub(r"(?ms)^\s*(?://[^\n]*|/\*.*?\*/)", "", _text_of(file))
    return found[1] if (found := re.search(rf'"{name}"\s*:\s*"?([^\s",}}]+)', text)) else None


def _refused(given: Mapping[str, str], home: Path) -> list[Login]:
    """As in the CLI, the variables count only if the settings choose nothing."""
    chosen = setting_in(file := home / "settings.json", "selectedType")
    ways = {name: way for name, way in _SWITCHES.items() if given.get(name) == "true"}
    if chosen:
        ways = {f"{chosen} in {file}": _REFUSED[chosen]} if chosen in _REFUSED else {}
    return [Login(kind, source, obstacle=why) for source, (kind, why) in ways.items()]


def _variables_in(file: Path) -> dict[str, str]:
    line = r"""(?m)^[ \t]*(?:export +)?(\w+) *= *(?:"([^"\n]+)"|'([^'\n]+)'|([^\s#"']+))"""
    return {name: "".join(spellings) for name, *spellings in re.findall(line, _text_of(file))}


def _text_of(file: Path) -> str:
    return "\n".join(decode(read_or_empty(file.resolve(), _LARGEST)).splitlines())
