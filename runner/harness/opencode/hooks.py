"""The bus's hooks, as a program that our plugin runs: `EVENT`. A failure never stops a seat."""

from runner.harness.hooks import FAILURES, briefing, pre_compact


def main(args: list[str]) -> int:
    try:
        if args[0] == "PreCompact":
            pre_compact()
        else:
            print("\n\n".join(briefing()))
    except FAILURES:
        return 1
    return 0
