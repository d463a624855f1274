import json
import os
import sys
from pathlib import Path

REFUSALS = {
    "relative-kdl": "must be an exact absolute URI",
    "relative-json": "must be an exact absolute URI",
    "relative-toml": "must be an exact absolute URI",
    "repeated-kdl": "duplicate resource binding 'work'",
    "repeated-json": "duplicate resource binding 'work'",
    "repeated-toml": "duplicate key",
    "extra-kdl": "unsupported property `access`",
    "extra-json": "unknown field `access`",
    "extra-toml": "unknown field `access`",
}

issues = json.loads(Path(os.environ["RUNS_DIR"], "invalid.out").read_text())["issues"]
said = {Path(each["path"]).stem: each["message"] for each in issues if each["code"] == "parse-error"}
if wrong := [name for name, text in REFUSALS.items() if text not in said.get(name, "")]:
    sys.exit(f"not refused for the right reason: {wrong}")
if os.environ["RUN_invalid_EXIT"] != "1":
    sys.exit("validate did not exit 1")
