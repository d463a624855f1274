"""OpenCode's private configuration. docs/reference/seats.md gives the reason for each entry."""

import json
import os
import re
from collections.abc import Sequence
from pathlib import Path

from runner.harness.arguments import Options, last
from runner.harness.base import Launch, Setup, Site
from runner.harness.opencode.arguments import (
    APPROVES_ALL,
    EFFORT,
    MORE_FOLDERS,
    NO_EFFORT,
    READ_ONLY,
    SYNTAX,
)
from runner.harness.opencode.logins import NO_CLOUD
from runner.harness.opencode.operator import merged
from runner.harness.opencode.providers import CLOUDS, COMPATIBLE, KNOWN, in_full
from runner.harness.opencode.session import JOURNAL
from runner.harness.session import DENIAL, Row
from runner.provider.base import Login, LoginKind
from runner.util.errors import UserError
from runner.util.files import read_or_empty

FOR_THE_PLUGIN = "CELLRUN_OPENCODE"
"""The variable that holds the credential. The plugin reads it, and removes it."""
PROJECT_FILES = (
    *("opencode.json", "opencode.jsonc"),
    *(".opencode/opencode.json", ".opencode/opencode.jsonc"),
)

_KINDS_OF_FOLDER = ("config", "data", "state", "cache")
_SWITCHES = (
    *("OPENCODE_DISABLE_MODELS_FETCH", "OPENCODE_DISABLE_AUTOUPDATE"),
    *("OPENCODE_DISABLE_DEFAULT_PLUGINS", "OPENCODE_DISABLE_LSP_DOWNLOAD"),
    "OPENCODE_DISABLE_CLAUDE_CODE_PROMPT",
)
_ALREADY_INSTALLED = {"packages": {"": {"dependencies": {"@opencode-ai/plugin": "*"}}}}
_SCRIPTED_SDKS = {
    "openai": "@ai-sdk/openai",
    "xai": "@ai-sdk/openai",
    "anthropic": "@ai-sdk/anthropic",
}
_SCRIPTED_CONTEXT = 260_000
"""Tokens. Less than each dialect's full context, so that a rehearsal can bring on a compaction."""
_LONGEST_REPLY = 32_000
_LARGEST_SETTINGS = 1 << 20
_UNMARKED = re.compile(rb'(?!\{\n  "\$schema":)((?:\xef\xbb\xbf)?\s{0,99})\{')


def setup(launch: Launch, site: Site) -> Setup:
    provider, options = launch.cli.provider.name, SYNTAX.split(launch.args)[0]
    if provider in CLOUDS and not launch.utility:
        raise UserError(NO_CLOUD)
    homes = {kind: site.config / "xdg" / kind for kind in _KINDS_OF_FOLDER}
    env = {f"XDG_{kind.upper()}_HOME": str(home) for kind, home in homes.items()}
    env["npm_config_offline"] = "true"
    files: dict[Path, str] = {}
    if provider not in KNOWN:
        files[no_catalog := homes["cache"] / "no-models.json"] = "{}"
        env["OPENCODE_MODELS_PATH"] = str(no_catalog)
    effort = None if launch.effort == NO_EFFORT else launch.effort
    model = launch.model and in_full(launch.model, launch.cli.provider)
    orders = {
        "journal": str(site.config / JOURNAL),
        "provider": {provider: _provider(provider, model, effort, site.login)},
        "restore": {name: site.env.get(name) for name in env},
        "hooks": site.hooks,
        "unmarked": _without_a_schema(site.trusted),
        "denial": DENIAL if options.keys().isdisjoint(APPROVES_ALL) else None,
        "effort": effort,
        "scripted": site.login.kind is LoginKind.SCRIPTED,
    }
    config, state = homes["config"] / "opencode", homes["state"] / "opencode"
    files |= {
        config / "opencode.json": json.dumps(_config(provider, options, site)),
        config / "plugins/cellrun.js": Path(__file__).with_name("plugin.js").read_text("utf-8"),
        state / "kv.json": json.dumps({"animations_enabled": False}),
        # A file in place of this folder keeps it from downloading a grammar for each language.
        homes["data"] / "opentui/tree-sitter": "",
    }
    for folder in (config, site.config):
        files[folder / "package-lock.json"] = json.dumps(_ALREADY_INSTALLED)
        files[folder / "node_modules/.keep"] = ""
    if site.instructions:
        files[config / "AGENTS.md"] = site.instructions
    if model and effort:
        files[state / "model.json"] = json.dumps({"variant": {model: effort}})
    env |= {**dict.fromkeys(_SWITCHES, "1"), FOR_THE_PLUGIN: json.dumps(orders)}
    return Setup(_args(launch, effort), env, files)


def _without_a_schema(folders: Sequence[Path]) -> dict[str, str]:
    """The settings into which OpenCode will write `$schema`, each with its leading blanks."""
    paths = (folder / name for folder in folders for name in PROJECT_FILES)
    texts = {path: read_or_empty(path.resolve(), _LARGEST_SETTINGS) for path in paths}
    return {
        str(path): start[1].decode()
        for path, text in texts.items()
        if (start := _UNMARKED.match(text))
    }


def _args(launch: Launch, effort: str | None) -> list[str]:
    args = launch.cli.pinned(launch.args, launch.model, None)
    args = SYNTAX.replacing(args, lambda it: it.name in (MORE_FOLDERS, "--pure"), (), 0)
    variant = (EFFORT[1], effort) if effort and launch.one_shot else ()
    return SYNTAX.replacing(args, lambda it: it.name in EFFORT, variant, 0)


def _config(provider: str, options: Options, site: Site) -> Row:
    permission: Row = {"question": "deny"}
    if folders := options.get(MORE_FOLDERS):
        paths = (os.path.normpath(site.trusted[0] / folder) for folder in folders)
        permission["external_directory"] = {f"{path}/*": "allow" for path in paths}
    agents: Row = {"title": {"disable": True}}
    if last(options, "--agent") == READ_ONLY:
        asks = dict.fromkeys(("edit", "bash", "task"), "ask")
        agents[READ_ONLY] = {"mode": "primary", "permission": asks}
    return {
        "enabled_providers": [provider],
        "disabled_providers": CLOUDS,
        "permission": permission,
        "agent": agents,
        "experimental": {"continue_loop_on_deny": True, "disable_paste_summary": True},
        "snapshot": False,
    }


def _provider(name: str, model: str | None, effort: str | None, login: Login) -> Row:
    """Its entry in OpenCode's settings. Given a model that is not listed, it would take another."""
    given: Row = dict(login.settings)
    context = int(given.pop("context", 0))
    is_a_token = login.source.endswith("_AUTH_TOKEN")
    access = {"baseURL": login.base_url, "authToken" if is_a_token else "apiKey": login.credential}
    entry: Row = {"options": {key: value for key, value in access.items() if value}}
    if login.kind is LoginKind.SCRIPTED and login.base_url:
        entry["npm"], context = _SCRIPTED_SDKS.get(name, COMPATIBLE), _SCRIPTED_CONTEXT
        entry["options"]["baseURL"] = login.base_url.removesuffix("/v1") + "/v1"
    listing: Row = {"status": "active"}
    if context:
        reply = min(_LONGEST_REPLY, context // 4)
        listing["limit"] = {"context": context, "input": context - reply, "output": reply}
    if effort and name not in KNOWN and given.get("npm", COMPATIBLE) == COMPATIBLE:
        listing["variants"] = {effort: {"reasoningEffort": effort}}
    if model:
        entry["models"] = {model.partition("/")[2]: listing}
    return merged(entry, given)
