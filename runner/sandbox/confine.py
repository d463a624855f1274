"""Confining a command: what it cannot see, and where it can write."""

import enum
import functools
import json
import os
import shutil
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from runner.sandbox import landlock
from runner.util import linux
from runner.util.python import own_command

WITHOUT = "CELLRUN_WITHOUT"
"""Names mechanisms to treat as missing, such as `bubblewrap,landlock`."""

# Without `--cap-drop ALL`, root could unmount what covers the judges.
_BUBBLEWRAP = ("--unshare-user", "--cap-drop", "ALL", "--ro-bind", "/", "/", "--dev", "/dev")
_OWN_PROCESSES = ("--unshare-pid", "--proc", "/proc", "--ro-bind", "/proc/sys", "/proc/sys")
_NOBODY = "65534"


class Isolation(enum.StrEnum):
    BUBBLEWRAP = "bubblewrap"
    LANDLOCK = "landlock"
    NONE = "none"


@dataclass(frozen=True)
class Sandbox:
    """Everything is read-only but for these paths. The rule for the longest path wins."""

    hidden: tuple[Path, ...] = ()
    readable: tuple[Path, ...] = ()
    writable: tuple[Path, ...] = ()
    overlays: Mapping[Path, Path] = field(default_factory=dict)
    """What to show, read-only, in place of each path. Only bubblewrap can do this."""
    routes: tuple[Path, ...] = ()
    """Paths whose links must lead where they do outside, even those in a hidden folder."""
    temporary: Path | None = None
    """The folder that stands in for /tmp."""
    shared_memory: Path | None = None
    """The one that stands in for /dev/shm, where a limit on disk can see it. Bubblewrap only."""
    own_processes: bool = True
    """Whether processes outside are out of sight and reach."""
    nests: bool = False
    """Whether something inside makes a sandbox of its own."""

    def wrap(
        self, isolation: Isolation, argv: Sequence[str], *, as_init: bool = False
    ) -> list[str]:
        """With `as_init` the command is pid 1 inside, which nothing there can kill."""
        if isolation is Isolation.NONE:
            return list(argv)
        if isolation is Isolation.LANDLOCK:
            rules = [(str(path), access) for path, access in self._rules]
            plan = json.dumps({"rules": rules, "own_processes": self.own_processes})
            return own_command("runner.sandbox.landlock", plan, *argv)
        flags = [*_BUBBLEWRAP, *(_OWN_PROCESSES if self.own_processes else ()), *self._mounts()]
        if self.nests and os.geteuid() == 0:
            # Without capabilities, root cannot map itself into a nested namespace; anyone else can.
            flags += ["--uid", _NOBODY, "--gid", _NOBODY]
        return [_bubblewrap() or "bwrap", *flags, *(["--as-pid-1"] if as_init else []), "--", *argv]

    @functools.cached_property
    def _rules(self) -> list[tuple[Path, str]]:
        rules = {
            path.resolve(): access
            for access, paths in (
                (landlock.READ, (*self.readable, *self.overlays)),
                (landlock.HIDE, self.hidden),
                (landlock.WRITE, self.writable),
            )
            for path in paths
            if os.path.exists(path) and not self._is_covered(path)
        }
        # Covering what is already hidden would show its name.
        kept = (it for it in rules.items() if {it[1], _rule_above(it[0], rules)} != {landlock.HIDE})
        return sorted(kept, key=lambda rule: rule[0].parts)

    def _is_covered(self, path: Path) -> bool:
        """A rule for it would show the original again."""
        return bool(self.overlays) and not self.overlays.keys().isdisjoint(path.resolve().parents)

    def _mounts(self) -> list[str]:
        mounts = ["--bind", str(self.shared_memory), "/dev/shm"] if self.shared_memory else []
        covers: list[str] = []
        shared_temporary = Path("/tmp").resolve()
        for path, access in self._rules:
            name = str(path)
            if access != landlock.HIDE:
                source = str(self.overlays.get(path, path))
                mounts += ["--bind" if access == landlock.WRITE else "--ro-bind", source, name]
            elif path == shared_temporary and self.temporary:
                mounts += ["--bind", str(self.temporary), name]
            elif path.is_dir():
                mounts += ["--tmpfs", name]
                covers += ["--remount-ro", name]
            elif path.exists():  # If it has gone meanwhile, bubblewrap would make it.
                mounts += ["--ro-bind", os.devnull, name]
        for link in self._hidden_links():
            mounts += ["--symlink", os.readlink(link), str(link)]
        return mounts + covers

    def _hidden_links(self) -> list[Path]:
        rules, links = dict(self._rules), {link for it in self.routes for link in _links_in(it)}
        return sorted(link for link in links if _rule_above(link, rules) == landlock.HIDE)


def _rule_above(path: Path, rules: Mapping[Path, str]) -> str | None:
    return next((rules[parent] for parent in path.parents if parent in rules), None)


def _links_in(path: Path) -> Iterator[Path]:
    """Each link that is followed on the way to a path that exists, by its own real place."""
    for step in (path, *path.parents) if os.path.exists(path) else ():
        if step.is_symlink():
            yield (link := step.parent.resolve() / step.name)
            yield from _links_in(link.parent / link.readlink())


@functools.cache
def best_isolation() -> Isolation:
    """The strongest mechanism that works here, found by trying it."""
    if _works([*_BUBBLEWRAP, *_OWN_PROCESSES]):
        return Isolation.BUBBLEWRAP
    if linux.available() and "landlock" not in os.environ.get(WITHOUT, "") and landlock.version():
        return Isolation.LANDLOCK
    return Isolation.NONE


@functools.cache
def loopback_only() -> list[str]:
    """A command prefix that leaves no network but loopback, or none if that cannot be had."""
    flags = ["--unshare-user", "--unshare-net", "--dev-bind", "/", "/"]
    return [_bubblewrap() or "bwrap", *flags, "--"] if _works(flags) else []


def _bubblewrap() -> str | None:
    usable = linux.available() and "bubblewrap" not in os.environ.get(WITHOUT, "")
    return shutil.which("bwrap") if usable else None


def _works(flags: list[str]) -> bool:
    if not (program := _bubblewrap()):
        return False
    trial = [program, *flags, "--", "/bin/sh", "-c", ":"]
    return subprocess.run(trial, capture_output=True, env={}, check=False).returncode == 0
