"""Each variant fits some cell, and leaves every cell that it applies to sound."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from runner.cell.corpus import Corpus
from runner.cell.model import Cell
from runner.cell.policy import read_policy
from runner.cell.relaunch import SWAP_HINT
from runner.cell.variant import Variant, matches
from runner.cell.varying import MisfitError, foreign_models, idle_globs, variant_paths, vary
from runner.check.agent_files import references
from runner.check.cells import answers, bus, contract, structure
from runner.check.problem import Doubt, guarded
from runner.check.scope import Scope
from runner.check.subject import Subject
from runner.check.tree import Tree
from runner.harness.table import HARNESSES
from runner.spec.place import SourceError, placed
from runner.util.errors import UserError, suggestion
from runner.world.handover import Handover

_RULES_THAT_A_VARIANT_CAN_BREAK = (
    *(contract.world_build, contract.persona, contract.hooks, references.dangling_in_the_world),
    *(contract.hook_trust, bus.boot_prompt, bus.polling, answers.answer_leak, structure.rehearsal),
)


def variants(scope: Scope) -> Iterator[SourceError]:
    sees_all = scope.target.holds(scope.corpus.cells) and len(scope.subjects) == len(
        scope.declarations
    )
    for variant in scope.policy.variants.values():
        for path in variant_paths(variant):
            scope.tree.note(path)
        fitting, misfits = [], []
        for subject in scope.subjects:
            try:
                cell = vary(subject.cell, scope.policy, variant.name)
                yield from _problems(varied := subject.under(cell), subject)
                yield from _foreign_models(variant, varied)
            except MisfitError as error:
                misfits += [error] if variant.is_for(subject.cell.name) else []
                continue
            except UserError as error:
                yield placed(error, scope.corpus.policy_file)
            fitting.append(subject.cell)
        yield from _aliases(variant)
        if sees_all and scope.subjects:
            yield from _idle_globs(variant, scope.corpus.names(), fitting, misfits)


def problems_of(cell: Cell, corpus: Corpus, *, runs_steps: bool = True) -> list[SourceError]:
    """Those that its variant brings to a cell. Set-up steps need the main thread."""
    tree, policy = Tree(corpus.root), read_policy(corpus.policy_file)
    written = Subject(cell.as_written, tree, policy, runs_steps=runs_steps)
    return [it for it in _problems(written.under(cell), written) if not isinstance(it, Doubt)]


def _problems(varied: Subject, written: Subject) -> Iterator[SourceError]:
    yield from _lost_in_a_swap(varied)
    for rule in _RULES_THAT_A_VARIANT_CAN_BREAK:
        if found := list(guarded(rule, varied, varied.cell.path)):
            known = {it.message for it in guarded(rule, written, written.cell.path)}
            for each in (it for it in found if it.message not in known):
                text = f"under the variant `{varied.cell.variant}`, {each.message}"
                yield type(each)(each.place, text, each.hint)


def _lost_in_a_swap(subject: Subject) -> Iterator[SourceError]:
    for each in subject.model_seats:
        name = subject.cell.pins_for(each.owner).harness or each.launch.harness
        if name == each.launch.harness:
            continue
        if (found := subject.briefing(each)) and (native := subject.briefing(each, name)):
            source, target = each.launch.cli, HARNESSES[name]
            if problem := Handover(source, found, target, native, Path()).problem:
                text = f"under the variant `{subject.cell.variant}`, {problem}"
                yield each.seat.place.error(text, SWAP_HINT)


def _foreign_models(variant: Variant, subject: Subject) -> Iterator[SourceError]:
    assert variant.place is not None
    for text in foreign_models(subject.cell, subject.scan):
        message = f"under the variant `{variant.name}`, {text}"
        yield Doubt(variant.place, message, "name that maker's own harness, or another model")


def _aliases(variant: Variant) -> Iterator[SourceError]:
    for change in variant.changes:
        model = change.pins.model or ""
        if change.place and any(re.fullmatch(it.aliases, model) for it in HARNESSES.values()):
            yield change.place.error(
                f"the variant `{variant.name}` asks for `{model}`, which names another model with "
                "each release",
                "write the model's full id",
            )


def _idle_globs(
    variant: Variant, names: Sequence[str], fitting: Sequence[Cell], misfits: Sequence[UserError]
) -> Iterator[SourceError]:
    assert variant.place is not None
    for glob in (each.removeprefix("!") for each in variant.cells):
        if not any(matches(name, (glob,)) for name in names):
            text = f'the variant `{variant.name}` has cells "{glob}", which matches nothing'
            yield variant.place.error(text, suggestion(glob, list(names)))
    if fitting:
        yield from (placed(each, variant.place.path) for each in idle_globs(variant, fitting))
    elif misfits:
        yield variant.place.error(
            misfits[0].message, "nor does it apply to any other cell: mend it"
        )
