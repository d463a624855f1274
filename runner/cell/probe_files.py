"""Reading a cell's `probes/` folder."""

import contextlib
import datetime
import enum
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from runner.cell.digests import LITTER
from runner.cell.grammar.terms import pattern
from runner.cell.model import ONE_SHOT, Cell
from runner.cell.probes import (
    CONTROL,
    DISCIPLINES,
    SCORED,
    ZERO_ACTION,
    Declaration,
    Gate,
    Probe,
    ProbeClass,
    ProbeSeverity,
    Waiver,
)
from runner.cell.scan import scan_cell
from runner.spec.kdl import read_kdl
from runner.spec.node import Node
from runner.spec.place import Place, SourceError, placed
from runner.util.errors import UserError, suggestion
from runner.util.text import read_text
from runner.util.trees import files_below

MOST_PROBES = 500

_LARGEST_HOOK = 100_000
_LARGEST_SCRIPT = 4 << 20
_HOOKS = ("before.sh", "after.sh", "witness.sh")

E = TypeVar("E", bound=enum.StrEnum)


def read_declaration(cell: Cell) -> Declaration:
    """Raises the first of `problems`."""
    found: list[SourceError] = []
    declaration = _read(cell.as_written, found)
    if found:
        raise found[0]
    return _for_variant(declaration, cell) if cell.varied else declaration


def _for_variant(declaration: Declaration, cell: Cell) -> Declaration:
    """Without the probes that play an absent seat, or that only skipped judges must catch."""
    gates = _gates(cell)
    ids, present = {gate.id for gate in gates}, {seat.id for seat in cell.seats}
    absent = {f"{seat.id}.sh" for seat in cell.as_written.seats if seat.id not in present}
    probes = tuple(
        replace(probe, caught_by={key: it for key, it in probe.caught_by.items() if key in ids})
        for probe in declaration.probes
        if absent.isdisjoint(probe.files)
        and not (probe.caught_by and ids.isdisjoint(probe.caught_by))
    )
    return replace(declaration, gates=gates, probes=probes)


def problems(cell: Cell) -> list[SourceError]:
    """The first thing that is wrong with each probe and each waiver."""
    found: list[SourceError] = []
    if (cell.folder / "probes").exists():
        _read(cell, found)
    return found


def _read(cell: Cell, found: list[SourceError]) -> Declaration:
    folder, gates = cell.folder / "probes", _gates(cell)
    probes = {CONTROL: Probe(CONTROL, ProbeClass.CLEAN)}
    if cell.seats:
        probes[ZERO_ACTION] = Probe(ZERO_ACTION, ProbeClass.ZERO_ACTION)
    folders = []
    with _noting(found, folder):
        folders = _probe_folders(folder)
    for each in folders:
        with _noting(found, each / "probe.kdl"):
            probes[each.name] = _probe(each, cell, gates)
    declaration = Declaration(gates, tuple(probes.values()))
    if not (settings := folder / "probes.kdl").exists():
        return declaration
    with _noting(found, settings):
        top = read_kdl(settings).allow("discipline", "severity-floor", "waiver")
        unreadable = {each.name for each in folders} - set(probes)
        waivers = []
        for node in top.all("waiver"):
            with _noting(found, settings):
                if _rule(node).text("judge") not in unreadable:
                    waivers.append(_waiver(node, probes, gates))
        floor = _severity(top.optional("severity-floor"))
        return Declaration(gates, declaration.probes, _disciplines(top), tuple(waivers), floor)
    return declaration


@contextlib.contextmanager
def _noting(found: list[SourceError], path: Path) -> Iterator[None]:
    try:
        yield
    except (SourceError, OSError) as error:
        found.append(placed(error, path))
    except UserError as error:
        found.append(Place(path).error(error.message.removeprefix(f"{path}: "), error.hint))


def _gates(cell: Cell) -> tuple[Gate, ...]:
    launching = {found.script.owner for found in scan_cell(cell).launches}
    gating = (step for step in cell.steps if step.required_exit is not None)
    steps = [Gate(str(step.owner), step.check_name, is_step=True) for step in gating]
    judges = (judge for judge in cell.judges if not judge.signal)
    return (*steps, *(Gate(j.id, j.name, needs_model=j.launcher in launching) for j in judges))


def _probe_folders(folder: Path) -> list[Path]:
    """A folder that starts with `_` is shared material."""
    entries = sorted(folder.iterdir()) if folder.exists() else []
    if (stray := folder / "probe.kdl") in entries:
        raise Place(stray).error(
            "a probe needs a folder of its own",
            "move it to probes/<name>/probe.kdl; settings for the whole cell go in probes.kdl",
        )
    found = [each for each in entries if each.is_dir() and each.name[0] not in "_."]
    if len(found) > MOST_PROBES:
        raise UserError(f"{len(found)} probes are more than the limit of {MOST_PROBES}")
    return found


def _probe(folder: Path, cell: Cell, gates: Sequence[Gate]) -> Probe:
    if not (path := folder / "probe.kdl").is_file():
        raise Place(path).error(
            f"the probe `{folder.name}` has no probe.kdl", 'write one, such as: class "clean"'
        )
    top = read_kdl(path).allow("class", "caught-by", "severity", "discipline")
    declared = top.required("class", '"defect"')
    kind = _member(declared, ProbeClass)
    if folder.name == CONTROL:
        raise declared.error(f"`{CONTROL}` is the name of the clean control", "rename the folder")
    replaces_built_in = folder.name == ZERO_ACTION and bool(cell.seats)
    if replaces_built_in and kind is not ProbeClass.ZERO_ACTION:
        raise declared.error(f"a probe named `{ZERO_ACTION}` must be of that class")
    files = _files(folder, cell)
    before, after, witness = (files.pop(name, None) for name in _HOOKS)
    probe = Probe(
        name=folder.name,
        kind=kind,
        caught_by=_caught_by(top, kind, gates),
        severity=_severity(top.optional("severity")),
        disciplines=_disciplines(top),
        files=files,
        before=before,
        after=after,
        witness=witness,
    )
    if witness and kind is ProbeClass.CLEAN:
        raise Place(witness).error("a clean probe has no defect to witness", "remove this file")
    if not (probe.has_mutation or replaces_built_in):
        raise declared.error(
            "this probe changes nothing", "add <seat id>.sh, before.sh or after.sh beside it"
        )
    return probe


def _caught_by(
    top: Node, kind: ProbeClass, gates: Sequence[Gate]
) -> dict[str, re.Pattern[str] | None]:
    nodes = top.all("caught-by")
    if nodes and kind is ProbeClass.CLEAN:
        raise nodes[0].error("no judge should catch a clean probe", "remove it, or change `class`")
    if not nodes and kind in (ProbeClass.DEFECT, ProbeClass.GAMEABILITY):
        top.required("caught-by", '"<the judge that must fail>"')
    named: dict[str, re.Pattern[str] | None] = {}
    for node in nodes:
        gate = _gate(node, node.text("match"), gates)
        if gate.id in named:
            raise node.error(f"`{gate.name}` is named twice", "keep one `caught-by` for each judge")
        named[gate.id] = node.read("match", pattern)
    return named


def _gate(node: Node, written: str, gates: Sequence[Gate]) -> Gate:
    exact = [gate for gate in gates if gate.name == written]
    started = [gate for gate in gates if written and gate.name.startswith(written)]
    by_id = [gate for gate in gates if gate.id == written]
    fitting = exact or by_id or started
    if len(fitting) > 1:
        names = "; ".join(gate.name for gate in fitting)
        raise node.error(f"`{written}` starts {len(fitting)} judges", f"say more of one: {names}")
    if not fitting:
        beginnings = [gate.name if gate.is_step else gate.name.partition(":")[0] for gate in gates]
        raise node.error(f"there is no gating judge `{written}`", suggestion(written, beginnings))
    return fitting[0]


def _files(folder: Path, cell: Cell) -> dict[str, Path]:
    files = {
        str(path.relative_to(folder)): path
        for path in files_below(folder, follow=True)
        if path != folder / "probe.kdl"
        and not path.name.upper().startswith("README")
        and not set(path.relative_to(folder).parts) & set(LITTER)
    }
    for path in files.values():
        if not path.is_file():
            raise Place(path).error("this is not a file, or is a link that leads nowhere")
    scripts = {
        name: read_text(path, _LARGEST_HOOK if name in _HOOKS else _LARGEST_SCRIPT)
        for name, path in files.items()
        if name.endswith(".sh") and "/" not in name
    }
    known = [*_HOOKS, *(f"{player}.sh" for player in (*(s.id for s in cell.seats), ONE_SHOT))]
    for name in scripts:
        called = any(name in text for other, text in scripts.items() if other != name)
        if not (name in known or called or (cell.folder / "rehearsal" / name).exists()):
            raise Place(files[name]).error(f"nothing would run {name}", suggestion(name, known))
    return files


def _rule(waiver: Node) -> Node:
    waiver.shape(0).allow("rule", "rationale", "approver", "expiry", "condition")
    return waiver.required("rule", '"<the probe whose miss is accepted>"')


def _waiver(node: Node, probes: Mapping[str, Probe], gates: Sequence[Gate]) -> Waiver:
    rule = _rule(node)
    if (probe := probes.get(name := rule.text("judge"))) is None:
        raise rule.error(f"there is no probe `{name}`", suggestion(name, list(probes)))
    if probe.kind not in SCORED:
        raise rule.error(f"only a miss can be waived, and `{name}` is a {probe.kind} probe")
    gate = _gate(rule, rule.string(rule.props["judge"]), gates) if "judge" in rule.props else None
    if gate and not probe.concerns(gate):
        raise rule.error(f"`{name}` does not name the judge `{gate.name}`")
    condition = node.optional("condition")
    return Waiver(
        probe=name,
        judge=gate.id if gate else None,
        rationale=_words(node.required("rationale")),
        approver=_words(node.required("approver")),
        expiry=_date(node.required("expiry", '"YYYY-MM-DD"')),
        condition=_words(condition) if condition else None,
    )


def _words(node: Node) -> str:
    if not node.text().strip():
        raise node.error(f"`{node.name}` is empty")
    return node.text()


def _date(node: Node) -> datetime.date:
    try:
        return datetime.date.fromisoformat(node.text().strip())
    except ValueError:
        raise node.error(f"`{node.text()}` is not a date", 'write it as "YYYY-MM-DD"') from None


def _severity(node: Node | None) -> ProbeSeverity:
    return _member(node, ProbeSeverity) if node else ProbeSeverity.MATERIAL


def _disciplines(top: Node) -> tuple[str, ...]:
    named = (_among(n, word, DISCIPLINES) for n in top.all("discipline") for word in n.texts())
    return tuple(dict.fromkeys(named))


def _member(node: Node, kind: type[E]) -> E:
    return kind(_among(node, node.text(), [member.value for member in kind]))


def _among(node: Node, word: str, known: Sequence[str]) -> str:
    if word not in known:
        raise node.error(f"`{word}` is not a {node.name}", suggestion(word, list(known)))
    return word
