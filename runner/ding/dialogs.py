"""Telling from a terminal's screen whether a Return would answer a question."""

import re

_LINES_READ = 24
_FRAME = re.compile("[\u2500-\u259f]")
_QUESTION = re.compile(
    r"[\[(]y(?:es)?(?: ?[/|,] ?[\w\[\]]+)+[\])][ :?>]*(?:\[\w+\][ :]*)?$|\(y\)es\W+\(n\)o.*[:?\]]$"
    r"|\? *\(y\)$|\[y,n,.*\]\?$|^#\?$|\b(?:password|passphrase|passcode|enter a value)\b.*:$"
    r"|\b(?:trust|allow|approve|accept|proceed|continue|confirm|overwrite|are you sure)\b.*\?$"
    r"|^\w+: (?:remove|replace|descend)\b.*\?$",
    re.IGNORECASE,
)
_KEYS = re.compile(
    r"\b(?:enter|return)\W+(?:to )?(?:confirm|continue|select|save|accept|approve|proceed)\b"
    r"|\besc(?:ape)?\W+(?:to )?(?:cancel|close|go back|back)\b|\bpress (?:enter|return|any key)\b"
    r"|\ballow once\b|\(esc or n\)",
    re.IGNORECASE,
)
_CHOSEN = re.compile(r" *[❯›>●◉▸▶→] +(?:\d+[.)] |(?:yes|no|allow|deny|trust)\b)", re.IGNORECASE)
_MENU = re.compile(r"(?im)^(.*\buse arrow[ -]keys\b.*)(?:\n[ ❯›>].+)+\Z")
_STATUS_LINE = r"[^❯›>]* [|·] "
_PART_OF_A_DIALOG = re.compile(rf" |\d+[.)] |{_STATUS_LINE}")
_OPTION = re.compile(rf"(?i) *(?:\W )?(?:\d+[.)] |yes\b|no\b)|{_STATUS_LINE}")
_ENDS_IN_A_NOTICE = re.compile(r"checkyourinbox(?:\^\[\[201~)?$")


def dialog_on(screen: str) -> str | None:
    """A line of the dialog that the screen ends in, whichever program shows it.

    A program that scrolls leaves a dialog on the screen after it was answered. So one counts only
    while all that follows it is indented, or is another option or a status line.
    """
    lines = [line.rstrip() for line in _FRAME.sub(" ", screen).split("\n") if _has_text(line)]
    lines = lines[-_LINES_READ:]
    if not lines or _ENDS_IN_A_NOTICE.search("".join(lines[-2:]).replace(" ", "")):
        return None
    if menu := _MENU.search("\n".join(lines)):
        return menu[1]
    for below, line in enumerate(reversed(lines)):
        asks = _QUESTION.search(line) and (not below or all(map(_OPTION.match, lines[-below:])))
        if asks or _CHOSEN.match(line) or (below < 3 and _KEYS.search(line)):
            return line
        if not _PART_OF_A_DIALOG.match(line):
            break
    return None


def _has_text(line: str) -> bool:
    return bool(_FRAME.sub("", line).strip())
