"""Cells and helpers for the tests of nights."""

import contextlib
import csv
import io
import json
import os
import sys
from unittest import mock

from runner.cli.group import run
from tests.support import ROOT, Result

ONE_SHOT = "claude -p --model claude-sonnet-5 --effort medium hello"

# The provider of a live run: it answers at once, and writes the transcript of one call.
FAKE_CLAUDE = """\
#!/bin/sh
[ "$1" = -p ] || exit 0
mkdir -p "$CLAUDE_CONFIG_DIR/projects/p"
echo '{"type":"assistant","timestamp":"2026-07-28T12:00:00Z","message":{"id":"m",\
"model":"claude-sonnet-5","usage":{"input_tokens":100000,"output_tokens":0}}}' \
  > "$CLAUDE_CONFIG_DIR/projects/p/s.jsonl"
"""
PRICE = 'price "claude-sonnet-5" input=1 output=1 cache-read=0 cache-write=0\n'
"""With it, the prior of one launch is $0.0128, and a call of FAKE_CLAUDE costs $0.10."""


def solo(lab, name, *, step="true", judge="true", rehearsal=None):
    """A cell without a team."""
    kdl = f"""
    eval {{
      copy "./fixture"
      run "work" {{ command ##"{step}"##; }}
      max-timeout "120s"
      judges {{
        judge "holds" {{ exec ##"{judge}"##; }}
      }}
    }}
    """
    files = {"fixture/note.txt": "one\n"}
    return lab.cell(
        name, kdl, files | ({"rehearsal/rehearsal.kdl": rehearsal} if rehearsal else {})
    )


def provide_claude(lab):
    """Put FAKE_CLAUDE on PATH, with an invented key."""
    program = lab.base / "provider/claude"
    program.parent.mkdir()
    program.write_text(FAKE_CLAUDE)
    program.chmod(0o755)
    lab.env["PATH"] = f"{program.parent}:{lab.env['PATH']}"
    lab.env["ANTHROPIC_API_KEY"] = "invented-for-this-test"


def night(lab, *args):
    return lab.cellrun("overnight", "--run", *args)


def rehearsed(lab, *args):
    return night(lab, "--rehearse", *args)


def directly(lab, *args):
    """cellrun in this process, for commands that start nothing: it saves the imports' time."""
    streams = [io.TextIOWrapper(io.BytesIO(), encoding="utf-8") for _ in range(2)]
    with (
        mock.patch.dict(os.environ, lab.env, clear=True),
        mock.patch.multiple(sys, stdout=streams[0], stderr=streams[1], argv=["cellrun", *args]),
        contextlib.chdir(lab.root),
    ):
        code = run([str(word) for word in args])
    for stream in streams:
        stream.seek(0)
    return Result(code, *(stream.read() for stream in streams))


def state(lab):
    return lab.root / ".eval-runs/overnight"


def started(lab):
    """The cell of each run that began, in order. No seat or step starts outside of a run."""
    return [event["cell"] for event in sorted(lab.events("started"), key=lambda e: e["at"])]


def rows(evidence):
    with (evidence / "run-history.tsv").open(newline="") as file:
        return list(csv.DictReader(file, delimiter="\t"))


def outcomes(done):
    return [(run["cell"], run["verdict"] or run["state"]) for run in done.json["runs"]]


def assert_recorded_once(runs, evidence):
    """Each run that has a receipt has one row and one copy of it, and nothing else has."""
    finished = {
        path.parent.name: json.loads(path.read_text()) for path in runs.glob("*/receipt.json")
    }
    assert sorted(row["run_id"] for row in rows(evidence)) == sorted(finished)
    assert sorted(path.name for path in (evidence / "receipts").iterdir()) == sorted(
        f"{run_id}.json" for run_id in finished
    )
    return list(finished.values())


def patched(code, module="runner.cli"):
    """The command line of a cellrun that first runs `code`."""
    main = f"from {module} import main; sys.exit(main(sys.argv[1:]))"
    return [sys.executable, "-c", f"import sys; sys.path.insert(0, {str(ROOT)!r})\n{code}\n{main}"]


def with_workers(code):
    """The command line of a cellrun whose workers first run `code`."""
    worker = patched(code, "runner.run.worker")
    return patched(f"import runner.schedule.executor as e; e.own_command = lambda _: {worker!r}")


def dying_at_sync(number):
    """A cellrun that is killed outright at its nth fsync, which every durable write makes."""
    return patched(
        "import itertools, os\n"
        "sync, calls = os.fsync, itertools.count(1)\n"
        f"os.fsync = lambda fd: os.kill(os.getpid(), 9) if next(calls) == {number} else sync(fd)"
    )


def dying_at_a_workers_sync(number):
    """The same, at the nth fsync of a worker. A worker dies with its scheduler."""
    return with_workers(
        "import itertools, os, signal\n"
        "night, sync, calls = os.getppid(), os.fsync, itertools.count(1)\n"
        "die = lambda: (os.kill(night, 9), signal.pause())\n"
        f"os.fsync = lambda fd: die() if next(calls) == {number} else sync(fd)"
    )
