"""`hermetic` and `limits`, which a cell and `cellrun.kdl` may both hold."""

import re
from collections.abc import Mapping

from runner.spec.node import Node, Value

DEFAULT_LIMITS: Mapping[str, int] = {
    "memory": 16 << 30,
    "processes": 4000,
    "disk": 20 << 30,
    "mail": 256 << 20,
}
"""Bytes, but for the processes. Each is for a whole team."""

_UNITS = {"KB": 10**3, "MB": 10**6, "GB": 10**9, "KiB": 1 << 10, "MiB": 1 << 20, "GiB": 1 << 30}
_HOST = re.compile(r"(?:(?:\*\.)?[a-z0-9_](?:[a-z0-9_.-]*[a-z0-9])?|\[[0-9a-f:]+\])(?::(\d{1,5}))?")
LOOPBACK = ("localhost", "127.0.0.1", "::1")


def read_hermetic(node: Node | None) -> tuple[str, ...] | None:
    """The hosts that it allows, or None without the node."""
    if node is None:
        return None
    if node.args:
        hint = 'write `hermetic` or `hermetic { allow "HOST"; }`, or leave it out'
        raise node.error("`hermetic` takes no value", hint)
    lines = node.shape(0).allow("allow").all("allow")
    return tuple(_host(line, written) for line in lines for written in line.texts())


def read_limits(node: Node | None) -> dict[str, int]:
    if node is None:
        return {}
    given = node.allow().shape(0, *DEFAULT_LIMITS).props
    return {
        name: node.whole_number(value, 1, 10**6)
        if name == "processes"
        else _size(node, name, value)
        for name, value in given.items()
    }


def _host(node: Node, written: str) -> str:
    found = _HOST.fullmatch(written.lower())
    if not found or not 0 < int(found[1] or 1) < 1 << 16:
        raise node.error(
            f"`{written}` is not a host", 'write "pypi.org", "*.x.org" or "x.org:8443"'
        )
    if found[0].strip("[]") in LOOPBACK:
        raise node.error("a server on this machine needs its port", f'write "{written}:8080"')
    return found[0]


def _size(node: Node, name: str, value: Value) -> int:
    found = re.fullmatch(rf"([0-9]{{1,9}}(?:\.[0-9]+)?) ?({'|'.join(_UNITS)})", str(value))
    if not found or not (size := int(float(found[1]) * _UNITS[found[2]])):
        raise node.error(f"`{name}` takes a size", f'write {name}="500MB" or {name}="8GiB"')
    return size
