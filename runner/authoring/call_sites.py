"""Where a shell script makes each call, and whether the call would be the same on its own."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

from runner.spec import shell

if TYPE_CHECKING:
    from tree_sitter import Node

COMPUTED = "its arguments are computed"
_SOMETIMES = "it ran only in some cases"
_MAY_FAIL = "it may be meant to fail"
_INPUT = "the caller gave it input"
_OUTPUT = "the caller used its output"
_FOLDER = "it ran in another folder"
_TRANSPARENT = ("program", "compound_statement", "subshell", "do_group", "for_statement")
_OWN_FOLDER = ("subshell", "command_substitution", "process_substitution", "program")
_ONLY_SHOW = ("tee", "tail", "head", "cat", "sed")
_CARRY_ON = ("true", ":", "echo", "printf", "continue")
_ROOT = re.compile(r"\$(?:\w+|\{[^}]*\}|\(.*\))(?:/\.\.)?/?")
_ASSIGNMENT = re.compile(r"\w+=")


@dataclass(frozen=True)
class CallSite:
    call: shell.ShellCall
    variables: tuple[str, ...]
    """The `NAME=value` words in front of it, unquoted."""
    loops: tuple[tuple[str, str], ...]
    """The variable and the list of each `for` around it, innermost first."""
    obstacle: str | None
    """What the script around it did for it, which a command on its own would lack."""


def call_sites(script: str) -> Iterator[CallSite]:
    found = list(shell.commands(script))
    surroundings = _Surroundings(found)
    for node, call in found:
        written = shell.words_of(node)
        in_front = written[: len(written) - len(call.words)]
        assigned = [
            f"{_field(each, 'name')}={_field(each, 'value')}"
            for each in node.children
            if each.type == "variable_assignment"
        ]
        yield CallSite(
            call,
            (*assigned, *filter(_ASSIGNMENT.match, in_front)),
            tuple(_loop(each) for each in _ancestors(node) if each.type == "for_statement"),
            COMPUTED if "xargs" in in_front else surroundings.obstacle(node),
        )


class _Surroundings:
    def __init__(self, commands: list[tuple[Node, shell.ShellCall]]) -> None:
        self._moves = [each for each in commands if each[1].program in ("cd", "pushd")]
        self._callers: dict[str, list[Node]] = {}
        for node, call in commands:
            self._callers.setdefault(call.words[0], []).append(node)

    def obstacle(self, node: Node) -> str | None:
        if self._has_left_the_root(node):
            return _FOLDER
        while parent := node.parent:
            if parent.type == "function_definition":
                return None if self._always_runs(_field(parent, "name")) else _SOMETIMES
            if _is_negated_test(node):
                node = parent.parent or parent
                continue
            if found := _obstacle_in(parent, node):
                return found
            node = parent
        return None

    def _always_runs(self, function: str) -> bool:
        callers = self._callers.get(function, [])
        self._callers[function] = []  # A function that calls itself does not start itself.
        try:
            return any(self.obstacle(caller) is None for caller in callers)
        finally:
            self._callers[function] = callers

    def _has_left_the_root(self, node: Node) -> bool:
        """A script's own `cd "$variable"` is taken to go to the corpus's root."""
        for move, call in reversed(self._moves):
            scope = next(each for each in _ancestors(move) if each.type in _OWN_FOLDER)
            if move.end_byte <= node.start_byte < scope.end_byte:
                return scope.type != "program" or not _ROOT.fullmatch(call.words[-1])
        return False


def _obstacle_in(parent: Node, node: Node) -> str | None:
    match parent.type:
        case "list":
            return _obstacle_in_list(parent, node)
        case "pipeline":
            if node != parent.named_child(0):
                return _INPUT
            shown = all(_program(each) in _ONLY_SHOW for each in parent.named_children[1:])
            return None if shown else _OUTPUT
        case "redirected_statement":
            redirects = [each for each in parent.named_children if each != node]
            return _INPUT if any(shell.text_of(it).startswith("<") for it in redirects) else None
        case "command_substitution" | "process_substitution":
            return _OUTPUT
        case "negated_command":
            return _MAY_FAIL
        case "if_statement" | "while_statement" if node == parent.named_child(0):
            return _MAY_FAIL
        case other:
            return None if other in _TRANSPARENT else _SOMETIMES


def _obstacle_in_list(parent: Node, node: Node) -> str | None:
    left, right = parent.named_children[0], parent.named_children[-1]
    if any(each.type == "||" for each in parent.children):
        if node == right:
            return _SOMETIMES
        return _MAY_FAIL if _program(right) in _CARRY_ON else None
    # In `a.sh && b.sh`, both ran unless the check had already failed.
    if node == right:
        return None if "/" in _program(left) else _SOMETIMES
    return None if "/" in _program(right) else _MAY_FAIL


def _is_negated_test(node: Node) -> bool:
    """As in `if ! check; then exit 1; fi`."""
    negation = node.parent
    if not negation or negation.type != "negated_command" or not (branch := negation.parent):
        return False
    return branch.type == "if_statement" and negation == branch.named_child(0)


def _program(node: Node) -> str:
    """As written, of the last command in a list, or of the one that is redirected."""
    while node.type in ("list", "redirected_statement"):
        node = node.named_children[-1 if node.type == "list" else 0]
    return _field(node, "name") if node.type == "command" else ""


def _loop(node: Node) -> tuple[str, str]:
    values = node.children_by_field_name("value")
    return _field(node, "variable"), " ".join(map(shell.text_of, values))


def _field(node: Node, name: str) -> str:
    child = node.child_by_field_name(name)
    return shell.unquoted(child) if child else ""


def _ancestors(node: Node) -> Iterator[Node]:
    while parent := node.parent:
        yield (node := parent)
