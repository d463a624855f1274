"""Whether a notice may be typed into a terminal, from what it shows and what runs in it."""

import re
from dataclasses import dataclass

from runner.ding.dialogs import dialog_on
from runner.ding.occupant import Occupant

_TIME_TO_DRAW = 60.0
_PROMPT = re.compile(r"^[ │]*[❯›>](?:[^\S\n]|$)", re.MULTILINE)
_PASTED = re.compile(r"\[DING\] |\[Pasted ")


@dataclass(frozen=True)
class View:
    hold: str | None = None
    """Why nothing may be typed."""
    is_starting: bool = False
    """The hold will pass without anybody's help."""
    has_prompt: bool = False
    is_known_box: bool = False
    """The prompt is a harness's input box, so it shows just what has been typed and not sent."""
    has_unsent_notice: bool = False


def view_of(screen: str, occupant: Occupant, *, had_known_box: bool) -> View:
    """Every dialog of a harness takes the place of its input box, so only that box permits typing.

    A CLI that has not shown the box by the time that it should have is of a version that draws
    another, and is treated as any other program.
    """
    harness = occupant.harness
    pattern = harness.session.input_box if harness else None
    if pattern and (box := pattern.search(screen)) and not dialog_on(screen[box.end() :]):
        unsent = bool(_PASTED.search(box[1]))
        return View(has_prompt=True, is_known_box=True, has_unsent_notice=unsent)
    own = harness and harness.session.dialogs and harness.session.dialogs.search(screen)
    if dialog := own[0] if own else dialog_on(screen):
        return View(f"a dialog is open ({dialog})")
    if harness and (had_known_box or occupant.age < harness.time_to_boot):
        return View(f"{harness.label} does not show its input box", is_starting=not had_known_box)
    if not screen.strip() and occupant.is_computing and occupant.age < _TIME_TO_DRAW:
        return View("its program is starting", is_starting=True)
    *above, last = _PROMPT.split(screen)
    unsent = bool(above) and last.lstrip(" ").startswith("[DING] ")
    return View(has_prompt=bool(above or harness), has_unsent_notice=unsent)
