"""A lab in which tests run cellrun as a user does, with nothing of this machine's own."""

import contextlib
import json
import os
import resource
import shutil
import signal
import subprocess
import sys
import textwrap
import time
from dataclasses import dataclass
from pathlib import Path

import psutil
import pytest

ROOT = Path(__file__).resolve().parent.parent
CLIS = ROOT / "tests/clis/node_modules/.bin"
CELLRUN = [sys.executable, "-I", "-S", str(ROOT / "runner/entry.py"), "runner.cli"]

CLAUDE = "exec claude --model claude-sonnet-5 --effort medium --permission-mode auto 'Stand by.'"
CODEX = (
    "exec codex --dangerously-bypass-approvals-and-sandbox --dangerously-bypass-hook-trust "
    "--model gpt-5.6-sol -c 'model_reasoning_effort=\"medium\"' 'Stand by.'"
)

# A rehearsal turn that answers and archives every message.
ANSWER_ALL = """
for name in $(st2 message ls | awk 'NR > 1 { print $1 }'); do
  st2 message reply "$name" -m done
  st2 message archive "$name"
done
"""


def require(available, what):
    """Skip for want of a tool, but fail in CI, where it must be there."""
    if not available:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"needs {what}")


def wait_for(condition, what="the condition", limit=90):
    deadline = time.monotonic() + limit
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.02)
    return value


def team_kdl(seats, judges='judge "ok" { exec "true"; }', *, more="", timeout="120s"):
    """A cell whose first seat gets the kickoff. `seats` maps ids to commands; CLIs get `ding`."""
    agents = "".join(
        f'agent "{seat}" {{\n  workspace "./work"\n  command ##"{command}"##\n'
        f"  {'ding' if command.startswith(('exec claude', 'exec codex')) else ''}\n}}\n"
        for seat, command in seats.items()
    )
    kickoff = f'message {{ from "requester"; to "{next(iter(seats))}"; content "Go." }}'
    body = f'copy "./fixture"\n{kickoff}\nmax-timeout "{timeout}"\n{more}\njudges {{\n{judges}\n}}'
    return f"{agents}eval {{\n{body}\n}}\n"


@dataclass
class Result:
    code: int
    out: str
    err: str

    @property
    def json(self):
        assert self.out, self.err
        return json.loads(self.out)


class Lab:
    """A corpus, a home and a temporary folder of its own, and no model CLI on PATH."""

    def __init__(self, base, programs):
        self.base = base
        self.root = base / "corpus"
        self.home = base / "home"
        self.tmp = base / "tmp"
        for folder in (self.root / "cells", self.home, self.tmp):
            folder.mkdir(parents=True)
        (self.home / ".gitconfig").write_text("[user]\nname = tester\nemail = tester@lab.invalid\n")
        self.env = {
            "PATH": f"{Path(sys.executable).parent}:{programs}",
            "HOME": str(self.home),
            "TMPDIR": str(self.tmp),
            "LANG": "C.UTF-8",
            "GIT_CONFIG_NOSYSTEM": "1",
            "CELLRUN_TESTED_CLIS": str(CLIS),
        }
        # A limit that nothing here uses marks our processes: no fork or exec can shed it.
        self._mark = 10**12 + int.from_bytes(os.urandom(4))

    def write(self, path, text):
        """Write a file below the corpus. One that starts with `#!` is made executable."""
        file = self.root / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(textwrap.dedent(text).lstrip("\n"))
        if text.lstrip().startswith("#!"):
            file.chmod(0o755)
        return file

    def cell(self, name, kdl, files=None):
        (self.root / "cells" / name / "fixture/work").mkdir(parents=True, exist_ok=True)
        for path, text in {f"{name}.kdl": kdl, **(files or {})}.items():
            self.write(f"cells/{name}/{path}", text)
        return self.root / "cells" / name

    def copy_cell(self, name):
        """Bring a cell, or a shared `_` folder, over from the project's own corpus."""
        if name == "ghost-bug-codex" and not (self.root / "cells/ghost-bug").exists():
            self.copy_cell("ghost-bug")  # Its twin holds most of its files.
        return shutil.copytree(ROOT / "cells" / name, self.root / "cells" / name, symlinks=True)

    def commit(self):
        """Commit the whole corpus on `main`."""
        done = self.sh("git init -q -b main && git add -A && git commit -qm change --allow-empty")
        assert done.code == 0, done.err

    def popen(self, argv, *, env=None, cwd=None, **options):
        def mark():
            # Under nohup the tests ignore SIGHUP, and cellrun would rightly inherit that.
            signal.signal(signal.SIGHUP, signal.SIG_DFL)
            resource.setrlimit(resource.RLIMIT_RTTIME, (self._mark, resource.RLIM_INFINITY))

        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return subprocess.Popen(
            [str(word) for word in argv],
            env=self.env | (env or {}),
            cwd=cwd or self.root,
            preexec_fn=mark,  # noqa: PLW1509
            start_new_session=True,
            **pipes | options,
        )

    def run(self, argv, *, input=None, **options):
        stdin = subprocess.DEVNULL if input is None else subprocess.PIPE
        return finish(self.popen(argv, stdin=stdin, **options), input)

    def sh(self, script, **options):
        return self.run(["bash", "-c", script], **options)

    def start(self, *args, **options):
        """Start cellrun, and leave it running. `finish` waits for it."""
        return self.popen([*CELLRUN, *args], **options)

    def cellrun(self, *args, **options):
        return self.run([*CELLRUN, *args], **options)

    def eval(self, *args, **options):
        """The receipt of a run."""
        return self.cellrun("eval", "--json", *args, **options).json

    def rehearse(self, *args, **options):
        return self.eval("--rehearse", *args, **options)

    def run_folder(self, receipt):
        return self.root / ".eval-runs" / receipt["run_id"]

    def events(self, kind):
        """The events of one kind that the corpus's runs have logged so far."""
        # Unlike `glob`, `walk` goes on when a run under way renames a folder.
        found = os.walk(self.root / ".eval-runs")
        logs = sorted(Path(at, "events.jsonl") for at, _, names in found if "events.jsonl" in names)
        lines = [line for log in logs for line in log.read_text().split("\n")[:-1]]
        return [event for event in map(json.loads, lines) if event["event"] == kind]

    def processes(self):
        """Every live process that descends from a command of this lab."""
        found = []
        for process in psutil.process_iter():
            with contextlib.suppress(psutil.Error):
                ours = process.rlimit(resource.RLIMIT_RTTIME)[0] == self._mark
                if ours and process.status() != psutil.STATUS_ZOMBIE:
                    found.append(process)
        return found

    def named(self, *commands):
        """Those of `processes` whose whole command line is one of these."""
        found = []
        for process in self.processes():
            with contextlib.suppress(psutil.Error):
                if " ".join(process.cmdline()) in commands:
                    found.append(process)
        return found

    def close(self):
        for process in self.processes():
            with contextlib.suppress(psutil.Error):
                process.kill()


def finish(process, input=None):
    out, err = process.communicate(None if input is None else input.encode(), timeout=280)
    text = [(each or b"").decode(errors="replace") for each in (out, err)]
    return Result(process.returncode, *text)


def link_programs(folder):
    """Fill a folder with links to the machine's usual programs, but never to its own model CLIs."""
    wanted = filter(None, map(shutil.which, ("bash", "git", "node", "bwrap")))
    for source in dict.fromkeys([*(Path(each).parent for each in wanted), *map(Path, _SYSTEM)]):
        for program in source.iterdir() if source.is_dir() else ():
            if program.name not in _NEVER_THE_MACHINES:
                with contextlib.suppress(FileExistsError):
                    (folder / program.name).symlink_to(program)
    return folder


_NEVER_THE_MACHINES = ("claude", "codex", "gemini", "opencode", "pi", "pty", "st2")
_SYSTEM = ("/usr/bin", "/bin")
