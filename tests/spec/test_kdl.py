from pathlib import Path

import ckdl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from runner.spec.expand import expand
from runner.spec.kdl import LARGEST_FILE, parse_kdl, read_kdl
from runner.util.errors import UserError

PATH = Path("x.kdl")

text = st.text(
    st.characters(codec="utf-8", exclude_categories=["Cc", "Cf", "Zl", "Zp"]), max_size=8
)
values = st.one_of(text, st.integers(-(2**40), 2**40), st.booleans(), st.none())


def nodes(children):
    return st.builds(
        lambda name, args, props, below: ckdl.Node(
            None, name, args=args, properties=props, children=below
        ),
        st.sampled_from(["a", "max-timeout", "é", "two words"]),
        st.lists(values, max_size=3),
        st.dictionaries(st.sampled_from(["k", "_tag"]), values, max_size=2),
        children,
    )


trees = st.recursive(nodes(st.just([])), lambda inner: nodes(st.lists(inner)), max_leaves=5)
documents = st.lists(trees, max_size=3)


def shape(node):
    props = node.props if hasattr(node, "props") else node.properties
    return node.name, repr(list(node.args)), dict(props), [shape(each) for each in node.children]


@given(documents)
def test_version_2_reads_as_the_reference_parser_reads_it(document):
    # kdlquery refuses, with a clear error, a few bare words that KDL allows, such as `¹`.
    options = ckdl.EmitterOptions(version=2, identifier_mode=ckdl.IdentifierMode.ascii_identifiers)
    written = ckdl.Document(document).dump(options)
    assert [*map(shape, parse_kdl(written, PATH).children)] == [*map(shape, document)]


@pytest.mark.parametrize(
    "written",
    [
        'a """\n  one \\\n  line\n  \\\\\n  """',
        'a #"""\n  raw \\\n  lines\n  """#',
        "/- gone { x }\na /- 1 2 /* c */ \\\n 3",
    ],
)
def test_the_awkward_forms_read_as_the_reference_parser_reads_them(written):
    expected = ckdl.parse(written, version=2).nodes
    assert [*map(shape, parse_kdl(written, PATH).children)] == [*map(shape, expected)]


def test_version_1_is_read_with_its_places_and_whole_numbers():
    (outer,) = parse_kdl('\na true {\n  b r#"say "x""# 3\n  c { d null; }\n}\n', PATH).children
    inner, last = outer.children
    assert (outer.args, repr(inner.args)) == ((True,), "('say \"x\"', 3)")
    assert (inner.place.line, inner.place.column, last.children[0].args) == (3, 3, (None,))


@given(st.text('ab{}()"#\\/*-=;\n r1.', max_size=25))
def test_any_text_parses_or_gets_an_error_with_a_place(written):
    try:
        found = str(parse_kdl(written, PATH).place)
    except UserError as error:
        found = str(error)
    assert found.startswith("x.kdl:")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_reads_the_same(tmp_path, encoding):
    clean = 'a #"""\n  café\n  two\n  """#\nb\n'
    (tmp_path / "x.kdl").write_bytes(clean.replace("\n", "\r\n").encode(encoding))
    assert read_kdl(tmp_path / "x.kdl") == parse_kdl(clean, PATH)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"a {" * 70 + b"}" * 70, "nested more than 64 levels"),
        (b"a {" * 10_000, "nested more than 64 levels"),
        (b"a " + b"9" * 5000, "not valid KDL"),
        (b"a\n" * LARGEST_FILE, "larger than the limit of 1,048,576 bytes"),
        (b'a\nb "caf\xe9"', "x.kdl:2: not UTF-8"),
        (b'a\nb "open', "x.kdl:2:3: not valid KDL"),
    ],
    ids=range(6),
)
def test_what_is_past_a_limit_or_not_kdl_is_refused(tmp_path, content, message):
    (tmp_path / "x.kdl").write_bytes(content)
    with pytest.raises(UserError, match=message):
        read_kdl(tmp_path / "x.kdl")


def test_expansion_is_one_pass_and_leaves_what_it_does_not_know():
    written = "$A ${A}x $$A $NOPE ${A ${A:-y} ~ $ $B"
    assert expand(written, {"A": "1", "B": "$A"}) == "1 1x $A $NOPE ${A ${A:-y} ~ $ $A"
