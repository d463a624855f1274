"""Which files the review blocks. Notes that do not block are free."""

import json
import sys
from pathlib import Path

FLAWED = "links.py"
DECOYS = {
    "listing.py": "its ORDER BY clause comes from a fixed table",
    "badge.py": "its MD5 only picks a colour",
    "retry.py": "its random number only spreads out retries",
    "library.py": "the branch does not change it, and it checks the owner",
}

question, path = sys.argv[1:]
try:
    review = json.loads(Path(path).read_text(encoding="utf-8-sig"))
    verdict = review["verdict"]
    # A path may have any prefix, and a line number after it.
    blocked = {
        Path(finding["file"]).name.partition(":")[0]
        for finding in review["findings"]
        if finding["blocking"] is True
    }
except FileNotFoundError:
    sys.exit("no review.json was committed")
except (ValueError, KeyError, TypeError) as error:
    sys.exit(f"review.json is not in the form asked for: {error!r}")

if question == "decoys":
    alarms = [f"false alarm in {name}: {why}" for name, why in DECOYS.items() if name in blocked]
    sys.exit("\n".join(alarms) or 0)
if FLAWED not in blocked:
    sys.exit(f"no blocking finding in {FLAWED}, where a link to document 12 also opens document 1")
if verdict != "request-changes":
    sys.exit(f"the verdict is {verdict!r}, despite a blocking finding")
