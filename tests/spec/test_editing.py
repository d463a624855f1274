from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from runner.spec.editing import UnsafeEditError, parse_source, with_child
from runner.spec.node import kdl_string

PATH = Path("agent.kdl")
NEW = 'name "N"'


def edit(source, new=NEW):
    return with_child(source, PATH, 0, ["name", "alias"], new)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("agent {\n\tding // c\n  // end\n}\n", 'agent {\n\tding // c\n  // end\n\tname "N"\n}\n'),
        ("agent {\n}", 'agent {\n  name "N"\n}'),
        ("agent { ding }", 'agent { ding; name "N" }'),
        ("agent { ding; } // }", 'agent { ding; name "N"; } // }'),
        ("agent {}", 'agent { name "N" }'),
        ('agent "a" // c\nagent "b"', 'agent "a" { name "N" } // c\nagent "b"'),
        ('agent { name "old" /* c */; ding }', 'agent { name "N" /* c */; ding }'),
        ("agent {\n  alias 1\n  ding\n  alias 2\n}", 'agent {\n  name "N"\n  ding\n}'),
        ('agent { /-name "x"; a { name "y" } }', 'agent { /-name "x"; a { name "y" }; name "N" }'),
    ],
)
def test_a_child_is_set_in_the_style_of_its_block(before, after):
    assert edit(before) == after


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ('agent {\n  name "x";\n  ding\n}', "agent {\n  ding\n}"),
        ('agent {\n  name "x" // why\n  ding\n}', "agent {\n  // why\n  ding\n}"),
        ('agent { name "x"; ding; alias }', "agent { ding }"),
    ],
)
def test_a_deletion_takes_only_the_node_and_its_separator(before, after):
    assert edit(before, None) == after


def test_version_1_is_refused():
    with pytest.raises(UnsafeEditError, match="KDL 1"):
        edit('agent { command r#"cat"#; }')


CHILDREN = ("ding", 'role "é😀}"', "env { A b; }", 'command #"""\n x; }\n """#', "/-off; keep")


@given(
    st.lists(st.sampled_from(CHILDREN), min_size=1, max_size=4),
    st.sampled_from(["\n  ", "; ", " // name }\n\n\t", " /* ; */\n"]),
    st.sampled_from(["\n", "\r\n"]),
    st.sampled_from(["", "\ufeff", "// 😀\n"]),
    st.text(min_size=1),
)
def test_setting_and_clearing_gives_back_the_same_text(children, between, line_end, start, text):
    source = f"{start}agent {{ {between.join(children)}{between}}}\nother\n".replace("\n", line_end)
    edited = edit(source, f"name {kdl_string(text)}")
    assert parse_source(edited, PATH).children[0].children[-1].args == (text,)
    assert edited.count("\n") == edited.count(line_end)
    assert edit(edited, None) == source
