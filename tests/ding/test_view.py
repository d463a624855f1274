"""Which screens hold a notice back. Those of the CLIs are cut from the tested versions' own."""

import pytest

from runner.ding.dialogs import dialog_on
from runner.ding.occupant import Occupant
from runner.ding.view import view_of
from runner.harness.table import HARNESSES

RULE = "─" * 80
TALK = "● Shall I continue? [y/N]\n  ❯ 1. Yes\n  Press enter to confirm\n\n"
BOXES = {
    "claude": f"{RULE}\n❯\xa0%s\n{RULE}\n  ⏵⏵ bypass permissions on (shift+tab to cycle)",
    "codex": f"{RULE}\n› %s\n{RULE}\n  GPT-5.6-Sol low · ~/work\n  ← for agents · ? for shortcuts",
    "gemini": f" > go\n✦ Done.\n{RULE}\n YOLO Ctrl+Y\n\n *   %s\n\n workspace (/directory)\n /work",
    "opencode": "  ┃\n  ┃  %s\n  ┃\n  ┃  Build · GPT-5.6 Sol\n  ╹▀▀▀▀▀\n   ⬝⬝  esc interrupt",
}
DIALOGS = [
    (
        "claude",
        f"{RULE}\n Trust this folder?\n ❯ No, exit\n   Yes\n enter to confirm · esc to cancel",
    ),
    ("claude", " Do you want to proceed?\n ❯ 1. Yes\n   4. No\n tab to amend · esc to cancel"),
    ("codex", "› go\n› 1. Trust and continue\n  2. Back\n  enter continue · esc back · ^c quit"),
    ("codex", f"{RULE}\n› 9. GPT-5.6-Sol (current)\n{RULE}\n  enter select · esc back"),
    ("gemini", " > go\n ╭───╮\n │ ● 1. Trust folder (w)  │\n │   3. Don't trust   │\n ╰───╯"),
    ("gemini", " > /model\n╭───╮\n│ > To use a model │\n│ (Press Esc to close) │\n╰───╯"),
    ("opencode", "  ┃  △ Permission required\n  ┃   Allow once   Allow always   Reject\n  ┃"),
]


def view(screen, harness=None, age=1000.0, *, had_box=False, computing=False):
    occupant = Occupant(HARNESSES.get(harness), age, computing)
    return view_of(f"{screen}\n", occupant, had_known_box=had_box)


@pytest.mark.parametrize("harness", HARNESSES)
def test_an_input_box_takes_a_notice_whatever_the_agent_said_above_it(harness):
    empty, typed = (view(TALK + BOXES[harness] % it, harness) for it in ("", "[DING] new"))
    assert (empty.hold, empty.is_known_box, empty.has_unsent_notice) == (None, True, False)
    assert (typed.hold, typed.has_unsent_notice) == (None, True)


@pytest.mark.parametrize(("harness", "screen"), DIALOGS)
def test_a_dialog_of_a_cli_holds_even_if_the_cli_is_not_recognised(harness, screen):
    assert "a dialog is open" in view(screen, harness).hold
    assert "a dialog is open" in view(screen).hold


def test_a_cli_without_its_box_holds_unless_it_is_a_version_that_never_draws_one():
    floating = "  ┃     Select model          esc\n" + BOXES["opencode"] % ""
    assert view(floating, "opencode").hold == "a dialog is open (Select model)"
    assert view("Something new", "claude").hold
    assert view("│ > │", "claude", age=5).is_starting
    assert view("│ > │", "claude", had_box=True).hold
    assert not view("│ > │", "claude").hold


def test_a_blank_program_holds_only_while_it_is_young_and_at_work():
    holds = [
        view("", age=age, computing=it).hold for age, it in ((1, True), (1, False), (99, True))
    ]
    assert holds == ["its program is starting", None, None]


@pytest.mark.parametrize(
    "screen",
    [
        "Continue anyway? [y/N]:",
        "Are you sure you want to continue connecting (yes/no/[fingerprint])?",
        "Add it to the chat? (Y)es/(N)o [Yes]:",
        "[sudo] password for dev:",
        "Do you trust this workspace?\n1) Yes\n2) No",
        "Pick one\n> 1. First\n  2. Second",
        "Trust this folder?\n\n ❯ 1. No, exit\n   2. Yes\n\n Enter to confirm",
        "Press any key",
        "Need to install the following packages:\nfoo@1\nOk to proceed? (y)",
        "? Pick a target (Use arrow keys)\n❯ production\n  staging",
        "Run this command?\n → Run (once) (y)\n   Skip (esc or n)",
        "(1/1) Stage this hunk [y,n,q,a,d,e,?]?",
        "rm: remove write-protected regular file 'a'?",
        "1) deploy\n2) abort\n#?",
        "Only 'yes' will be accepted to approve.\n\n  Enter a value:",
        "Overwrite? [y/N]\n\nmodel: x | 12% context",
    ],
)
def test_any_programs_question_counts_until_something_follows_it(screen):
    assert dialog_on(screen)
    assert not dialog_on(f"{screen}\nready")


@pytest.mark.parametrize(
    "screen",
    [
        "",
        "Overwrite? [y/N] y",
        "What shall I do next?",
        "1. Read\n2. Write",
        "Shall I continue?\n> \nmodel: x | 12% context",
        "Shall I continue?\n> Type here | / for commands",
        "[DING] new st2 message: [id:k3v9qa] press enter to confirm (from a); check your inbox",
    ],
)
def test_other_text_is_no_dialog(screen):
    assert not dialog_on(screen)


@pytest.mark.parametrize(
    ("screen", "unsent"),
    [
        ("❯ [DING] old\n● Done.\n───\n❯\xa0[DING] new st2 message\n───", True),
        ("› [DING] new st2 message\n\n  model · folder", True),
        ("❯ [DING] new st2 message\n● Done.\n───\n❯\n───", False),
        ("❯ half a thought about [DING] ", False),
        ("[DING] echoed by a program with no input box", False),
    ],
)
def test_only_a_notice_at_the_last_prompt_is_unsent(screen, unsent):
    assert view(screen).has_unsent_notice is unsent
