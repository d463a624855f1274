"""`file`, `json` and `committed`: facts about files in the catalog."""

import json
import os
import shlex
from pathlib import Path

from runner.cell.grammar.judges import Committed, Declarative, FileText, JsonField
from runner.evidence.verdict import JudgeState, Reason
from runner.judge.context import JudgeContext, Ruling
from runner.util.errors import UserError
from runner.util.files import is_inside, read_regular

LARGEST_FILE = 256 << 20

_IS_COMMITTED = """\
cd {folder} && export GIT_LITERAL_PATHSPECS=1 || exit
git ls-files --error-unmatch -- {name} >/dev/null || exit
changes=$(git status --porcelain --untracked-files=all -- {name}) || exit
hidden=$(git ls-files -v -- {name} | grep -v '^H')
[ -z "$changes$hidden" ] || {{ echo "$changes$hidden"; exit 1; }}
"""


class _BrokenError(Exception):
    pass


async def decide(check: Declarative, context: JudgeContext) -> Ruling:
    failures = []
    for fact in check.facts:
        try:
            holds = await _holds(fact, context)
        except _BrokenError as error:
            return Ruling(JudgeState.ERROR, str(error), broken=Reason.BROKEN_JUDGE)
        except UserError as error:
            context.say(f"{fact.path}: {error}")
            holds = False
        if not holds:
            failures.append(_describe(fact))
    if failures:
        return Ruling(JudgeState.FAILED, f"FAILED: {'; '.join(failures)}")
    return Ruling(JudgeState.PASSED, f"{len(check.facts)} check(s) passed")


async def _holds(fact: FileText | JsonField | Committed, context: JudgeContext) -> bool:
    path = context.catalog / fact.path
    if not is_inside(path, context.catalog):
        raise UserError("a link leads it out of the catalog")
    match fact:
        case FileText():
            content = _content(path)
            found = (text := fact.text.encode()) in content or text in content.replace(
                b"\r\n", b"\n"
            )
            return found == fact.wanted
        case JsonField():
            value = _field(path, fact.field)
            # In Python, True equals 1.
            if type(value) is not type(fact.value) or value != fact.value:
                raise UserError(f"the field is {json.dumps(value)[:200]}")
            return True
        case Committed():
            folder, name = (path, ".") if os.path.isdir(path) else (path.parent, path.name)
            script = _IS_COMMITTED.format(folder=shlex.quote(str(folder)), name=shlex.quote(name))
            if (code := await context.shell(script)) and (why := context.why_broken(code)):
                raise _BrokenError(why)
            return code == 0


def _content(path: Path) -> bytes:
    """A missing file lacks nothing: deleting it must not satisfy a check."""
    try:
        content = read_regular(path.resolve(), LARGEST_FILE + 1)
    except (OSError, RuntimeError) as error:
        raise UserError(getattr(error, "strerror", None) or str(error)) from error
    if len(content) > LARGEST_FILE:
        raise UserError(f"larger than the limit of {LARGEST_FILE >> 20} MiB")
    return content


def _field(path: Path, name: str) -> object:
    try:
        document = json.loads(_content(path))
    except (ValueError, RecursionError) as error:
        raise UserError(f"not JSON: {error}") from error
    if not isinstance(document, dict) or name not in document:
        raise UserError(f'no top-level field "{name}"')
    return document[name]


def _describe(fact: FileText | JsonField | Committed) -> str:
    match fact:
        case FileText():
            return f'{fact.path} {"has" if fact.wanted else "lacks"} "{fact.text}"'
        case JsonField():
            value = json.dumps(fact.value, ensure_ascii=False)
            return f'{fact.path} field "{fact.field}" is {value}'
        case Committed():
            return f"{fact.path} committed + clean"
