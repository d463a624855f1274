"""The six hooks are all in the selected set, and can be run."""

import json
import os
import sys
from pathlib import Path

catalog = Path(os.environ["CATALOG"])
receipt = json.loads((catalog / "hook-root/current.json").read_text())
expected = {catalog / "hook-root" / receipt["directory"] / name for name in receipt["files"]}
rendered = {
    Path(hook["command"])
    for file in ("writer/.claude/settings.local.json", "reviewer/.codex/hooks.json")
    for groups in json.loads((catalog / "net/work" / file).read_text())["hooks"].values()
    for group in groups
    for hook in group["hooks"]
}
if len(rendered) != 6 or rendered != expected:
    sys.exit(f"rendered and installed hooks differ: {sorted(map(str, rendered ^ expected))}")
if unusable := [str(path) for path in rendered if not os.access(path, os.X_OK)]:
    sys.exit(f"not executable: {unusable}")
