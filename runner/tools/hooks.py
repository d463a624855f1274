"""`st2 hooks`."""

from __future__ import annotations

from runner.bus.directory import state_home
from runner.tools.verbs import Args, Group, Option, verb

TYPE_CHECKING = False
if TYPE_CHECKING:
    from runner.daemon.hooks import Hooks


_ANYWHERE = Option("--catalog PATH", "Has no effect: all catalogs share the hooks")


@verb("", Option("--replace", "Even if another set, not older, is selected"), _ANYWHERE)
def install(args: Args) -> None:
    """Write this build's hook set, and select it."""
    hooks = _hooks()
    folder = hooks.install(replace=args.has("--replace"))
    print(f"installed hook set {folder.name} in {folder}\nreceipt {hooks.receipt}")


@verb("", _ANYWHERE)
def verify(_: Args) -> None:
    """Check the selected set, byte for byte."""
    folder = _hooks().verify()
    print(f"verified hook set {folder.name} in {folder}")


@verb("", _ANYWHERE)
def verify_own(_: Args) -> None:
    """Check this build's set, selected or not."""
    folder = _hooks().verify_own()
    print(f"verified hook set {folder.name} in {folder}")


def _hooks() -> Hooks:
    from runner.daemon.hooks import Hooks

    return Hooks.selected(state_home())


HOOKS = Group(
    "Install or verify the scripts that agents find in $ST_HOOKS",
    {"install": install, "verify": verify, "verify-own": verify_own},
)
