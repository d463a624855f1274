import re
import shlex
import shutil

import pytest

from tests.support import CELLRUN, ROOT

BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
PRELUDE = f'cellrun() {{ {shlex.join(CELLRUN)} "$@"; }}\n'
FAILS = re.compile(r"VERDICT: FAIL|NIGHT: \d+ PASS / [1-9]|--fail-on-regression")


def follow(lab, text, folder):
    """Run a block's commands. Each must print the lines below it, but for `...` and dollars."""
    for entry in re.split(r"^\$ ", text, flags=re.MULTILINE)[1:]:
        command, *shown = entry.splitlines()
        done = lab.sh(PRELUDE + command, cwd=folder)
        assert done.code == bool(FAILS.search(entry)), f"{command}\n{done.out}{done.err}"
        for line in shown:
            pattern = ".*".join(
                map(re.escape, re.split(r"\.\.\.|(?<=\$)\d+\.\d+|the same \$.*", line))
            )
            assert re.search(rf"^ *{pattern}$", done.out, re.MULTILINE), done.out


@pytest.mark.sweep
def test_every_command_and_diff_in_writing_cells_does_what_the_page_says(lab):
    folder = lab.base / "an empty földer"
    folder.mkdir()
    blocks = BLOCK.findall((ROOT / "docs/tutorial/write-a-cell.md").read_text())
    assert {kind for kind, _ in blocks} == {"console", "diff"}
    for kind, text in blocks:
        if kind == "diff":
            applied = lab.run(["git", "apply"], input=text, cwd=folder)
            assert applied.code == 0, applied.err
        else:
            follow(lab, text, folder)


@pytest.mark.sweep
@pytest.mark.timeout(900)
def test_every_command_of_the_experiments_does_what_the_page_says(lab):
    for name in ("ghost-bug", "_variants"):
        lab.copy_cell(name)
    shutil.copy(ROOT / "cellrun.kdl", lab.root)
    for kind, text in BLOCK.findall((ROOT / "docs/experiments.md").read_text()):
        if kind == "console":
            follow(lab, text, lab.root)


@pytest.mark.sweep
@pytest.mark.parametrize(
    "page", ["how-to/add-skills-and-mcp-servers", "tutorial/from-your-repository"]
)
def test_every_command_of_a_page_does_what_it_says(lab, real_clis, page):
    (folder := lab.base / "empty").mkdir()
    for kind, text in BLOCK.findall((ROOT / f"docs/{page}.md").read_text()):
        if kind == "console":
            follow(lab, text, folder)
        elif kind != "text":
            assert lab.sh(f"set -e; {PRELUDE}{text}", cwd=folder).code == 0


def test_the_experiments_show_the_corpus_own_variants_and_the_readme_shows_one_of_them():
    page, policy = ((ROOT / name).read_text() for name in ("docs/experiments.md", "cellrun.kdl"))
    variants = [text for kind, text in BLOCK.findall(page) if kind == "kdl"]
    assert variants
    assert all(re.sub(" +//.*", "", text) in policy for text in variants)
    section = (ROOT / "README.md").read_text().partition("## A comparison")[2]
    assert set(BLOCK.findall(section)[0][1].splitlines()) <= set(page.splitlines())
