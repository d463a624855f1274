"""The bytes that keys send."""

from runner.util.errors import UserError, suggestion

RETURN = "\r"
ESCAPE = "\x1b"

_PLAIN = {
    "return": RETURN,
    "enter": RETURN,
    "tab": "\t",
    "escape": ESCAPE,
    "esc": ESCAPE,
    "space": " ",
    "backspace": "\x7f",
}
_CURSOR = {"up": "A", "down": "B", "right": "C", "left": "D", "home": "H", "end": "F"}
_EDITING = {"delete": 3, "pageup": 5, "pagedown": 6}
_MODIFIERS = {"shift": 1, "alt": 2, "ctrl": 4}


def pasted(text: str) -> str:
    return f"\x1b[200~{text}\x1b[201~"


def key(chord: str) -> str:
    """For a name such as `return`, `ctrl+c` or `alt+shift+left`, as xterm encodes it."""
    *held, name = chord.lower().split("+")
    for modifier in held:
        if modifier not in _MODIFIERS:
            raise UserError(f'Unknown modifier "{modifier}".', suggestion(modifier, [*_MODIFIERS]))
    code = 1 + sum(_MODIFIERS[modifier] for modifier in set(held))
    if name in _CURSOR:
        return f"\x1b[1;{code}{_CURSOR[name]}" if held else f"\x1b[{_CURSOR[name]}"
    if name in _EDITING:
        return f"\x1b[{_EDITING[name]};{code}~" if held else f"\x1b[{_EDITING[name]}~"
    if name not in _PLAIN and len(name) != 1:
        raise UserError(f'Unknown key "{name}".', suggestion(name, [*_PLAIN, *_CURSOR, *_EDITING]))
    text = _PLAIN.get(name, name)
    if "shift" in held:
        text = "\x1b[Z" if name == "tab" else text.upper()
    if "ctrl" in held and len(text) == 1 and (text == " " or "@" <= text.upper() <= "_"):
        text = chr(ord(text.upper()) & 0x1F)
    return f"\x1b{text}" if "alt" in held else text
