"""Landlock, for hosts that forbid user namespaces. As a program: confine, then exec a command.

Landlock can only allow, so a path is hidden by allowing everything beside it and beside each of
its parents. Folders stay listable: names are visible, and contents are not.
"""

from __future__ import annotations

import ctypes
import os
import struct

from runner.util import linux, quickjson
from runner.util.python import replace_process

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

HIDE, READ, WRITE = "hide", "read", "write"

_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_PR_CAPBSET_DROP, _PR_SET_NO_NEW_PRIVS = 24, 38
_EXECUTE, _WRITE_FILE, _READ_FILE, _READ_DIR, _TRUNCATE = 1, 2, 4, 8, 1 << 14
_ALL = (1 << 15) - 1
_FOR_FILES = _EXECUTE | _WRITE_FILE | _READ_FILE | _TRUNCATE
_RIGHTS = {HIDE: 0, READ: _EXECUTE | _READ_FILE, WRITE: _ALL}
_SCOPE_SOCKETS_AND_SIGNALS = 3
_DEVICES = ("null", "zero", "full", "random", "urandom", "tty", "ptmx", "pts", "shm")

_OLDEST_USABLE = 3  # The first that can deny truncation.
_FIRST_WITH_SCOPES = 6


def version() -> int:
    """The kernel's Landlock ABI, or 0 if it has none that we can use."""
    abi: int = linux.libc.syscall(_CREATE_RULESET, None, ctypes.c_size_t(0), 1)
    return abi if abi >= _OLDEST_USABLE else 0


def main(args: list[str]) -> int:
    plan = quickjson.loads(args[0].encode())
    devices = {"/dev": HIDE} | {f"/dev/{name}": WRITE for name in _DEVICES}
    _confine({"/": READ} | devices | dict(plan["rules"]), scoped=plan["own_processes"])
    replace_process(args[1:], os.environ)


def _confine(rules: dict[str, str], *, scoped: bool) -> None:
    scopes = _SCOPE_SOCKETS_AND_SIGNALS if scoped and version() >= _FIRST_WITH_SCOPES else 0
    handled = struct.pack("QQQ", _ALL, 0, scopes)
    size = ctypes.c_size_t(len(handled))
    ruleset = linux.checked(linux.libc.syscall(_CREATE_RULESET, handled, size, 0))
    for path, rights in [("/", _READ_DIR), *_grants("/", rules, READ)]:
        _allow(ruleset, path, rights)
    _drop_capabilities()
    linux.prctl(_PR_SET_NO_NEW_PRIVS, 1)
    linux.checked(linux.libc.syscall(_RESTRICT_SELF, ruleset, 0))
    os.close(ruleset)


def _grants(path: str, rules: dict[str, str], inherited: str) -> Iterator[tuple[str, int]]:
    """Rights to grant at and below `path`. A folder that holds a stricter rule is opened up."""
    access = rules.get(path, inherited)
    prefix = path.rstrip("/") + "/"
    below = {other: rule for other, rule in rules.items() if other.startswith(prefix)}
    below.pop(path, None)
    names = {other[len(prefix) :].split("/")[0] for other in below}
    if any(_RIGHTS[rule] < _RIGHTS[access] for rule in below.values()):
        names.update(os.listdir(path) if os.access(path, os.R_OK) else ())
    elif access != HIDE:
        yield path, _RIGHTS[access]
    for name in names:
        if not os.path.islink(prefix + name):
            yield from _grants(prefix + name, below, access)


def _allow(ruleset: int, path: str, rights: int) -> None:
    try:
        descriptor = os.open(path, os.O_PATH | os.O_NOFOLLOW)
    except OSError:
        return
    rule = struct.pack("=Qi", rights if os.path.isdir(path) else rights & _FOR_FILES, descriptor)
    linux.checked(linux.libc.syscall(_ADD_RULE, ruleset, 1, rule, 0))
    os.close(descriptor)


def _drop_capabilities() -> None:
    """Root could otherwise reach a hidden file through a block device or a file handle."""
    for capability in range(64):
        try:
            linux.prctl(_PR_CAPBSET_DROP, capability)
        except OSError:
            break
    linux.checked(linux.libc.capset(struct.pack("Ii", 0x20080522, 0), bytes(24)))
