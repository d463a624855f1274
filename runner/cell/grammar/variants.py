"""The `variant` nodes of cellrun.kdl, and the variants that flags make."""

import re
from collections.abc import Mapping
from dataclasses import fields

from runner.cell.grammar.short_seat import MODEL_NAME, model_name
from runner.cell.grammar.terms import read_env, relative_file
from runner.cell.variant import BASE, Change, NamedFile, Pins, Variant
from runner.harness.table import HARNESSES
from runner.spec.node import Node
from runner.util.errors import UserError, suggestion
from runner.util.text import one_line

MOST_VARIANTS = 1000
EFFORTS = [*dict.fromkeys(effort for each in HARNESSES.values() for effort in each.efforts)]

_NAME = re.compile(r"[A-Za-z0-9][\w.+-]{0,63}", re.ASCII)
_PINS = [each.name for each in fields(Pins)]
_CHANGES = (*_PINS, "env", "persona")
_NODES = (*_CHANGES, "seats", "cells", "overlay", "task", "rehearsal", "only", "skip-judges")


def read_variants(top: Node) -> dict[str, Variant]:
    variants: dict[str, Variant] = {}
    for node in top.all("variant"):
        name = node.label()
        if name == BASE:
            raise node.error(f"`{BASE}` is the cell as it is written", "choose another name")
        if not _NAME.fullmatch(name):
            raise node.error(
                f"{name!r} cannot name a variant",
                "use up to 64 letters, digits, `-`, `_`, `+` and `.`",
            )
        if name in variants and (first := variants[name].place):
            raise node.error(f"line {first.line} has a variant `{name}` too", "rename one of them")
        if len(variants) == MOST_VARIANTS:
            raise node.error(f"a corpus has at most {MOST_VARIANTS} variants")
        variants[name] = _variant(node.allow(*_NODES), name)
    return variants


def find_variant(known: Mapping[str, Variant], written: str) -> Variant:
    """By its name: `base`, one of cellrun.kdl, or one such as `harness=codex,effort=high`."""
    if "=" in written:
        pairs = [part.partition("=") for part in written.split(",")]
        for key, _, _ in pairs:
            if key not in _PINS:
                raise UserError(f"a variant cannot set `{one_line(key)}`", suggestion(key, _PINS))
        return variant_of(Pins(**{key: value for key, _, value in pairs}))
    if written != BASE and written not in known:
        raise UserError(
            f"there is no variant `{one_line(written)}`",
            suggestion(written, [BASE, *known])
            if known
            else 'declare it in cellrun.kdl, such as variant "careful" { effort "high"; }',
        )
    return known.get(written, Variant(BASE))


def variant_of(pins: Pins) -> Variant:
    """The one that `--harness`, `--model` and `--effort` make."""
    for kind, value, known in (
        ("harness", pins.harness, HARNESSES),
        ("effort", pins.effort, EFFORTS),
    ):
        if value is not None and value not in known:
            raise UserError(f"there is no {kind} `{one_line(value)}`", suggestion(value, [*known]))
    if pins.model is not None and not MODEL_NAME.fullmatch(pins.model):
        raise UserError(f"{pins.model!r} is not the name of a model", "write the model's full id")
    return Variant(str(pins), (Change(pins=pins),))


def _variant(node: Node, name: str) -> Variant:
    blocks = (_change(each.allow(*_CHANGES), _globs(each)) for each in node.all("seats"))
    return Variant(
        name=name,
        changes=(_change(node, ()), *blocks),
        cells=node.texts_of("cells"),
        overlays=tuple(map(relative_file, node.all("overlay"))),
        task=_optional_file(node, "task"),
        rehearsal=_optional_file(node, "rehearsal"),
        only=node.texts_of("only"),
        skip_judges=node.texts_of("skip-judges"),
        place=node.place,
    )


def _globs(node: Node) -> tuple[str, ...]:
    if not node.children:
        raise node.error("this `seats` changes nothing", 'add a block, such as { effort "low"; }')
    return tuple(map(node.string, node.shape(len(node.args) or 1).args))


def _change(node: Node, seats: tuple[str, ...]) -> Change:
    harness, model, effort = (node.optional(name) for name in _PINS)
    pins = Pins(
        harness=harness.one_of(harness.text(), [*HARNESSES], "harness") if harness else None,
        model=model_name(model, model.text()) if model else None,
        effort=effort.one_of(effort.text(), EFFORTS, "effort") if effort else None,
    )
    return Change(seats, pins, read_env(node, {}), _optional_file(node, "persona"), node.place)


def _optional_file(parent: Node, name: str) -> NamedFile | None:
    return relative_file(node) if (node := parent.optional(name)) else None
