"""The `tests` judge as a cell declares it."""

from dataclasses import dataclass

from runner.cell.grammar.terms import (
    KnownIds,
    catalog_path,
    command_in,
    paths_below,
    relative_file,
)
from runner.cell.variant import NamedFile
from runner.spec.node import Node
from runner.spec.place import Place
from runner.util.text import one_line, read_text

_LARGEST_LIST = 32 << 20


@dataclass(frozen=True)
class Tests:
    """Its paths and globs are relative to $CATALOG."""

    workspace: str
    command: str
    held_out: tuple[NamedFile, ...]
    """Folders to lay over the workspace."""
    names: tuple[str, ...]
    lists: tuple[NamedFile, ...]
    """Files of more names, one to a line."""
    restored: tuple[str, ...]
    """What is put back as the fixture has it, besides the usual test configuration."""
    kept: tuple[str, ...]
    """Test configuration that stays as the team left it."""
    removed: tuple[str, ...]
    place: Place

    def required(self) -> list[str]:
        """The tests that must pass. This reads the lists."""
        lines = (
            it for file in self.lists for it in read_text(file.source, _LARGEST_LIST).split("\n")
        )
        return list(dict.fromkeys(filter(None, map(one_line, (*self.names, *lines)))))


def read_tests(judge: Node, ids: KnownIds) -> Tests:
    node = judge.required("tests")
    node.allow("command", "held-out", "must-pass", "must-pass-file", "restore", "keep", "remove")
    workspace = catalog_path(node, node.label())
    return Tests(
        workspace=workspace,
        command=command_in(node),
        held_out=tuple(map(relative_file, node.all("held-out"))),
        names=node.texts_of("must-pass"),
        lists=tuple(map(relative_file, node.all("must-pass-file"))),
        restored=paths_below(node, "restore", workspace),
        kept=paths_below(node, "keep", workspace),
        removed=paths_below(node, "remove", workspace),
        place=node.required("command").place,
    )
