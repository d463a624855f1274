"""Changing a command line's pins, and saying it again for another CLI."""

import shlex

import pytest
from hypothesis import given
from hypothesis import strategies as st

from runner.cell.relaunch import CannotCarryError, relaunch
from runner.cell.variant import Pins
from runner.harness.intent import Intent, Permissions
from runner.harness.table import HARNESSES


def after(line, **pins):
    name, *args = shlex.split(line)
    launch = relaunch(HARNESSES[name].read_launch(args), Pins(**pins))
    return shlex.join([launch.harness, *launch.args])


@pytest.mark.parametrize(
    ("line", "wanted"),
    [
        ("claude --model a --effort low hi", "claude --model m --effort high hi"),
        ("claude -p hi", "claude -p --model m --effort high hi"),
        ("claude --model=a --model b -- --model", "claude --effort high --model m -- --model"),
        ("claude --tools Bash --effort low hi", "claude --model m --tools Bash --effort high hi"),
        ("codex exec -ma hi", "codex exec -c 'model_reasoning_effort=\"high\"' --model m hi"),
        (
            "codex -c model=a --config model_reasoning_effort=low -c x=1 hi",
            "codex --model m -c 'model_reasoning_effort=\"high\"' -c x=1 hi",
        ),
        ("claude --version", "claude --version"),
    ],
)
def test_pins_replace_those_of_a_command_line_and_nothing_else(line, wanted):
    assert after(line, model="m", effort="high") == wanted


@pytest.mark.parametrize("model", ["claude-opus-5", "opus", "us.anthropic.claude-opus-5-v1:0"])
def test_a_model_of_another_maker_changes_a_launch_only_if_the_harness_is_named(model):
    assert after("codex -m gpt-5.6-sol", model=model, effort="low") == "codex -m gpt-5.6-sol"
    assert after("codex -m gpt-5.6-sol", model=model, harness="codex") == f"codex --model {model}"


@given(
    st.sampled_from(list(HARNESSES.values())),
    st.builds(
        Intent,
        model=st.none() | st.just("some-model"),
        effort=st.none() | st.sampled_from(["low", "max"]),
        permissions=st.none() | st.sampled_from(Permissions),
        prompt=st.none() | st.text(" -='\"\né$a", min_size=2),
        one_shot=st.booleans(),
        more_folders=st.lists(st.sampled_from(["../a b", "/x"]), max_size=2).map(tuple),
    ),
)
def test_each_harness_reads_back_the_intent_that_it_wrote(harness, intent):
    assert harness.read_intent(harness.read_launch(harness.args_for(intent))) == intent


def test_a_swap_keeps_the_prompt_the_effort_and_the_permissions():
    codex = after(
        "claude --model a --effort low --dangerously-skip-permissions go", harness="codex"
    )
    assert codex == (
        "codex --model gpt-5.6-sol -c 'model_reasoning_effort=\"low\"' "
        "--dangerously-bypass-approvals-and-sandbox --dangerously-bypass-hook-trust go"
    )
    assert after(codex, harness="claude") == (
        "claude --model claude-sonnet-5 --effort low --permission-mode bypassPermissions go"
    )


@pytest.mark.parametrize(
    ("line", "named"),
    [
        ("claude --mcp-config x.json --continue", "--mcp-config, --continue cannot be carried"),
        ("claude -p --output-format json hi", "--output-format cannot"),
        ("claude --permission-mode dontAsk", "--permission-mode dontAsk cannot"),
        ("codex -c web_search=live resume --last", "--last, -c web_search, resume cannot"),
        ("codex -c model_reasoning_effort=minimal", "Claude has no effort `minimal`"),
    ],
)
def test_what_a_swap_cannot_carry_is_refused_by_name(line, named):
    with pytest.raises(CannotCarryError, match=named):
        after(line, harness="claude" if line.startswith("codex") else "codex")
