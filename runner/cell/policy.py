"""`cellrun.kdl`: a corpus's optional settings."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from runner.spec.kdl import read_kdl
from runner.spec.node import Node
from runner.system.errors import suggestion

LOGIN_KINDS = ("api-key", "subscription")

_NODES = ("pass-env", "no-isolation", "login", "price")
_RATES = ("input", "output", "cache-read", "cache-write")


@dataclass(frozen=True)
class Price:
    """Dollars per million tokens."""

    input: float
    output: float
    cache_read: float
    cache_write: float


@dataclass(frozen=True)
class Policy:
    pass_env: tuple[str, ...] = ()
    """More of the operator's variables to give to cells. A name may end in `*`."""
    no_isolation: bool = False
    logins: Mapping[str, str] = field(default_factory=dict)
    """For each harness, which of `LOGIN_KINDS` pays."""
    prices: Mapping[str, Price] = field(default_factory=dict)


def read_policy(path: Path) -> Policy:
    if not path.exists():
        return Policy()
    top = read_kdl(path).allow(*_NODES)
    return Policy(
        pass_env=tuple(name for node in top.all("pass-env") for name in node.texts()),
        no_isolation=top.flag("no-isolation"),
        logins=_logins(top.optional("login")),
        prices={node.text(*_RATES): _price(node) for node in top.all("price")},
    )


def _logins(node: Node | None) -> dict[str, str]:
    if node is None:
        return {}
    logins = {key: node.string(value) for key, value in node.props.items()}
    node.allow().shape(0, "claude", "codex")
    for kind in logins.values():
        if kind not in LOGIN_KINDS:
            raise node.error(f"`{kind}` is not a kind of login", suggestion(kind, LOGIN_KINDS))
    return logins


def _price(node: Node) -> Price:
    def rate(name: str, default: float | None = None) -> float:
        value = node.props.get(name, default)
        if isinstance(value, bool) or not isinstance(value, int | float) or not 0 <= value < 1e6:
            raise node.error(
                f"`price` needs {name}=<dollars per million tokens>", "such as input=3"
            )
        return float(value)

    return Price(
        input=rate("input"),
        output=rate("output"),
        cache_read=rate("cache-read", rate("input")),
        cache_write=rate("cache-write", rate("input")),
    )
