"""Resource bindings: a name, an opaque tag, an exact URI and perhaps a relation to it."""

import ipaddress
import re
from dataclasses import dataclass

from runner.spec.labels import reason_problem
from runner.spec.node import Node

FIELDS = ("_tag", "uri", "relation", "reason")

_REQUIRED = FIELDS[:2]
_RELATION = re.compile(r"(?=.{1,64}\Z)[a-z0-9]+(?:-[a-z0-9]+)*")

# RFC 3986, section 3. Libraries normalise a URI or accept more than this, and a binding is exact.
_PLAIN = r"[A-Za-z0-9._~!$&'()*+,;=-]|%[0-9A-Fa-f]{2}"
_URI = re.compile(
    rf"""[A-Za-z][A-Za-z0-9+.-]*+:
    (?: //(?:(?:{_PLAIN}|:)*+@)? (?:\[(?P<literal>[^\]]*+)\]|(?:{_PLAIN})*+) (?::[0-9]*+)?
        (?=[/?\#]|\Z)
      | (?!//) )
    (?:{_PLAIN}|[:@/?])*+
    (?:\#(?:{_PLAIN}|[:@/?])*+)?""",
    re.VERBOSE,
)
_FUTURE_ADDRESS = re.compile(r"[vV][0-9A-Fa-f]+\.[A-Za-z0-9._~!$&'()*+,;=:-]+")


@dataclass(frozen=True)
class Resource:
    name: str
    tag: str
    uri: str
    relation: str | None = None
    reason: str | None = None

    def to_json(self) -> dict[str, str | None]:
        related = {"relation": self.relation, "reason": self.reason} if self.relation else {}
        return {"name": self.name, "_tag": self.tag, "uri": self.uri, **related}


def read_resources(agent: Node) -> tuple[Resource, ...]:
    """Sorted by name."""
    found: dict[str, Resource] = {}
    for node in agent.all("resource"):
        resource = _resource(node)
        if found.setdefault(resource.name, resource) is not resource:
            raise node.error(f"duplicate resource binding '{resource.name}'")
    return tuple(found[name] for name in sorted(found))


def is_absolute_uri(text: str) -> bool:
    if not (match := _URI.fullmatch(text)):
        return False
    if (literal := match["literal"]) is None or _FUTURE_ADDRESS.fullmatch(literal):
        return True
    try:
        return ipaddress.IPv6Address(literal).scope_id is None
    except ValueError:
        return False


def _resource(node: Node) -> Resource:
    for key in node.props:
        if key not in FIELDS:
            raise node.error(f"resource binding has unsupported property `{key}`")
    if node.children:
        raise node.error("a resource binding takes no children")
    if not (name := node.label(*FIELDS)):
        raise node.error("a resource binding needs a name")
    for key in _REQUIRED:
        if node.props.get(key) is None:
            raise node.error(f"resource binding '{name}' has no `{key}`")
    tag, uri = (node.string(node.props[key]) for key in _REQUIRED)
    if not tag:
        raise node.error(f"resource binding '{name}' has an empty `_tag`")
    if not is_absolute_uri(uri):
        raise node.error(
            f"the `uri` of resource binding '{name}' must be an exact absolute URI",
            "start it with a scheme, and write blanks and non-ASCII characters as %XX",
        )
    return Resource(name, tag, uri, *_relation(node, f"resource binding '{name}'"))


def _relation(node: Node, binding: str) -> tuple[str | None, str | None]:
    for given, needed in (("relation", "reason"), ("reason", "relation")):
        if given in node.props and not isinstance(node.props.get(needed), str):
            raise node.error(f"{binding} with `{given}` must also declare string `{needed}`")
    relation, reason = node.option("relation"), node.option("reason")
    if relation is not None and not _RELATION.fullmatch(relation):
        raise node.error(f"{binding}: `relation` must be ASCII kebab-case of 1..64 bytes")
    if reason is not None and (problem := reason_problem(reason)):
        raise node.error(f"{binding}: {problem}")
    return relation, reason
