"""The scripts in $ST_HOOKS. A hook that fails must never stop a seat, so none does."""

from runner.harness.hooks import FAILURES


def main(args: list[str]) -> int:
    harness, _, event = args[0].removesuffix(".sh").partition("-")
    try:
        return __import__(f"runner.harness.{harness}.hooks", fromlist=["HOOKS"]).HOOKS[event]() or 0
    except FAILURES:
        return 0
