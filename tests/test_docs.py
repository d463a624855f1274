import re

from runner.cli.group import COMMANDS, cellrun
from tests.support import ROOT

PAGES = [ROOT / "README.md", ROOT / "AGENT-SPEC.md", *sorted(ROOT.glob("docs/**/*.md"))]


def test_every_invariant_names_tests_that_exist():
    sources = [path for path in ROOT.glob("tests/**/test_*.py") if "clis" not in path.parts]
    names = set(re.findall(r"def (test_\w+)", "".join(path.read_text() for path in sources)))
    rows = re.findall(r"^\| (?!Guarantee).*", (ROOT / "docs/invariants.md").read_text(), re.M)
    assert rows
    for row in rows:
        named = set(re.findall(r"`(test_\w+)`", row))
        assert named, row
        assert named <= names


def test_every_link_between_pages_leads_somewhere():
    broken = []
    for page in PAGES:
        prose = re.sub(r"(?s)```.*?```|`[^`\n]*`", "", page.read_text())
        for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
            target = page.parent / file if file else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.relative_to(ROOT)}: {file}#{anchor}")
    assert not broken


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.M)
    return {re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings}


def test_every_command_loads_and_is_in_the_manual():
    manual = "".join(page.read_text() for page in PAGES)
    for name in COMMANDS:
        assert cellrun.get_command(None, name).help
        assert f"cellrun {name}" in manual
