"""The judges that a cell declares, and their grammar."""

import hashlib
import re
from collections.abc import Callable
from dataclasses import dataclass

from runner.cell.grammar import bus_rules, ownership_rules, protocol_rules
from runner.cell.grammar.rubric import Rubric, read_rubric
from runner.cell.grammar.terms import KnownIds, catalog_path
from runner.cell.grammar.tests import Tests, read_tests
from runner.cell.owner import Owner
from runner.spec.node import Node
from runner.spec.place import Place

DEFAULT_TIMEOUT = 120.0
RUBRIC_TIMEOUT = 600.0


@dataclass(frozen=True)
class Shell:
    command: str
    place: Place


@dataclass(frozen=True)
class Ask:
    seat: str
    prompt: str
    place: Place


@dataclass(frozen=True)
class FileText:
    path: str
    text: str
    wanted: bool


@dataclass(frozen=True)
class JsonField:
    path: str
    field: str
    value: str | int | bool


@dataclass(frozen=True)
class Committed:
    path: str


@dataclass(frozen=True)
class Declarative:
    facts: tuple[FileText | JsonField | Committed, ...]


Rule = bus_rules.BusRule | ownership_rules.OwnershipRule | protocol_rules.ProtocolRule


@dataclass(frozen=True)
class Rules:
    """Bus, ownership and protocol rules, which need only the evidence."""

    rules: tuple[Rule, ...]


Check = Shell | Tests | Ask | Declarative | Rules | Rubric


@dataclass(frozen=True)
class Judge:
    id: str
    """Made from the name alone, so it survives reordering."""
    name: str
    check: Check
    timeout: float
    signal: bool
    place: Place

    @property
    def owner(self) -> Owner:
        return Owner.judge(self.id)

    @property
    def launcher(self) -> Owner:
        """Whose model, if any, gives this judge's verdict."""
        return Owner(self.check.seat) if isinstance(self.check, Ask) else self.owner


def read_judges(block: Node, ids: KnownIds) -> tuple[Judge, ...]:
    judges: dict[str, Judge] = {}
    for node in block.shape(0).allow("judge").children:
        name = node.label()
        identifier = _slug(name)
        if identifier in judges and judges[identifier].name != name:
            identifier += "-" + hashlib.sha256(name.encode()).hexdigest()[:6]
        if identifier in judges:
            first = judges[identifier].place.line
            raise node.error(f"the judge on line {first} has this name too", "rename one of them")
        node.allow("timeout", "signal", *_FLAVOUR_OF)
        usual = RUBRIC_TIMEOUT if node.all("rubric") else DEFAULT_TIMEOUT
        timeout = node.duration_of("timeout", usual)
        if not timeout:
            raise node.required("timeout").error("a judge needs some time", 'write timeout "120s"')
        check = _read_check(node, ids)
        signal = node.flag("signal")
        judges[identifier] = Judge(identifier, name, check, timeout, signal, node.place)
    return tuple(judges.values())


def _slug(name: str) -> str:
    words = "-".join(re.findall("[a-z0-9]+", name.lower()))
    cut = words if len(words) <= 48 else words[:49].rpartition("-")[0] or words[:48]
    return cut or hashlib.sha256(name.encode()).hexdigest()[:6]


def _read_check(judge: Node, ids: KnownIds) -> Check:
    nodes = judge.all(*_FLAVOUR_OF)
    if not nodes:
        raise judge.error("this judge checks nothing", f"add one of: {', '.join(_FLAVOUR_OF)}")
    for node in nodes:
        if _FLAVOUR_OF[node.name] is not _FLAVOUR_OF[nodes[0].name]:
            raise node.error(
                f"`{node.name}` cannot share a judge with `{nodes[0].name}`",
                "move it to a judge of its own",
            )
    return _FLAVOUR_OF[nodes[0].name](judge, ids)


def _shell(judge: Node, ids: KnownIds) -> Shell:
    node = judge.required("exec")
    if not node.text().strip():
        raise node.error("an empty command would always pass", "name the script that judges")
    return Shell(node.text(), node.place)


def _ask(judge: Node, ids: KnownIds) -> Ask:
    node = judge.required("ask").allow()
    if len(node.args) != 2:
        raise node.error("`ask` takes a seat and a question", 'write ask "judge" "PASS if ..."')
    seat, prompt = node.texts()
    return Ask(seat, prompt, node.place)


def _declarative(judge: Node, ids: KnownIds) -> Declarative:
    return Declarative(tuple(_fact(node) for node in judge.all("file", "json", "committed")))


def _fact(node: Node) -> FileText | JsonField | Committed:
    match node.name, node.allow().shape(None).args:
        case "file", (str(path), "has" | "lacks" as verb, str(text)) if text:
            return FileText(catalog_path(node, path), text, wanted=verb == "has")
        case "json", (str(path), "field", str(field), "is", str() | int() as value):
            return JsonField(catalog_path(node, path), field, value)
        case "committed", (str(path),):
            return Committed(catalog_path(node, path))
    forms = {
        "file": 'file "path" has "text", or file "path" lacks "text"',
        "json": 'json "path" field "key" is "value" (a string, a whole number, #true or #false)',
        "committed": 'committed "path"',
    }
    raise node.error(f"this is not a form of `{node.name}`", f"write {forms[node.name]}")


def _rules(judge: Node, ids: KnownIds) -> Rules:
    return Rules(tuple(_RULES[node.name](node, ids) for node in judge.all(*_RULES)))


_RULES = {**bus_rules.READERS, **ownership_rules.READERS, **protocol_rules.READERS}
_FLAVOUR_OF: dict[str, Callable[[Node, KnownIds], Check]] = {
    "exec": _shell,
    "tests": read_tests,
    "ask": _ask,
    **dict.fromkeys(("file", "json", "committed"), _declarative),
    "rubric": read_rubric,
    **dict.fromkeys(_RULES, _rules),
}
