"""No home path, private token or secret, in any file or in any fixture's history."""

from __future__ import annotations

import os
import re
import tempfile
from collections.abc import Iterator
from pathlib import Path

from runner.check.repository import LARGEST_OBJECT, git_folders, read_history
from runner.check.scanner import Kind, Leak, Scanner
from runner.check.scope import Scope
from runner.spec.place import Place, SourceError
from runner.system.files import read_regular
from runner.system.git import git

TOKENS_VARIABLE = "PII_TOKENS"

_FIXES = {
    Kind.HOME_PATH: "use a relative path, $HOME or $CATALOG",
    Kind.PRIVATE_TOKEN: "remove it",
    Kind.SECRET: "revoke it and remove it; a key that is made up should say `fake` or `example`",
}
_REWRITE = "rewrite the history without it, then freeze the repository again with `cellrun freeze`"
_DECLARES_TOKENS = re.compile(r"""(?m)(?:^|;)[ \t]*private(?:[ \t]+|\\\n|"[^"\n]*"|[^\s;"/]+)+""")

_Found = list[tuple[Kind | None, SourceError]]


def home_path(scope: Scope) -> Iterator[SourceError]:
    return _of(scope, Kind.HOME_PATH)


def private_token(scope: Scope) -> Iterator[SourceError]:
    return _of(scope, Kind.PRIVATE_TOKEN)


def secret(scope: Scope) -> Iterator[SourceError]:
    return _of(scope, Kind.SECRET)


def scanner(scope: Scope) -> Iterator[SourceError]:
    """A scan that finds nothing means something only if it could have found something."""
    if fault := _self_test():
        yield Place(scope.target.root).error(
            f"the privacy scanner failed its own test: {fault}",
            "check that `git` is on PATH and that TMPDIR is writable",
        )
    yield from _of(scope, None)


def _of(scope: Scope, wanted: Kind | None) -> Iterator[SourceError]:
    return (problem for kind, problem in scope.once(_scan) if kind is wanted)


def _scan(scope: Scope) -> _Found:
    """A problem with no kind is something that could not be scanned."""
    written = os.environ.get(TOKENS_VARIABLE, "").strip()
    parts = re.split(r"[|,\n]" if re.search(r"[|,\n]", written) else r"\s", written)
    listed = [part.strip() for part in parts if part.strip()]
    looker = Scanner([*scope.policy.private, *listed], [written, *listed] if written else [])
    found: _Found = []
    repositories = git_folders(scope.files)
    packed = tuple(f"{folder}/objects/" for folder in repositories)
    for path in (each for each in scope.files if not str(each).startswith(packed)):
        try:
            for leak in _in_file(scope, looker, path):
                problem = Place(path, leak.line).error(f"this is {leak.what}", _FIXES[leak.kind])
                found.append((leak.kind, problem))
        except OSError as error:
            problem = Place(path).error(f"this cannot be scanned: {error.strerror}", "mend that")
            found.append((None, problem))
        except SourceError as problem:
            found.append((None, problem))
    for folder in repositories:
        try:
            found += _in_history(looker, folder)
        except SourceError as problem:
            found.append((None, problem))
    return found


def _in_file(scope: Scope, looker: Scanner, path: Path) -> Iterator[Leak]:
    for leak in looker.text(scope.tree.relative(path)):
        yield Leak(leak.kind, f"named with {leak.what}", 1)
    if path.is_symlink():
        for leak in looker.text(os.readlink(path)):
            yield Leak(leak.kind, f"a link to {leak.what}", 1)
    if not os.path.isfile(path) or (path.is_symlink() and path not in scope.cell_files):
        return
    if path.stat().st_size > LARGEST_OBJECT:
        raise Place(path).error(
            f"this is too large to scan: the limit is {LARGEST_OBJECT:,} bytes",
            "have git ignore it, or add an `ignore` to cellrun.kdl",
        )
    if path == scope.corpus.policy_file and not scope.policy_fault:
        yield from looker.text(_DECLARES_TOKENS.sub(_blank, scope.tree.text(path)))
    else:
        yield from looker.data(read_regular(path.resolve(), LARGEST_OBJECT))


def _blank(found: re.Match[str]) -> str:
    return "\n" * found[0].count("\n")


def _in_history(looker: Scanner, folder: Path) -> _Found:
    leaks = list(looker.history(folder))
    paths = read_history(folder).reachable if leaks else {}
    found: dict[tuple[Kind, str], SourceError] = {}
    for name, kind, leak in sorted(leaks, key=lambda each: each[0]):
        where = f"{paths[name]}:{leak.line}" if kind == "blob" and paths.get(name) else f"a {kind}"
        message = f"its history holds {leak.what}, in {where}"
        problem = Place(folder).error(f"{message} (`git show {name[:10]}`)", _REWRITE)
        found.setdefault((leak.kind, message), problem)
    return [(kind, problem) for (kind, _), problem in found.items()]


def _self_test() -> str | None:
    """Scan a clean history, then the same one with leaks that a later commit removed."""
    token = "canary-" + "token"
    planted = "\n".join(["/home/" + "canary/notes", token, "ghp_" + "0a" * 18])
    looker = Scanner([token])
    with tempfile.TemporaryDirectory(prefix="cellrun-check-") as name:
        folder = Path(name)

        def commit(text: str) -> bool:
            (folder / "file").write_text(text, encoding="utf-8")
            return _git(folder, "add", "-f", "file") and _git(folder, "commit", "-qm", "change")

        if not (_git(folder, "init", "-q", "--template=") and commit("clean")):
            return "git could not make a repository"
        if any(looker.history(folder / ".git")):
            return "it found a leak in a clean history"
        if not (commit(planted) and commit("clean again")):
            return "git could not commit"
        if {leak.kind for _, _, leak in looker.history(folder / ".git")} != set(Kind):
            return "it missed a leak that was planted in a history"
    return None


def _git(folder: Path, *args: str) -> bool:
    settings = (
        *("user.name=cellrun", "user.email=check@cellrun.invalid", "commit.gpgsign=false"),
        *(f"core.hooksPath={os.devnull}", "core.fsmonitor=false", "core.safecrlf=false"),
        "maintenance.auto=false",
    )
    return git(folder, *(word for each in settings for word in ("-c", each)), *args) is not None
