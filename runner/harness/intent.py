"""What a launch asks for, in terms that every harness has. A harness swap goes through these."""

import enum
from dataclasses import dataclass

COMMON_EVENTS = (
    *("SessionStart", "UserPromptSubmit", "PreToolUse", "PostToolUse", "PreCompact", "PostCompact"),
    *("SubagentStart", "SubagentStop", "Stop", "SessionEnd"),
)
"""The hook events that mean the same in each CLI."""


class Permissions(enum.StrEnum):
    FULL = "full"
    """Anything, unasked."""
    AUTO = "auto"
    """A model reviews what the CLI would otherwise ask about."""
    EDITS = "edits"
    READ_ONLY = "read-only"


@dataclass(frozen=True, kw_only=True)
class Intent:
    model: str | None = None
    effort: str | None = None
    permissions: Permissions | None = None
    """None for the CLI's own default."""
    prompt: str | None = None
    one_shot: bool = False
    more_folders: tuple[str, ...] = ()
    instructions: str = ""
    """What the command line adds to the system prompt."""
    lost: tuple[str, ...] = ()
    """The arguments that none of the above can express."""


@dataclass(frozen=True)
class Hook:
    event: str
    command: str
    matcher: str | None = None
    timeout: float | None = None


@dataclass(frozen=True)
class Brief:
    """What a launch gets through its private settings, so that its workspace stays as it is."""

    instructions: str = ""
    bus_events: tuple[str, ...] = ()
    """Those for which it gets its harness's own hook from $ST_HOOKS."""
    hooks: tuple[Hook, ...] = ()
