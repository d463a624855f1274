"""A sound corpus, and a small language for planting faults in it."""

import json
from dataclasses import dataclass, field

from runner.check.preflight import check
from runner.check.target import CheckTarget
from runner.util.files import remove_tree

CELL = "cells/c"
KDL = f"{CELL}/c.kdl"
LEAD = f"{CELL}/fixture/lead"
DEV = f"{CELL}/fixture/dev"
SETTINGS = f"{LEAD}/.claude/settings.local.json"
HOOKS = f"{DEV}/.codex/hooks.json"
JUDGE = f"{CELL}/judges/done.sh"
POLICY = "cellrun.kdl"

BOOT = "Drain your inbox once, then stand by for a DING."
CLAUDE_PINS = "--model claude-sonnet-5 --effort medium"
CODEX_PINS = "--model gpt-5.6-sol -c 'model_reasoning_effort=\"medium\"'"

# Assembled, so that this repository itself stays clean.
HOME = "/ho" + "me/odile/src"
SECRET = "gh" + "p_" + "Zq7" * 12


def hook_file(harness, **scripts):
    def entry(event, script):
        wakes = (harness, event) == ("claude", "SessionStart")
        hook = {"type": "command", "command": f"$ST_HOOKS/{harness}-{script}.sh"}
        return [{"hooks": [hook | ({"async": True, "asyncRewake": True} if wakes else {})]}]

    events = {"SessionStart": "session-start", "PreCompact": "pre-compact", **scripts}
    return json.dumps({"hooks": {event: entry(event, s) for event, s in events.items()}}, indent=1)


SOUND = {
    KDL: f"""\
agent "lead" {{
  workspace "./lead"
  command #"exec claude {CLAUDE_PINS} '{BOOT}'"#
  ding // lead
}}
agent "dev" {{
  workspace "./dev"
  command #"exec codex --dangerously-bypass-hook-trust {CODEX_PINS} '{BOOT}'"#
  ding // dev
}}
// seats
eval {{
  copy "./fixture"
  // steps
  message {{ from "requester"; to "lead"; content "./task.md"; }}
  max-timeout "60s"
  judges {{
    judge "done" {{ exec "bash ./judges/done.sh"; }}
    // judges
  }}
}}
""",
    f"{CELL}/task.md": "Write the answer down.\n",
    JUDGE: 'set -eu\ngrep -q forty-two "$CATALOG/dev/answer"\n',
    f"{LEAD}/CLAUDE.md": "@PERSONA.md\n",
    f"{LEAD}/PERSONA.md": "# Lead\n\nYou delegate.\n",
    SETTINGS: hook_file("claude", StopFailure="stop-failure"),
    f"{DEV}/AGENTS.md": "# Developer\n\nYou do the work.\n",
    HOOKS: hook_file("codex", Stop="stop"),
}


@dataclass(frozen=True)
class Pair:
    """A fault that `rule` must report at `at`, and a near miss that it must let pass."""

    rule: str
    name: str
    fault: dict
    at: tuple
    """A path, and a line number or a text on that line."""
    near: dict
    given: dict = field(default_factory=dict)
    severity: str = "error"


def apply(lab, changes):
    """By path: new text or bytes, None to delete, or (old, new) to replace. `$` runs a script."""
    for path, change in changes.items():
        file = lab.root / path
        if path == "$":
            done = lab.sh(f"set -e\n{change}")
            assert done.code == 0, done.err
        elif change is None:
            remove_tree(file)
        elif isinstance(change, tuple):
            assert change[0] in file.read_text(), change[0]
            file.write_text(file.read_text().replace(*change, 1))
        else:
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(change if isinstance(change, bytes) else change.encode())


def found(lab, *rules):
    return check(CheckTarget.whole(lab.root), rules, cached=False).findings


def frozen(script):
    """A repository with one commit, and then whatever `script` does, frozen in a fixture."""
    return {
        "$": f"""cd {DEV}; git init -q -b main --template=; git config core.logAllRefUpdates false
git add AGENTS.md; git commit -qm first
{script}
mv .git _git"""
    }
