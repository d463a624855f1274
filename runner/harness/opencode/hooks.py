"""What the `opencode-*.sh` scripts of $ST_HOOKS do. Our plugin runs them."""

from runner.harness.hooks import briefing, pre_compact


def session_start() -> None:
    print("\n\n".join(briefing()))


HOOKS = {"session-start": session_start, "pre-compact": pre_compact}
