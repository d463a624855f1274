"""Finding launches of an agent CLI in text: shell, a program, or a prompt in English."""

import re
import shlex
from collections.abc import Iterator, Mapping

from runner.harness.base import Harness, Launch
from runner.harness.table import HARNESSES
from runner.spec import shell
from runner.util.text import line_at

Known = Mapping[str, Harness]

_DEEPEST = 8
_RUN_A_STRING = ("eval", "tmux", "screen", "script", "su", "ssh", "watch")
_RUN_THE_REST = ("pty", "st2", "sudo", "npx", "bunx", "mise", "bwrap", "flock", *_RUN_A_STRING)
_PACKAGES = {harness.package: name for name, harness in HARNESSES.items()}
_HEREDOC = re.compile(r"^(.*)<<-?\s*\\?['\"]?(\w+)['\"]?(.*)\n((?s:.*?))^\t*\2$", re.MULTILINE)
_WRITES_A_SCRIPT = re.compile(r"\.(?:ba)?sh\b|(?<![\w./-])(?:ba)?sh\b")
_SPAWN = (
    r"""(?m)^(?![ \t]*(?:#|//)).*?(?:\(\s*\[?|=\s*\[)\s*["'](NAMES)["']\s*,"""
    r"""\s*\[?(\s*["'](?:-|exec|run)[^\]]{0,2000})\]"""
)
_ARGUMENT = re.compile(r"""f?"((?:\\.|[^"\\])*)"|f?'((?:\\.|[^'\\])*)'|([^\s,]+)""")
DENIAL = re.compile(
    r"(?i)\b(?:never|not|no|nor|without|instead of|rather than|avoid|stop|cannot)\b|n['’]t\b"
)
_CLAUSE_END = re.compile(r"[.;!?]\s|\n\s*\n|\n\s*[-*\d]|,\s+(?:but|so|then|just|and then)\b")
_COMMAND = re.compile(
    rf"""(?<![\w/.@-])({"|".join(HARNESSES)})(?= +(?:--?[a-z]|exec\b|run\b|["']))"""
)
_WORD = re.compile(r"""(?:[ \t]|\\\n)+((?:"(?:\\.|[^"\\])*"|'[^']*'|[^\s"'`;|&)\\])+)""")
_ORDER = re.compile(r"(?i)\b(?:run|exec|execute|launch|start|spawn|invoke|call|use)\b[^.]{0,30}$")


def may_launch(text: str, known: Known) -> bool:
    return any(name in text for name in known)


def launches_in_shell(
    text: str, known: Known, depth: int = 0
) -> Iterator[tuple[int, Launch, bool]]:
    """Each launch that would call a model, with its line and whether the script itself runs it.

    The others are handed to a program such as `pty run`, or written into a script.
    """
    if depth > _DEEPEST or not may_launch(text, known):
        return
    own = shell.functions(text)
    inner: list[tuple[int, str]] = []
    for call in shell.calls(text):
        words = [_PACKAGES.get(re.sub(r"(?<=.)@[^/]*$", "", word), word) for word in call.words]
        if call.program in known and (call.wrapped or call.words[0] not in own):
            launch = known[call.program].read_launch(call.words[1:])
            yield from [] if launch.utility else [(call.line, launch, depth == 0)]
        elif call.program in _RUN_THE_REST:
            inner += ((call.line, rest) for rest in _handed_on(call.program, words[1:], known))
    for found in _HEREDOC.finditer(text):
        if found[4].startswith("#!") or _WRITES_A_SCRIPT.search(found[1] + found[3]):
            inner.append((line_at(text, found.start(4)), found[4]))
    for first, script in inner:
        for line, launch, _ in launches_in_shell(script, known, depth + 1):
            yield first + line - 1, launch, False


def launches_in_program(text: str, known: Known) -> Iterator[tuple[int, Launch]]:
    """An argument list that is written out, as `subprocess.run` and `spawn` take."""
    for found in re.finditer(_SPAWN.replace("NAMES", "|".join(known)), text):
        parts = _ARGUMENT.findall(found[2])
        words = [
            "$@" if code[:1] in ("*", ".") else "$_" if code else a + b for a, b, code in parts
        ]
        if not (launch := known[found[1]].read_launch(words)).utility:
            yield line_at(text, found.start(1)), launch


def launches_told(text: str, depth: int = 0) -> Iterator[tuple[int, Launch]]:
    """Each launch that the text tells its reader to make, with its offset."""
    end = 0
    for found in _COMMAND.finditer(text):
        if found.start() < end:
            continue
        words, end = _arguments(text, found.end())
        launch = HARNESSES[found[1]].read_launch(words)
        before = clause_before(text, found.start())
        is_order = _ORDER.search(before) or " " in (launch.prompt or "")
        if words and is_order and not launch.utility and not DENIAL.search(before):
            yield found.start(), launch
            nested = launches_told(launch.prompt or "", depth + 1) if depth < _DEEPEST else ()
            yield from ((found.start(), each) for _, each in nested)


def clause_before(text: str, offset: int) -> str:
    return str(_CLAUSE_END.split(text[max(0, offset - 100) : offset])[-1])


def _arguments(text: str, at: int) -> tuple[list[str], int]:
    """A command in a sentence ends with the sentence, its code span, or the next command."""
    words: list[str] = []
    while (word := _WORD.match(text, at)) and word[1] not in HARNESSES:
        at, bare = word.end(), word[1].rstrip(".,")
        words += shlex.split(bare)
        if bare != word[1] and bare:
            break
    return words, at


def _handed_on(program: str, words: list[str], known: Known) -> list[str]:
    """The scripts that a program such as `pty run` or `tmux` is given to run."""
    if "--" in words:
        return [shlex.join(words[words.index("--") + 1 :])]
    if program in ("pty", "st2"):
        return []
    # A harness's name with nothing after it is more likely the name of a session or a user.
    starts = [at for at, word in enumerate(words[:-1]) if word in known]
    if starts and program != "tmux":
        return [shlex.join(words[starts[-1] :])]
    return [word for word in words if " " in word and program in _RUN_A_STRING]
