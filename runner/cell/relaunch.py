"""What a launch becomes under a variant. The scan and the launcher both ask here."""

from dataclasses import replace

from runner.cell.variant import Pins
from runner.harness.base import Harness, Launch
from runner.harness.table import HARNESSES
from runner.provider.table import PROVIDERS
from runner.util.errors import UserError

SWAP_HINT = "give the new CLI its own with an `overlay`, or leave this cell out of the variant"


class CannotCarryError(UserError):
    """A launch holds something that the variant's harness has no way to say."""


def relaunch(launch: Launch, pins: Pins) -> Launch:
    if not applies(launch, pins):
        return launch
    source, target = launch.cli, HARNESSES.get(pins.harness or "", launch.cli)
    if target.name == source.name:
        _require_effort(target, pins.effort)
        return target.read_launch(target.pinned(launch.args, pins.model, pins.effort))
    intent = source.read_intent(launch)
    if intent.lost:
        raise CannotCarryError(
            f"{', '.join(intent.lost)} cannot be carried from {source.label} to {target.label}"
        )
    _require_effort(target, effort := pins.effort or intent.effort)
    intent = replace(intent, model=pins.model or target.usual_model, effort=effort)
    return target.read_launch(target.args_for(intent))


def applies(launch: Launch, pins: Pins) -> bool:
    """Without a harness named, a model is only for the launches that its maker could serve."""
    if launch.utility or not pins:
        return False
    if pins.harness or (pins.model and launch.cli.chooses_a_provider(pins.model)):
        return True
    own = launch.cli.provider.name
    return maker_of(pins.model) in (None, own, maker_of(launch.model))


def maker_of(model: str | None) -> str | None:
    """The provider whose model this is. None for a local one, or one of a gateway's own."""
    for harness in HARNESSES.values():
        names = harness.priced_names(model) if model else ()
        if maker := next((it for it in PROVIDERS if any(map(it.makes, names))), None):
            return maker.name
    return None


def _require_effort(harness: Harness, effort: str | None) -> None:
    if effort and "$" not in effort and effort not in harness.efforts:
        known = f", only {', '.join(harness.efforts)}" if harness.efforts else ""
        raise CannotCarryError(f"{harness.label} has no effort `{effort}`{known}")
