"""What a launch asks for, in terms that every harness has. A harness swap goes through these."""

import enum
import math
from collections.abc import Mapping
from dataclasses import dataclass, field

COMMON_EVENTS = (
    *("SessionStart", "UserPromptSubmit", "PreToolUse", "PostToolUse", "PreCompact", "PostCompact"),
    *("SubagentStart", "SubagentStop", "Stop", "SessionEnd"),
)
"""The hook events that more than one CLI has, as Claude Code and Codex name them."""
_OF_TOOLS = ("PreToolUse", "PostToolUse")
_SHELL_TOOL = "Bash"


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
class HookTerms:
    """How one CLI writes a hook. Either translation gives None for what has no counterpart."""

    events: Mapping[str, str] = field(default_factory=lambda: {it: it for it in COMMON_EVENTS})
    """Its own name for each of `COMMON_EVENTS` that it has."""
    shell_tool: str = _SHELL_TOOL
    ticks_per_second: int = 1
    """The unit of a timeout."""

    def to_common(self, hook: Hook) -> Hook | None:
        event = next((name for name, own in self.events.items() if own == hook.event), None)
        matcher = hook.matcher
        if event is None or (event in _OF_TOOLS and matcher not in (None, self.shell_tool)):
            return None
        matcher = matcher and (_SHELL_TOOL if event in _OF_TOOLS else matcher)
        seconds = hook.timeout and math.ceil(hook.timeout / self.ticks_per_second)
        return Hook(event, hook.command, matcher, seconds)

    def from_common(self, hook: Hook) -> Hook | None:
        if hook.event not in self.events:
            return None
        matcher = hook.matcher and (self.shell_tool if hook.event in _OF_TOOLS else hook.matcher)
        ticks = hook.timeout and hook.timeout * self.ticks_per_second
        return Hook(self.events[hook.event], hook.command, matcher, ticks)


@dataclass(frozen=True)
class Brief:
    """What a launch gets through its private settings, so that its workspace stays as it is."""

    instructions: str = ""
    bus_events: tuple[str, ...] = ()
    """Those for which it gets its harness's own hook from $ST_HOOKS."""
    hooks: tuple[Hook, ...] = ()
    """In the common terms."""
