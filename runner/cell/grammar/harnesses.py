"""The `harness` blocks of cellrun.kdl, each of which declares a command to be an agent CLI."""

import re

from runner.cell.grammar.terms import pattern
from runner.harness.declared.harness import DeclaredCli, DeclaredHarness
from runner.harness.declared.session import Signs
from runner.harness.table import HARNESSES, MODEL_FREE
from runner.spec.node import Node

_NAME = re.compile(r"[a-z][a-z0-9_-]{0,39}")
_TAKEN = ("st2", "pty", "sh", "bash", "git", "env", "mixed", "script", MODEL_FREE)
_VARIABLE = re.compile(r"[A-Za-z_]\w*", re.ASCII)
_USUAL_QUIET = 1.0


def read_harnesses(top: Node) -> dict[str, DeclaredHarness]:
    found: dict[str, DeclaredHarness] = {}
    for node in top.all("harness"):
        if (name := _name(node)) in found:
            raise node.error(f"the harness `{name}` is declared twice", "remove one")
        found[name] = DeclaredHarness(_declaration(node, name))
    return found


def _name(node: Node) -> str:
    if not _NAME.fullmatch(name := node.label()):
        hint = "give the command as it is on PATH, in lower case and without a folder"
        raise node.error(f"{name!r} cannot name a harness", hint)
    if name in HARNESSES:
        raise node.error(f"`{name}` is built in", "remove this block")
    if name in _TAKEN:
        raise node.error(f"`{name}` cannot name a harness", "start the CLI through a wrapper")
    return name


def _declaration(node: Node, name: str) -> DeclaredCli:
    node.allow(
        *("secrets", "ready", "idle", "busy", "quiet", "dialog", "error"),
        *("model-flag", "one-shot", "hosts"),
    )
    for each in node.all("secrets"):
        if not all(map(_VARIABLE.fullmatch, each.texts())):
            raise each.error(
                "one of `secrets` is not the name of a variable",
                'write the name, such as "OPENROUTER_API_KEY", and never the value',
            )
    if not any(map(node.optional, ("idle", "busy", "quiet"))):
        hint = 'add `idle` or `busy` with what its screen shows, or `quiet "10s"`'
        raise node.error(f"nothing tells when `{name}` is idle", hint)
    ready = node.required("ready", '"what its screen shows once it has started"')
    idle, busy, dialog, error = (
        _sign(found) if (found := node.optional(key)) else None
        for key in ("idle", "busy", "dialog", "error")
    )
    return DeclaredCli(
        name=name,
        secrets=node.texts_of("secrets"),
        signs=Signs(
            _sign(ready), idle, busy, node.duration_of("quiet", _USUAL_QUIET), dialog, error
        ),
        model_flags=node.texts_of("model-flag") or ("--model",),
        one_shot=node.texts_of("one-shot"),
        hosts=node.texts_of("hosts"),
    )


def _sign(node: Node) -> re.Pattern[str]:
    sign = pattern(node, node.text())
    if sign.search(""):
        raise node.error(f"`{node.text()}` matches an empty screen", "make it match some text")
    return sign
