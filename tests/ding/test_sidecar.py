import pytest

from runner.ding.sidecar import has_unsent_notice
from tests.support import wait_for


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
def test_only_a_notice_in_the_input_box_is_unsent(screen, unsent):
    assert has_unsent_notice(screen) is unsent


def test_a_new_ding_submits_the_notice_that_the_last_one_left_typed(bus):
    agent = """printf '> '; read -r line; echo "$line" >draft; mv draft heard; cat"""
    setup = """
        pty run -d --id dev -- sh -c "$AGENT" && pty peek --wait '>' -t 60 dev
        st2 message send dev --as boss -m hello
        pty send dev '[DING] typed before' && pty peek --wait before -t 60 dev
        """
    assert bus.sh(setup, env={"AGENT": agent}).code == 0
    bus.popen(["st2", "ding", "--identity", "dev"])
    wait_for((bus.root / "heard").exists)
    assert (bus.root / "heard").read_text() == "[DING] typed before\n"
