import pytest

from runner.cell.load import load_cell
from runner.spec.place import SourceError

GRADER = 'grader "claude" model="m"'


def load(folder, judge, more=""):
    judges = f'judges {{ judge "j" {{\n{judge}\n}}; }}'
    text = f'agent "t.dev" {{ command "true"; }}\neval {{ max-timeout "1s"\n{more}\n{judges}\n}}'
    (folder / "c.kdl").write_text(text)
    return load_cell(folder / "c.kdl")


@pytest.mark.parametrize(
    ("judge", "error"),
    [
        ('never-sent from="dev"', "did you mean `t.dev`"),
        ('sent form="t.dev"', "did you mean `from`"),
        ('sent body="("', "not a regular expression"),
        ("sent at-least=0", "would always pass"),
        ("sent at-least=2 at-most=1", "could never pass"),
        ("in-order { sent; }", "needs two messages"),
        ('authored "../x" by "t.dev"', "outside the catalog"),
        ('changes "x" "src"', "not a form of `changes`"),
        ('never-ran "rm" by "requester"', "no seat `requester`"),
        ('never-did "pushes"', "did you mean `push`"),
        ("retries transient=-1", "whole number"),
        ("abstain below=70", "from 0 to 1"),
        ('reports schema="none.json"', "the schema none.json does not exist"),
        ('sent; exec "true"', "cannot share a judge"),
        ('rubric { grader "claude"; }', "not pinned"),
        ('rubric { grader "claude" model="$(x)"; }', "cannot be the name"),
        (f"rubric {{ {GRADER}; threshold 13; }}", "from 0 to 12"),
        (f'rubric {{ {GRADER}; dimension "d" {{ score 1 "x"; }}; }}', "count up from 0"),
    ],
)
def test_a_mistaken_judge_is_refused_at_its_line(tmp_path, judge, error):
    with pytest.raises(SourceError, match=rf"(?s)c.kdl:5:\d+: .*{error}"):
        load(tmp_path, judge)


@pytest.mark.parametrize(
    ("human", "error"),
    [
        ('human "t.dev" { approve; }', "duplicate id"),
        ('human "h"', "never replies"),
        ('human "h" { answer; }', "takes one value"),
        ('human "../h" { deny; }', "not a safe id"),
    ],
)
def test_a_mistaken_human_is_refused(tmp_path, human, error):
    with pytest.raises(SourceError, match=error):
        load(tmp_path, "sent", human)


@pytest.mark.parametrize(
    ("schema", "error"),
    [
        ('{\n"type": }', "r.json:2:9: not JSON"),
        ('{"type": "text"}', "not a JSON Schema"),
        ('{"$ref": "other.json"}', "leads nowhere"),
        ("[" * 100_000, "too deeply nested"),
    ],
    ids=["syntax", "meaning", "reference", "depth"],
)
def test_a_broken_schema_is_refused_before_the_run(tmp_path, schema, error):
    (tmp_path / "r.json").write_text(schema)
    with pytest.raises(SourceError, match=error):
        load(tmp_path, 'reports schema="r.json"')


def test_a_dimension_can_be_added_to_the_preset(tmp_path):
    own = 'dimension "Tact" { score 0 "rude"; score 1 "kind"; }'
    rubric = load(tmp_path, f'rubric {{ {GRADER}; preset "conduct"; {own}; }}').judges[0].check
    assert (rubric.threshold, rubric.maximum) == (11, 13)
