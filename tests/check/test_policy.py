import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from runner.cell import agent_policy, policy
from runner.cell.launches import launches_told
from runner.cell.policy import RunnerVersion, read_policy
from runner.spec.markdown import Markdown
from runner.spec.place import SourceError
from runner.util.globs import matches_path
from tests.support import ROOT


def read(tmp_path, text):
    (tmp_path / "cellrun.kdl").write_text(text)
    return read_policy(tmp_path / "cellrun.kdl")


def test_the_manuals_examples_are_valid_and_use_every_node(tmp_path):
    blocks = re.findall(
        r"```kdl\n(.*?)```", (ROOT / "docs/reference/policy.md").read_text(), re.DOTALL
    )
    read(tmp_path, "".join(blocks))
    used = set(re.findall(r"(?m)^\s*([a-z-]+)", "".join(blocks)))
    assert used == {*policy._NODES, *agent_policy._NODES}


@pytest.mark.parametrize(
    ("line", "complaint"),
    [
        ('runner-version "new"', "not a range of versions"),
        ('retired-text "("', "not a regular expression"),
        ('retired-text "a*"', "matches every file"),
        ('private "ab"', "at least 3"),
        ('ignore "ding" reason=" "', "no `reason`"),
        ("models", "takes one value"),
        ("schema 2; novelty", "newer cellrun"),
        ('agent-files { grants "g" key="tool"; }', "cannot be granted"),
        ('agent-files { max-lines "many" path="a"; }', "whole number"),
        ('agent-files { scenarios "a" agent="one,"; }', "empty key"),
        ('agent-files { generated "a"; }', "no `from`"),
    ],
)
def test_a_bad_node_is_refused_at_its_line(tmp_path, line, complaint):
    with pytest.raises(SourceError, match=complaint) as refusal:
        read(tmp_path, f"\n{line}\n")
    assert refusal.value.place.line == 2


@pytest.mark.parametrize(
    ("written", "admitted"),
    [("0.9", True), ("0.10.1", False), ("==0.10", True), (">0.2, <0.10", False), ("<1", True)],
)
def test_versions_are_compared_as_numbers(written, admitted):
    assert RunnerVersion(written, None).admits("0.10.0") is admitted


@pytest.mark.parametrize(
    ("glob", "fitting"),
    [
        ("a", "a/b.md a/c/d.md"),
        ("a/*.md", "a/b.md"),
        ("**/?.md", "b.md a/b.md a/c/d.md"),
        ("*.md", "b.md ab.md"),
    ],
)
def test_a_star_stays_in_its_folder_and_a_folder_covers_its_files(glob, fitting):
    paths = ("b.md", "ab.md", "a/b.md", "a/c/d.md")
    assert [path for path in paths if matches_path(path, glob)] == fitting.split()


PIECES = (
    *("---\n", "\n", " ", "a: ", "[", "](", ")", "`", "@a.md", "*", "&a ", "'", '"', "\\", "# "),
    *("run claude -p ", "codex exec ", "é", "\0", "!!set ", "2026-13-45", ".", "%"),
    *("```", "```markdown\n", "mdc:", "e.g. ", ":\n"),
)


@given(st.lists(st.sampled_from(PIECES), max_size=30).map("".join))
def test_any_text_can_be_read_as_an_agent_file_and_every_place_is_within_it(text):
    for source in (text, f"---\n{text}\n---\n{text}"):
        markdown = Markdown(source)
        lines = [each.line for each in markdown.references] + [n for _, n in markdown.headings]
        lines += markdown.file_names.values()
        assert all(
            1 <= line <= markdown.lines for line in (*lines, markdown.frontmatter.fault_line)
        )
    assert all(text.startswith(("claude", "codex"), at) for at, _ in launches_told(text))
