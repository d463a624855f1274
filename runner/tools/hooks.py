"""`st2 hooks`."""

from __future__ import annotations

from runner.bus.directory import state_home
from runner.tools.verbs import Args, Group, Option, Verb

TYPE_CHECKING = False
if TYPE_CHECKING:
    from runner.daemon.hooks import Hooks


def install(args: Args) -> None:
    hooks = _hooks()
    folder = hooks.install(replace=args.has("--replace"))
    print(f"installed hook set {folder.name} in {folder}\nreceipt {hooks.receipt}")


def verify(_: Args) -> None:
    folder = _hooks().verify()
    print(f"verified hook set {folder.name} in {folder}")


def verify_own(_: Args) -> None:
    folder = _hooks().verify_own()
    print(f"verified hook set {folder.name} in {folder}")


def _hooks() -> Hooks:
    from runner.daemon.hooks import Hooks

    return Hooks.selected(state_home())


_ANYWHERE = Option("--catalog PATH", "Has no effect: all catalogs share the hooks")

HOOKS = Group(
    "Install or verify the scripts that agents find in $ST_HOOKS",
    {
        "install": Verb(
            install,
            "",
            "Write this build's hook set, and select it",
            (Option("--replace", "Even if another set, not older, is selected"), _ANYWHERE),
        ),
        "verify": Verb(verify, "", "Check the selected set, byte for byte", (_ANYWHERE,)),
        "verify-own": Verb(verify_own, "", "Check this build's set, selected or not", (_ANYWHERE,)),
    },
)
