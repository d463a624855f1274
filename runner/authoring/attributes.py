"""The git attributes that make a commit hold the files of `cells/` byte for byte."""

from pathlib import Path

from runner.git.operator import git
from runner.util.errors import UserError
from runner.util.files import write_atomic
from runner.util.text import decode

FILE = Path("cells/.gitattributes")

_NO_FILTER = "-filter"
_VERBATIM = ("-text", _NO_FILTER, "-ident", "-working-tree-encoding")
_NAMES_PER_CALL = 1000
_REASON = "# Git must not convert or filter a cell's files: a clone would test something else."


def protect(corpus_root: Path) -> Path | None:
    """Add the rules that are missing. Returns the file, if it had to be written."""
    if not (rule := missing_rule(corpus_root)):
        return None
    path = corpus_root / FILE
    content = with_rule(corpus_root, rule)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        write_atomic(path.resolve(), content)
    except OSError as error:
        raise UserError(f"{path}: cannot be written: {error.strerror}") from error
    return path


def missing_rule(corpus_root: Path) -> str | None:
    """The line that the file lacks."""
    in_force: dict[str, str] = {}
    for line in filter(_is_for_every_file, _lines(corpus_root)):
        in_force |= {word.lstrip("-!").partition("=")[0]: word for word in line.split()[1:]}
    missing = [word for word in _VERBATIM if word not in in_force.values()]
    if _NO_FILTER in missing and _stores_filtered_files(corpus_root):
        missing.remove(_NO_FILTER)
    return " ".join(["*", *missing]) if missing else None


def with_rule(corpus_root: Path, rule: str) -> bytes:
    """The whole file. Git lets the last line win, so the user's narrower rules stay below."""
    lines = _lines(corpus_root)
    end = "\r\n" if any(line.endswith("\r\n") for line in lines) else "\n"
    at = max((n for n, line in enumerate(lines, 1) if _is_for_every_file(line)), default=0)
    if at and not lines[at - 1].endswith("\n"):
        lines[at - 1] += end
    lines[at:at] = [_REASON + end, rule + end]
    return "".join(lines).encode(errors="surrogateescape")


def _lines(corpus_root: Path) -> list[str]:
    path = corpus_root / FILE
    try:
        return decode(path.read_bytes(), "surrogateescape").splitlines(keepends=True)
    except FileNotFoundError:
        return []
    except OSError as error:
        raise UserError(f"{path}: cannot be read: {error.strerror}") from error


def _is_for_every_file(line: str) -> bool:
    return line.split()[:1] in (["*"], ["**"])


def _stores_filtered_files(corpus_root: Path) -> bool:
    """Without its filter, a file kept in Git LFS or git-crypt would check out as it is stored."""
    cells = corpus_root / FILE.parent
    names = (git(cells, "ls-files", "-z") or "").split("\0")[:-1]
    for start in range(0, len(names), _NAMES_PER_CALL):
        said = git(cells, "check-attr", "-z", "filter", "--", *names[start:][:_NAMES_PER_CALL])
        if set((said or "").split("\0")[2::3]) - {"unspecified", "unset"}:
            return True
    return False
