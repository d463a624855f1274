"""Links that an agent keeps to things outside the bus."""

import os

from runner.bus import header, names
from runner.bus.box import Box, read, read_all
from runner.util.errors import UserError

_SCHEME_LETTERS = frozenset("abcdefghijklmnopqrstuvwxyz0123456789+.-")


class Link:
    __slots__ = ("body", "name", "relation", "tags", "title", "url")

    def __init__(self, name: str, raw: str) -> None:
        fields, self.body = header.split(raw)
        self.name = name
        self.url = fields.get("url", "")
        self.title = fields.get("title")
        self.tags = header.split_list(fields.get("tags"))
        self.relation = fields.get("relation")


def add_link(
    box: Box, url: str, *, title: str | None, tags: list[str], relation: str | None, body: str
) -> str:
    scheme, colon, _ = url.partition(":")
    if not (scheme and colon and _SCHEME_LETTERS.issuperset(scheme)):
        raise UserError(f"{url!r} is not a URL", "start it with a scheme, such as https: or file:")
    fields = {"url": url, "title": title, "tags": ", ".join(tags), "relation": relation}
    content = header.compose(fields, body)
    return names.publish(box.links, content if body else content.removesuffix("\n"))


def links(box: Box) -> list[Link]:
    return [Link(each.name, each.raw) for each in read_all(box.links, names.names_in(box.links))]


def find_link(box: Box, name: str) -> Link:
    if names.is_name(name) and (found := read(box.links, name)):
        return Link(name, found.raw)
    raise UserError(f"no resource {name!r} for {box.id}", "`st2 resource ls` lists the file names")


def remove_link(box: Box, name: str) -> None:
    os.unlink(os.path.join(box.links, find_link(box, name).name))
