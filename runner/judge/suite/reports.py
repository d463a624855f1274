"""Reading what test runners report: JUnit XML, Jest's JSON, TAP and `unittest -v`."""

import enum
import io
import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from xml.etree import ElementTree

from runner.util.text import one_line

DEEPEST_NESTING = 50


class Result(enum.StrEnum):
    PASSED = "passed"
    FAILED = "failed"
    SKIPPED = "skipped"
    """Or expected to fail."""
    MISSING = "not reported"


Reported = tuple[str, Result]

_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
_TAP_POINT = re.compile(r"(not )?ok(?: +\d+)?(?: +-)?(?: +(.*))?")
_TAP_DIRECTIVE = re.compile(r"(?i)(?:^|(?<= ))# *(skip|todo|time=)")
_TAP_SIGN = re.compile(r"(?m)^ *(?:TAP version \d+|1\.\.\d+\b.*|(?:not )?ok \d+\b.*)$")
_UNITTEST_MARK = re.compile(
    r"(?m)^(?:FAIL|ERROR|UNEXPECTED SUCCESS): (\w+) \(([\w.]+)\)"
    r"|(?<!\w)(\w++) \(([\w.]+)\)(?:\n(?!\w+ \([\w.]+\) \.\.\. ).*?)?? \.\.\. "
    r"|^Ran \d+ tests? in "
)
_UNITTEST_SKIP = re.compile(r"(?m)(?:^|\.\.\. )(?:skipped ['\"]|expected failure$)")


def by_name(reported: Iterable[Reported], folder: str) -> dict[str, Result]:
    """Names lose the `folder` that the tests ran in. One that repeats is numbered: `name (2)`."""
    results: dict[str, Result] = {}
    seen: Counter[str] = Counter()
    for written, result in reported:
        first = name = one_line(written.replace(f"{folder}/", "").replace(folder, ".")) or "unnamed"
        while name in results:
            seen[first] += 1
            name = f"{first} ({seen[first] + 1})"
        results[name] = result
    return results


def read_file(content: bytes) -> list[Reported]:
    """Nothing, for a file that is no report or was cut short."""
    try:
        return list(_jest(content) if content.lstrip().startswith(b"{") else _junit(content))
    except (ElementTree.ParseError, ValueError, LookupError, TypeError, RecursionError):
        return []


def read_output(text: str) -> list[Reported]:
    plain = _COLOUR.sub("", text).replace("\r\n", "\n")
    return [*_unittest(plain), *(_tap(plain) if _TAP_SIGN.search(plain) else ())]


def _junit(content: bytes) -> Iterator[Reported]:
    for _, element in ElementTree.iterparse(io.BytesIO(content)):
        if _tag(element) != "testcase":
            continue
        marks = {*map(_tag, element), element.get("status", "").lower()}
        name = ".".join(filter(None, (element.get("classname"), element.get("name"))))
        if marks & {"failure", "error", "fail", "failed"}:
            yield name, Result.FAILED
        else:
            is_skipped = marks & {"skipped", "notrun", "disabled"}
            yield name, Result.SKIPPED if is_skipped else Result.PASSED
        element.clear()


def _tag(element: ElementTree.Element) -> str:
    return element.tag.rpartition("}")[2]


def _jest(content: bytes) -> Iterator[Reported]:
    known = {"passed": Result.PASSED, "failed": Result.FAILED}
    for file in json.loads(content)["testResults"]:
        for test in file["assertionResults"]:
            name = " > ".join([file["name"], *test["ancestorTitles"], test["title"]])
            yield name, known.get(test["status"], Result.SKIPPED)


def _tap(text: str) -> Iterator[Reported]:
    """A subtest is indented, and comes before the line that names its parent."""
    levels: list[tuple[int, list[Reported]]] = []
    in_details: int | None = None
    after_a_point, due = False, 1
    for line in text.split("\n"):
        words = line.strip()
        depth = len(line) - len(line.lstrip(" "))
        if in_details is not None and (depth >= in_details or not words):
            in_details = None if (words, depth) == ("...", in_details) else in_details
            continue
        in_details = depth if words == "---" and after_a_point and depth else None
        point = _TAP_POINT.fullmatch(words) or _behind_noise(line, due)
        if not (after_a_point := bool(point)) or not point:
            continue
        due += not depth
        name, result = _tap_point(point[2] or "", failed=bool(point[1]))
        found = [(name, result)]
        while levels and levels[-1][0] > depth:
            children = levels.pop()[1]
            found += children if levels[DEEPEST_NESTING:] else _inside(name, children)
        if levels and levels[-1][0] == depth:
            levels[-1][1].extend(found)
        else:
            levels.append((depth, found))
    return (each for _, found in levels for each in found)


def _behind_noise(line: str, number: int) -> re.Match[str] | None:
    """What a test prints with no line end stands in front of its result, which is the next due."""
    found = not line.startswith((" ", "#")) and re.search(rf"(?:not )?ok {number}(?: |$)", line)
    return _TAP_POINT.fullmatch(line[found.start() :].rstrip()) if found else None


def _inside(parent: str, children: list[Reported]) -> Iterator[Reported]:
    return ((f"{parent} > {name}", result) for name, result in children)


def _tap_point(description: str, *, failed: bool) -> Reported:
    result = Result.FAILED if failed else Result.PASSED
    if directive := _TAP_DIRECTIVE.search(description):
        description = description[: directive.start()]
        result = result if directive[1] == "time=" else Result.SKIPPED
    return re.sub(r"\\([#\\])", r"\1", description).strip(), result


def _unittest(text: str) -> Iterator[Reported]:
    """What a test prints comes between its name and its `ok`, and failures are listed again."""
    marks = list(_UNITTEST_MARK.finditer(text))
    failed = {_unittest_name(mark[1], mark[2]) for mark in marks if mark[1]}
    ends = [*(mark.start() for mark in marks[1:]), len(text)]
    for mark, end in zip(marks, ends, strict=False):
        if not mark[3]:
            continue
        name, said = _unittest_name(mark[3], mark[4]), text[mark.end() : end]
        if name not in failed and _UNITTEST_SKIP.search(said):
            yield name, Result.SKIPPED
        else:
            passed = name not in failed and re.search(r"(?m)ok$", said)
            yield name, Result.PASSED if passed else Result.FAILED


def _unittest_name(method: str, place: str) -> str:
    """From Python 3.11, the place ends with the method."""
    return place if place.endswith(f".{method}") else f"{place}.{method}"
