"""Reading variants and short seats, and what a variant makes of a cell."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from runner.cell.digests import digests
from runner.cell.grammar.short_seat import BOOT_PROMPT, BUS_LESSON
from runner.cell.grammar.variants import EFFORTS, find_variant, variant_of
from runner.cell.load import load_cell
from runner.cell.persona import supplied_text
from runner.cell.policy import Policy, read_policy
from runner.cell.scan import scan_cell
from runner.cell.variant import Pins
from runner.cell.varying import MisfitError, vary
from runner.util.errors import UserError
from runner.world.operator_values import operator_values

CELL = """
team "t" {
  agent "sup" { claude model="claude-sonnet-5" effort="medium"; persona "./personas/sup.md"; }
  agent "dev" { codex model="gpt-5.6-sol" effort="medium"; supervisor "t.sup"; }
}
eval {
  copy "./fixture"
  message { from "requester"; to "t.sup"; content "Go."; }
  max-timeout "60s"
  agent "ref" { claude model="claude-sonnet-5" effort="medium"; }
  judges {
    judge "asked: it is done" { ask "ref" "PASS if it is done."; }
    judge "own" { exec "claude -p --model claude-sonnet-5 --effort medium hi"; }
  }
}
"""


@pytest.fixture
def cell(lab):
    return load_cell(lab.cell("c", CELL, {"personas/sup.md": "You lead.\n"}) / "c.kdl")


def varied(lab, cell, body, more=""):
    policy = read_policy(lab.write("cellrun.kdl", f'variant "v" {{\n{body}\n}}\n{more}'))
    return vary(cell, policy, "v")


def launches(cell):
    found = scan_cell(cell).launches
    return {
        str(it.script.owner): (it.launch.harness, it.launch.model, it.launch.effort) for it in found
    }


def test_a_short_seat_gets_a_boot_prompt_a_ding_and_its_persona_with_the_bus_lesson(cell):
    sup, dev, _ = cell.seats
    assert (scan_cell(cell).seat_launch("t.sup").prompt, sup.ding) == (BOOT_PROMPT, True)
    assert (supplied_text(sup), supplied_text(dev)) == (f"You lead.\n\n{BUS_LESSON}", BUS_LESSON)


def test_a_persona_and_its_imports_are_part_of_the_world_however_they_are_saved(lab, cell):
    lab.write("cells/c/personas/sup.md", "You lead.\n\n@../../_shared/tone.md\n")
    tone = lab.write("cells/_shared/tone.md", "Café.\nBe calm.\n")
    first = digests(cell)
    assert supplied_text(cell.seats[0]).startswith("You lead.\n\nCafé.\nBe calm.\n")
    tone.write_bytes("\ufeffCafé.\r\nBe calm.\r\n\r\n".encode())
    assert digests(cell) == first
    lab.write("cells/c/personas/sup.md", "You follow.\n")
    assert (digests(cell).world != first.world, digests(cell).judges) == (True, first.judges)


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ('codex model="gpt-5.6-sol"', "codex", "c.kdl:3.*`codex` has no model"),
        ('effort="medium"; sup', 'effort="hgih"; sup', "(?s)no effort `hgih`.*mean `high`"),
        ("supervisor ", 'command "x"; supervisor ', "a seat has `codex` or `command`"),
        ("personas/sup.md", "personas/boss.md", "c.kdl:2.*personas/boss.md does not exist"),
        ('model="gpt-5.6-sol"', 'model="a; rm x"', "is not the name of a model"),
    ],
)
def test_a_faulty_short_seat_is_refused_at_its_line(lab, cell, old, new, said):
    with pytest.raises(UserError, match=said):
        load_cell(lab.write("cells/c/c.kdl", CELL.replace(old, new)))


def test_judges_and_asked_seats_never_vary(lab, cell):
    arm = varied(lab, cell, 'harness "codex"; effort "high"; env { A "1"; }')
    assert launches(arm) == {
        "t.sup": ("codex", "gpt-5.6-sol", "high"),
        "t.dev": ("codex", "gpt-5.6-sol", "high"),
        "ref": ("claude", "claude-sonnet-5", "medium"),
        "judge:own": ("claude", "claude-sonnet-5", "medium"),
    }
    assert ([seat.env.get("A") for seat in arm.seats], arm.env) == (["1", "1", None], {})
    assert digests(arm) == digests(cell)


def test_a_seats_block_wins_over_the_rest_and_a_model_stays_with_its_harness(lab, cell):
    body = 'model "claude-opus-5"; effort "low"; seats "*.sup" { harness "codex"; }'
    found = launches(varied(lab, cell, body))
    assert found["t.sup"] == ("codex", "gpt-5.6-sol", "low")
    assert found["t.dev"] == ("codex", "gpt-5.6-sol", "medium")


def test_only_leaves_out_the_other_seats_and_passes_on_the_kickoff(lab, cell):
    arm = varied(lab, cell, 'only "t.dev"; skip-judges "own"')
    assert [(seat.id, seat.supervisor) for seat in arm.seats] == [("t.dev", None), ("ref", None)]
    assert (arm.kickoff.recipient, arm.varied.skipped_judges) == ("t.dev", ("own",))
    assert set(launches(arm)) == {"t.dev", "ref"}


def test_a_digest_follows_what_a_variant_holds_and_not_how_it_is_written(lab, cell):
    for folder in ("one", "two"):
        lab.write(f"{folder}/work/a.md", "a")
    lab.write("task.md", "Run.")
    bodies = [
        *("", 'effort "low"', 'effort "high"', 'env { A "1"; }', 'env { A "2"; }', 'only "t.sup"'),
        *('overlay "./one"', 'task "./task.md"', 'persona "./task.md"', 'skip-judges "own"'),
    ]
    found = [varied(lab, cell, body).variant_digest for body in bodies]
    assert len(set(found)) == len(bodies)
    assert varied(lab, cell, 'cells "c" "d"; overlay "./two"').variant_digest == found[6]
    assert vary(cell, Policy(), "effort=low").variant_digest == found[1]
    lab.write("one/work/a.md", "b")
    assert varied(lab, cell, 'overlay "./one"').variant_digest not in found


@pytest.mark.parametrize(
    ("body", "why"),
    [
        ('cells "*" "!c"', "it is for the cells"),
        ('only "ref"', "no seat of the team matches"),
        ('seats "x" { effort "low"; }', "no seat that may vary"),
        ('seats "ref" { env { A "1"; }; }', "no seat that may vary"),
        ('only "t.dev"; model "claude-opus-5"', "t.dev keeps gpt-5.6-sol"),
    ],
)
def test_a_variant_that_would_change_nothing_it_names_does_not_apply(lab, cell, body, why):
    with pytest.raises(MisfitError, match=why):
        varied(lab, cell, body)


@pytest.mark.parametrize(
    ("body", "more", "said"),
    [
        ('modle "x"', "", "(?s)cellrun.kdl:2.*did you mean `model`"),
        ('harness "gemma"', "", "cellrun.kdl:2.*no harness `gemma`"),
        ('overlay "./cellrun.kdl"', "", "the overlay folder cellrun.kdl is a file"),
        ('overlay "./gone"', "", "cellrun.kdl:2.*the overlay folder gone does not exist"),
        ('overlay "."', "", "holds the whole corpus"),
        ('overlay "./cells"', "", "this would give the team the cell itself"),
        ('task "/etc/hostname"', "", "relative to cellrun.kdl"),
        ('skip-judges "*"', "", "skips every gating judge"),
        ('effort "ultra"', "", "c.kdl:2.*Claude has no effort `ultra`"),
        ('model "claude-opus-5"', 'models "*sonnet*"', "model `claude-opus-5`, which cellrun.kdl"),
        ('harness "codex"', 'models "claude-*"', "model `gpt-5.6-sol`, which cellrun.kdl"),
        ("", 'variant "v"', "line 1 has a variant `v` too"),
        ("", 'variant "base"', "`base` is the cell as it is written"),
        ("", 'variant "night:last"', "cannot name a variant"),
    ],
)
def test_a_faulty_variant_is_refused_with_its_place(lab, cell, body, more, said):
    with pytest.raises(UserError, match=said) as caught:
        varied(lab, cell, body, more)
    assert not isinstance(caught.value, MisfitError)


def test_the_policy_holds_for_a_model_that_a_variable_names(lab, cell):
    kdl = CELL.replace('codex model="gpt-5.6-sol" effort="medium"', 'command "claude --model $M"')
    cell = load_cell(lab.write("cells/c/c.kdl", kdl))
    assert varied(lab, cell, 'env { M "claude-sonnet-5"; }', 'models "*sonnet*"').variant == "v"
    with pytest.raises(UserError, match="model `claude-opus-5`, which"):
        varied(lab, cell, 'env { M "claude-opus-5"; }', 'models "*sonnet*"')


@given(
    st.builds(
        Pins,
        st.sampled_from([None, "claude", "codex"]),
        st.from_regex(r"[a-z][a-z0-9.:/@\[\]-]{0,9}", fullmatch=True),
        st.none() | st.sampled_from(EFFORTS),
    )
)
def test_the_name_that_flags_give_names_the_same_variant_in_any_order(pins):
    variant = variant_of(pins)
    assert find_variant({}, ",".join(reversed(variant.name.split(",")))) == variant


def test_the_operators_values_are_kept_without_secrets_or_paths(lab):
    names = (
        "LEVEL",
        "FOLDER",
        "WHO",
        "MY_TOKEN",
        "URL",
        "SHAPED",
        "HOME",
        "UNSET",
        "OPENAI_API_KEY",
    )
    declared = "".join(f'V{number} "${name}"\n' for number, name in enumerate(names))
    kdl = f'env {{\n{declared}PASSWORD "$PLAIN"\nKEPT "$$ESCAPED"\n}}\n{CELL}'
    cell = load_cell(lab.cell("c", kdl, {"personas/sup.md": "x"}) / "c.kdl")
    environ = dict.fromkeys(
        (*names[:-2], names[-1], "PLAIN", "ESCAPED", "MAX_TOKENS", "OTHER"), "low"
    )
    environ |= {
        "FOLDER": "/srv/x",
        "WHO": "Acme",
        "URL": "https://a:b@c",
        "SHAPED": "hf_" + "ab" * 17,
    }
    found = operator_values(cell, Policy(pass_env=("MAX_*",), private=("acme",)), environ)
    assert {name: value[:7] for name, value in found.items()} == {
        "LEVEL": "low",
        "MAX_TOKENS": "low",
        "FOLDER": "sha256:",
        "WHO": "sha256:",
    }
