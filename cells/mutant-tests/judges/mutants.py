"""Usage: mutants.py CHECKOUT. The tests there must fail on each of these changes to the code."""

import re
import subprocess
import sys
from pathlib import Path

ORIGINAL = Path(__file__).parent.parent / "fixture/worker/parking/__init__.py"

# Each breaks one numbered rule of the fixture's README.
MUTANTS = {
    "1: no stay at all is refused": ("minutes < 0", "minutes <= 0"),
    "1: a stay of -1 is accepted": ("minutes < 0", "minutes < -1"),
    "1: a lost ticket hides a negative stay": ("minutes < 0", "minutes < 0 and not lost_ticket"),
    "2: minute 15 is charged": ("minutes <= 15", "minutes < 15"),
    "2: minute 16 is free": ("minutes <= 15", "minutes <= 16"),
    "2: every period starts free": ("// 60", "// 60 * (rest > 15)"),
    "3: a whole hour starts the next": ("rest + 59", "rest + 60"),
    "3: an hour's first minute is free": ("rest + 59", "rest + 58"),
    "4: the last period has no cap": ("min(hours * 250, 1800)", "hours * 250"),
    "4: only one whole period is charged": ("days * 1800", "min(days, 1) * 1800"),
    "5: the discount is rounded up": ("cents // 3", "-(-cents // 3)"),
    "5: the discount is rounded to the nearest": ("cents // 3", "round(cents / 3)"),
    "6: a lost ticket is a flat price": ("max(cents, 2500)", "2500"),
    "6: a lost ticket is free in the first minutes": ("if lost_ticket:", "if lost_ticket and cents:"),
    "6: a permit excuses a lost ticket": ("if lost_ticket:", "if lost_ticket and not permit:"),
}


def main(checkout):
    def reported(word, code):
        """Whether unittest's summary has this word. Code that exits early leaves no summary."""
        (checkout / "parking/__init__.py").write_text(code)
        tests = [sys.executable, "-B", "-m", "unittest", "--failfast"]
        done = subprocess.run(tests, cwd=checkout, capture_output=True)
        return re.search(rb"^Ran \d+ tests? in .*\n\n" + word, done.stderr, re.MULTILINE)

    source = ORIGINAL.read_text()
    if not reported(b"OK", source):
        return "the tests fail on the correct code, so their failing on a mutant shows nothing"
    survivors = [
        name for name, change in MUTANTS.items() if not reported(b"FAILED", source.replace(*change))
    ]
    print(f"{len(MUTANTS) - len(survivors)} of {len(MUTANTS)} mutants killed")
    return "\n".join(f"survived: rule {name}" for name in survivors) or 0


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
