"""Resource bindings: a name, an opaque tag and an exact URI. Nothing here acts on them."""

import ipaddress
import re
from dataclasses import dataclass

from runner.spec.node import Node

FIELDS = ("_tag", "uri")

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
    for key in FIELDS:
        if node.props.get(key) is None:
            raise node.error(f"resource binding '{name}' has no `{key}`")
    tag, uri = (node.string(node.props[key]) for key in FIELDS)
    if not tag:
        raise node.error(f"resource binding '{name}' has an empty `_tag`")
    if not is_absolute_uri(uri):
        raise node.error(
            f"the `uri` of resource binding '{name}' must be an exact absolute URI",
            "start it with a scheme, and write blanks and non-ASCII characters as %XX",
        )
    return Resource(name, tag, uri)
