"""No home path, private token or secret, in any file or in any fixture's history."""

import os
import re
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from runner.check.history import LARGEST_OBJECT, git_folders, read_history
from runner.check.problem import Doubt
from runner.check.scanner import Leak, LeakKind, Scanner
from runner.check.scope import Scope
from runner.git.repository import Repository
from runner.spec.place import Place, SourceError
from runner.util.errors import UserError
from runner.util.files import read_regular

TOKENS_VARIABLE = "PII_TOKENS"

_FIXES = {
    LeakKind.HOME_PATH: "use a relative path, $HOME or $CATALOG",
    LeakKind.PRIVATE_TOKEN: "remove it",
    LeakKind.SECRET: "revoke it and remove it; a made-up key should say `fake` or `example`",
}
_REWRITE = "rewrite the history without it, then freeze the repository again with `cellrun freeze`"
_DECLARES_TOKENS = re.compile(r"""(?m)(?:^|;)[ \t]*private(?:[ \t]+|\\\n|"[^"\n]*"|[^\s;"/]+)+""")

_Found = list[tuple[LeakKind | None, SourceError]]


def scanner(scope: Scope) -> Iterator[SourceError]:
    """A scan that finds nothing means something only if it could have found something."""
    if fault := _self_test():
        yield Place(scope.target.root).error(
            f"the privacy scanner failed its own test: {fault}",
            "check that `git` is on PATH and that TMPDIR is writable",
        )
    yield from leaks(None)(scope)


def leaks(wanted: LeakKind | None) -> Callable[[Scope], Iterator[SourceError]]:
    return lambda scope: (problem for kind, problem in scope.once(_scan) if kind is wanted)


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
                place, message = Place(path, leak.line), f"this is {leak.what}"
                found.append((leak.kind, _problem(leak, place, message, _FIXES[leak.kind])))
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
    leaked = list(looker.history(folder))
    paths = read_history(folder).reachable if leaked else {}
    found: dict[tuple[LeakKind, str], SourceError] = {}
    for name, kind, leak in sorted(leaked, key=lambda each: (not each[2].is_sure, each[0])):
        where = f"{paths[name]}:{leak.line}" if kind == "blob" and paths.get(name) else f"a {kind}"
        message = f"its history holds {leak.what}, in {where}"
        problem = _problem(leak, Place(folder), f"{message} (`git show {name[:10]}`)", _REWRITE)
        found.setdefault((leak.kind, message), problem)
    return [(kind, problem) for (kind, _), problem in found.items()]


def _problem(leak: Leak, place: Place, message: str, hint: str) -> SourceError:
    if leak.is_sure:
        return place.error(message, hint)
    return Doubt(place, f"{message}, unless it is only an example", hint)


def _self_test() -> str | None:
    """Scan a clean history, then the same one with leaks that a later commit removed."""
    token = "canary-" + "token"
    planted = "\n".join(["/home/" + "canary/notes", token, "ghp_" + "0a" * 18])
    author = ("-c", "user.name=cellrun", "-c", "user.email=check@cellrun.invalid")
    with tempfile.TemporaryDirectory(prefix="cellrun-check-") as name:
        repository = Repository.create(Path(name, ".git"), Path(name))

        def leaks_after(*versions: str) -> set[LeakKind]:
            for text in versions:
                Path(name, "file").write_text(text, encoding="utf-8")
                repository.run("add", "file")
                repository.run(*author, "-c", "maintenance.auto=false", "commit", "-qm", "change")
            return {leak.kind for _, _, leak in Scanner([token]).history(repository.git_dir)}

        try:
            if leaks_after("clean"):
                return "it found a leak in a clean history"
            if leaks_after(planted, "clean again") != set(LeakKind):
                return "it missed a leak that was planted in a history"
        except UserError:
            return "git could not make a repository"
    return None
