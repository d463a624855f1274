"""What the `claude-*.sh` scripts of $ST_HOOKS do."""

import os
import sys

from runner.bus import presence
from runner.harness.hooks import briefing, own_box, pre_compact
from runner.util import quickjson

_WAKES_THE_MODEL = 2
_HARMLESS_FAILURES = ("max_output_tokens", "invalid_request", "model_not_found")
_LASTING_FAILURES = ("authentication_failed", "oauth_org_not_allowed", "billing_error")


def session_start() -> int:
    print("\n\n".join(briefing()), file=sys.stderr)
    return _WAKES_THE_MODEL


def stop_failure() -> None:
    directory, box = own_box()
    event = quickjson.object_in(sys.stdin.buffer.read())
    # Claude Code sends `error`; st2's hook documents `error_type`.
    kind = str(event.get("error_type") or event.get("error") or "unknown")
    if kind in _HARMLESS_FAILURES:
        return
    presence.set_status(box, "offline" if kind in _LASTING_FAILURES else "away")
    if kind != "rate_limit" and (supervisor := os.environ.get("ST_SUPERVISOR")):
        body = f"The last turn of {box.id} ended in the provider error `{kind}`."
        directory.box(supervisor).deliver(box.id, body, subject=f"agent {box.id} stopped: {kind}")


HOOKS = {"session-start": session_start, "pre-compact": pre_compact, "stop-failure": stop_failure}
