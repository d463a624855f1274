import json
import os
import sys
from pathlib import Path

URI = "Tracker+V2://Example.invalid/a/../%7Eboard?b=2&a=1#Row%2f7"
BINDINGS = [
    {"name": "notes", "_tag": "vendor/Notes v2", "uri": "urn:notes:1"},
    {"name": "work", "_tag": "ticket", "uri": URI},
]

agents = json.loads(Path(os.environ["RUNS_DIR"], "listed.out").read_text())
listed = [(agent["identity"], agent["resources"]) for agent in agents]
if listed != [(f"lab.in-{kind}", BINDINGS) for kind in ("json", "kdl", "toml")]:
    sys.exit(f"the bindings differ: {listed}")
