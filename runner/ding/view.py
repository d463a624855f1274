"""Whether a notice may be typed into a terminal, from what it shows and what runs in it."""

import re
from dataclasses import dataclass

from runner.ding.dialogs import dialog_on
from runner.ding.occupant import Occupant
from runner.harness.base import Harness
from runner.util.text import one_line

_TIME_TO_DRAW = 60.0
_FOOT = 6
"""The rows at the end of a screen in which a prompt is the current one."""
_PROMPT = re.compile(r"^[ │]*[❯›>](?:[^\S\n]|$)", re.MULTILINE)
_PASTED = re.compile(r"\[DING\] |\[Pasted ")


@dataclass(frozen=True)
class TerminalView:
    hold: str | None = None
    """Why nothing may be typed."""
    is_starting: bool = False
    """The hold will pass without anybody's help."""
    has_prompt: bool = False
    is_known_box: bool = False
    """The prompt is a harness's input box, so it shows just what has been typed and not sent."""
    has_unsent_notice: bool = False


def view_of(screen: str, occupant: Occupant, *, had_known_box: bool) -> TerminalView:
    """`had_known_box` says that this life of the terminal has shown its harness's input box."""
    if occupant.harness:
        return _of_a_harness(screen, occupant.harness, occupant.age, had_known_box=had_known_box)
    if not screen.strip() and occupant.is_computing and occupant.age < _TIME_TO_DRAW:
        return TerminalView("its program is starting", is_starting=True)
    return _of_any_program(screen)


def _of_a_harness(
    screen: str, harness: Harness, age: float, *, had_known_box: bool
) -> TerminalView:
    """Only the input box permits typing, so a dialog need not be known to be spared."""
    signs = harness.session
    if title := signs.floating_dialog and signs.floating_dialog.search(screen):
        return _at_a_dialog(title[0])
    box = signs.input_box and signs.input_box.search(screen)
    if box and not dialog_on(screen[box.end() :]):
        unsent = bool(_PASTED.search(box[1]))
        return TerminalView(has_prompt=True, is_known_box=True, has_unsent_notice=unsent)
    if own := signs.dialogs and signs.dialogs.search(screen):
        return _at_a_dialog(own[0])
    plain, is_starting = _of_any_program(screen), age < harness.time_to_boot and not had_known_box
    # One that has never shown the box may be of a version that draws another.
    foot = "\n".join(screen.rstrip().split("\n")[-_FOOT:])
    if plain.hold or (_PROMPT.search(foot) and not (had_known_box or is_starting)):
        return plain
    return TerminalView(f"{harness.label} does not show its input box", is_starting)


def _of_any_program(screen: str) -> TerminalView:
    if dialog := dialog_on(screen):
        return _at_a_dialog(dialog)
    *above, last = _PROMPT.split(screen)
    unsent = bool(above) and last.lstrip(" ").startswith("[DING] ")
    return TerminalView(has_prompt=bool(above), has_unsent_notice=unsent)


def _at_a_dialog(text: str) -> TerminalView:
    return TerminalView(f"a dialog is open ({one_line(text, 100)})")
