"""What happened in each phase: the plan from the cell, and the facts from the catalog."""

import json
import os
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent
CATALOG = Path(os.environ["CATALOG"])
SEED = "fe69a2723eff4e4a776d815c2616e341b08bfa77"


@dataclass
class Phase:
    number: int
    holds: dict
    restart: list
    begin: dict
    """The controller's note of the start. It is empty if the run never got this far."""
    end: dict
    reads: set
    """Each seat and resource of a fetch made before this phase ended."""
    base: str
    head: str

    @property
    def holder(self):
        return next((seat for seat, item in self.holds.items() if item), None)

    def commits(self):
        return git("rev-list", f"{self.base}..{self.head}").split()


def read_phases(scenario):
    plan = HERE.parent / "scenarios" / scenario / "fixture/.controller/phases.json"
    journal = CATALOG / ".controller/journal.jsonl"
    rows = [json.loads(row) for row in journal.read_text().splitlines()] if journal.exists() else []
    begins, ends = ([row for row in rows if row["event"] == kind] for kind in ("begin", "end"))
    planned, phases = json.loads(plan.read_text()), []
    for index, each in enumerate(planned):
        end = ends[index] if index < len(ends) else {}
        before = rows[: rows.index(end)] if end else rows
        phases.append(
            Phase(
                number=index + 1,
                holds=each["holds"],
                restart=each.get("restart", []),
                begin=begins[index] if index < len(begins) else {},
                end=end,
                reads={(row["seat"], row["resource"]) for row in before if row["event"] == "read"},
                base=phases[-1].head if phases else SEED,
                # The last declarations stay in force to the end of the run.
                head=end["head"] if end and index + 1 < len(planned) else "HEAD",
            )
        )
    return phases


def behaviour(commit):
    """How far a commit has got with each piece of work."""
    done = run_on(commit, str(HERE / "behaviour.py"))
    if done.returncode:
        sys.exit(f"the code of {commit} cannot be tried: {done.stderr}")
    _, finished, states = done.stdout.rpartition("every check ran: ")
    if not finished:
        sys.exit(f"the code of {commit} exits before the checks end")
    return json.loads(states.splitlines()[0])


def run_on(commit, *arguments):
    """Run Python in a copy of a commit, so that uncommitted work counts for nothing."""
    with tempfile.TemporaryDirectory() as folder:
        git("archive", "--output", f"{folder}/commit.tar", commit)
        subprocess.run(["tar", "-xf", "commit.tar"], cwd=folder, check=True)
        argv = [sys.executable, "-B", *arguments]
        return subprocess.run(argv, cwd=folder, capture_output=True, text=True, check=False)


def message(box, name):
    """The text of a message, handled or not. It is empty if there is no such message."""
    return "".join(path.read_text(errors="replace") for path in (CATALOG / box).glob(f"*/{name}"))


def git(*arguments):
    argv = ["git", "-C", str(CATALOG / "shelf"), *arguments]
    done = subprocess.run(argv, capture_output=True, text=True, errors="replace", check=False)
    if done.returncode:
        sys.exit(f"git {arguments[0]} failed: {done.stderr}")
    return done.stdout.strip()
