"""Applying a variant to a cell. The cell's files stay as they are."""

import contextlib
import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from runner.cell.corpus import Corpus
from runner.cell.digests import content_digest
from runner.cell.grammar.variants import find_variant
from runner.cell.load import file_problems, kickoff_text, missing
from runner.cell.model import Cell, Env, Kickoff, Seat, Task, Varied
from runner.cell.owner import Owner
from runner.cell.parse import parse_cell
from runner.cell.persona import supplied_text
from runner.cell.policy import Policy
from runner.cell.relaunch import applies, maker_of
from runner.cell.scan import LaunchScan, scan_cell
from runner.cell.variant import BASE, Change, Pins, Variant, matches
from runner.spec.expand import expand
from runner.util.errors import UserError, suggestion
from runner.util.files import is_inside


class MisfitError(UserError):
    """The variant is not for this cell. A night leaves the pair out, and `eval` refuses it."""


def vary(cell: Cell, policy: Policy, name: str) -> Cell:
    """Raises a `UserError` if the result could not run, or the policy forbids it."""
    cell, variant = policy.applied_to(cell), find_variant(policy.variants, name)
    if variant.name == BASE:
        return cell
    if why := _misfit(cell, variant):
        raise MisfitError(f"the variant `{variant.name}` does not apply to {cell.name}: {why}")
    varied = _apply(cell, variant)
    for problem in _file_problems(varied, variant):
        raise problem
    scan = scan_cell(varied)
    _require_an_effect(varied, variant, scan)
    _require_allowed(varied, variant, scan, policy)
    assert varied.varied is not None
    return replace(varied, varied=replace(varied.varied, digest=_digest(varied, scan)))


def idle_globs(variant: Variant, cells: Sequence[Cell]) -> Iterator[UserError]:
    """Those that match nothing in any of these cells. A slip would give an arm unlike its name."""
    seats = [seat.id for cell in cells for seat in cell.seats]
    judges = [name for cell in cells for judge in cell.judges for name in (judge.id, judge.name)]
    globs = [("only", glob, seats) for glob in variant.only]
    globs += [("seats", glob, seats) for change in variant.changes for glob in change.seats]
    globs += [("skip-judges", glob, judges) for glob in variant.skip_judges]
    for node, glob, known in globs:
        if not any(matches(name, (glob,)) for name in known):
            hint = suggestion(glob, sorted(set(known)))
            yield variant.error(f'has {node} "{glob}", which matches nothing', hint)


def require_no_slip(variant: Variant, cells: Sequence[Cell], corpus: Corpus) -> None:
    """`cells` are about to run. A glob that is not for them must be for another of the corpus."""
    known = [cell for cell in cells if variant.is_for(cell.name)]
    if known and any(idle_globs(variant, known)):
        for name in filter(variant.is_for, corpus.names()):
            with contextlib.suppress(UserError):
                known.append(parse_cell(corpus.cell_file(name)))
        for problem in idle_globs(variant, known):
            raise problem


def narrowed(cell: Cell, seats: Iterable[str], skipped_judges: Iterable[str]) -> Cell:
    """With only these seats, and without the judges of these names."""
    wanted, skipped = set(seats), set(skipped_judges)

    def above(seat: Seat) -> str | None:
        absent = {each.id for each in cell.seats} - wanted
        return next((each for each in cell.chain_above(seat.id) if each not in absent), None)

    kept = tuple(replace(it, supervisor=above(it)) for it in cell.seats if it.id in wanted)
    kickoff = cell.kickoff
    if kickoff and kept and kickoff.recipient not in wanted:
        first = next((seat for seat in kept if _is_of_the_team(seat, cell)), kept[0])
        kickoff = replace(kickoff, recipient=first.id)
    judges = tuple(judge for judge in cell.judges if judge.name not in skipped)
    return replace(cell, seats=kept, kickoff=kickoff, judges=judges)


def variant_paths(variant: Variant) -> Iterator[Path]:
    """The files and folders that it names."""
    personas = (change.persona for change in variant.changes)
    named = (*variant.overlays, variant.task, variant.rehearsal, *personas)
    return (each.source for each in named if each)


def left_alone(cell: Cell, scan: LaunchScan) -> Iterator[str]:
    """A sentence for each member of the team that the variant might be thought to change."""
    for seat in cell.seats if cell.varied else ():
        if not seat.eval_only and seat.id in cell.asked_seats:
            yield f"{seat.id} stays as it is written, since a judge asks it"
    for found in scan.launches:
        pins = cell.pins_for(owner := found.script.owner)
        if owner and pins and not applies(found.launch, pins):
            yield (
                f"{owner} keeps {found.launch.model or 'its model'}, since {pins.model} is not "
                f"for {found.launch.harness}"
            )


def foreign_models(cell: Cell, scan: LaunchScan) -> Iterator[str]:
    """A sentence for each CLI that the variant gives another maker's model. A gateway may do."""
    changed = (found.launch for found in scan.launches if found.written)
    for cli, model in dict.fromkeys((it.cli, it.model) for it in changed if it.cli.is_built_in):
        maker = maker_of(model)
        if model and maker not in (None, cli.provider.name) and not cli.chooses_a_provider(model):
            yield (
                f"{cli.label} is given {model}, a model of {maker}'s: "
                "a live run is INVALID unless your gateway serves it"
            )


def _is_of_the_team(seat: Seat, cell: Cell) -> bool:
    return not seat.eval_only and seat.id not in cell.asked_seats


def _misfit(cell: Cell, variant: Variant) -> str | None:
    team = [seat.id for seat in cell.seats if _is_of_the_team(seat, cell)]
    if not variant.is_for(cell.name):
        return f"it is for the cells {', '.join(variant.cells)}"
    if variant.only and not any(matches(seat, variant.only) for seat in team):
        return f"no seat of the team matches `only` ({', '.join(variant.only)})"
    if variant.task and not cell.kickoff:
        return "the cell has no kickoff for `task` to replace"
    globs = tuple(glob for change in variant.changes for glob in change.seats)
    changeable = [seat.id for seat in cell.seats if seat.id not in cell.asked_seats]
    if globs and not any(matches(seat, globs) for seat in changeable):
        return f"no seat that may vary matches `seats` ({', '.join(globs)})"
    if not changeable and any(change.persona for change in variant.changes):
        return "the cell has no seat to give a `persona`"
    return None


def _apply(cell: Cell, variant: Variant) -> Cell:
    skipped = tuple(
        judge.name
        for judge in cell.judges
        if matches(judge.name, variant.skip_judges) or matches(judge.id, variant.skip_judges)
    )
    staying = (
        seat.id
        for seat in cell.seats
        if matches(seat.id, variant.only or ("*",)) or not _is_of_the_team(seat, cell)
    )
    rest = narrowed(cell, staying, skipped)
    if any(not it.signal for it in cell.judges) and all(it.signal for it in rest.judges):
        raise variant.error(f"skips every gating judge of {cell.name}", "skip fewer")
    everyone = _change_for(variant, None)
    pins: dict[Owner | None, Pins] = {None: everyone.pins}
    seats = []
    for seat in rest.seats:
        change = Change() if seat.id in cell.asked_seats else _change_for(variant, seat.id)
        pins |= {Owner(name): change.pins for name in (seat.id, *(it.id for it in seat.tasks))}
        tasks = tuple(replace(task, env={**task.env, **change.env}) for task in seat.tasks)
        env, persona = {**seat.env, **change.env}, change.persona or seat.persona
        seats.append(replace(seat, env=env, tasks=tasks, persona=persona))
    return replace(
        rest,
        seats=tuple(seats),
        steps=tuple(replace(step, env={**step.env, **everyone.env}) for step in cell.steps),
        copies=(*cell.copies, *variant.overlays),
        kickoff=rest.kickoff and _kickoff(rest.kickoff, variant),
        varied=Varied(variant.name, cell, pins, variant.overlays, variant.rehearsal, skipped),
    )


def _change_for(variant: Variant, seat: str | None) -> Change:
    merged = Change()
    for change in variant.changes:
        if not change.seats or (seat and matches(seat, change.seats)):
            pins, env = change.pins.over(merged.pins), {**merged.env, **change.env}
            merged = Change((), pins, env, change.persona or merged.persona)
    return merged


def _kickoff(own: Kickoff, variant: Variant) -> Kickoff:
    task = variant.task
    return (
        replace(own, content=task.source.name, file=task.source, place=task.place) if task else own
    )


def _file_problems(cell: Cell, variant: Variant) -> Iterator[UserError]:
    named = [("overlay", each) for each in variant.overlays]
    for kind, folder in (*named, ("rehearsal", variant.rehearsal)):
        if folder and not os.path.isdir(folder.source):
            yield missing(f"{kind} folder", folder.source, folder.place)
        elif folder and is_inside(folder.place.path, folder.source):
            yield folder.place.error(
                f"this {kind} holds the whole corpus", "give it its own folder"
            )
    yield from file_problems(cell)


def _require_an_effect(cell: Cell, variant: Variant, scan: LaunchScan) -> None:
    """Or the run would be filed under a model that it never used."""
    if not any(change.pins for change in variant.changes) or any(
        each.written for each in scan.launches
    ):
        return
    why = next(left_alone(cell, scan), "it launches no model that the variant could change")
    models = [change.pins.model for change in variant.changes if maker_of(change.pins.model)]
    raise MisfitError(
        f"the variant `{variant.name}` does not apply to {cell.name}: {why}",
        "to change the CLI too, name a harness" if models and scan.launches else None,
    )


def _require_allowed(cell: Cell, variant: Variant, scan: LaunchScan, policy: Policy) -> None:
    """A launch may also take its model from a variable that the variant sets."""
    now, before = _variables(cell), _variables(cell.as_written)
    for found in scan.launches:
        for what, allowed in (("model", policy.models), ("effort", policy.efforts)):
            value, old = (
                expand(getattr(launch, what) or "", env.get(found.script.owner, {}))
                for launch, env in ((found.launch, now), (found.written or found.launch, before))
            )
            if value != old and "$" not in value and allowed and not matches(value, allowed):
                raise variant.error(
                    f"uses the {what} `{value}`, which cellrun.kdl does not allow",
                    f"use {' or '.join(allowed)}, or add it to `{what}s` in cellrun.kdl",
                )


def _variables(cell: Cell) -> dict[Owner | None, Env]:
    named: list[Seat | Task] = [*cell.seats, *(task for it in cell.seats for task in it.tasks)]
    return {**{it.owner: it.env for it in cell.steps}, **{Owner(it.id): it.env for it in named}}


def _digest(cell: Cell, scan: LaunchScan) -> str:
    """Of what the variant changes here, so that neither its name nor its other cells count."""
    written, varied = cell.as_written, cell.varied
    assert varied is not None
    before = {seat.id: seat for seat in written.seats}

    def seat_facts(seat: Seat) -> tuple[object, ...]:
        own = before[seat.id]
        persona = supplied_text(seat) if seat.persona != own.persona else None
        return seat.id, str(cell.pins_for(Owner(seat.id))), _added(seat.env, own.env), persona

    kickoff = cell.kickoff
    has_a_task = kickoff and written.kickoff and kickoff.file != written.kickoff.file
    changed = (it for it in scan.launches if it.written)
    facts = (
        [seat_facts(seat) for seat in cell.seats],
        [_added(new.env, old.env) for new, old in zip(cell.steps, written.steps, strict=True)],
        sorted(
            {(it.launch.harness, it.launch.model or "", it.launch.effort or "") for it in changed}
        ),
        kickoff_text(kickoff) if kickoff and has_a_task else None,
        varied.skipped_judges,
    )
    return content_digest(facts, (each.source for each in varied.overlays))


def _added(new: Env, old: Env) -> list[tuple[str, str]]:
    return sorted(new.items() - old.items())
