"""Using this checkout as a user would, and storing what that leaves. `freeze.py` runs it."""

import contextlib
import fcntl
import json
import os
import re
import shutil
import signal
import socket
import sys
import tempfile
from pathlib import Path

from tests.release import interface, sample
from tests.release.cells import provide, write_catalog, write_corpus
from tests.support import ROOT, Lab, finish, link_programs, wait_for


class User:
    def __init__(self, lab):
        self.lab = lab
        self.provider = provide(lab)
        self.runs = {}
        """The run ids, by the part that each plays in the tests."""

    def does(self, *args, code=0, **options):
        done = self.lab.cellrun(*args, **options)
        assert done.code == code, (args, done.code, done.out, done.err)
        return done

    def runs_as(self, part, *args, code=0):
        self.runs[part] = self.does(*args, "--json", code=code).json["run_id"]

    def begins(self, part, cell, *args):
        """Start a command, and wait for its run of `cell`. Returns the process and that folder."""

        def folders():
            return set(self.lab.root.glob(f".eval-runs/*Z-{cell}-*"))

        before, process = folders(), self.lab.start(*args)
        (folder,) = wait_for(lambda: folders() - before, f"a run of {cell}")
        self.runs[part] = folder.name
        return process, folder

    def waits_for(self, folder, value):
        """Until the run's event log has this text, as the kind of an event or as a field."""
        log = folder / "events.jsonl"
        wait_for(lambda: log.exists() and f': "{value}"' in log.read_text(), value)

    def kills(self, process):
        process.kill()
        assert finish(process).code == -signal.SIGKILL
        wait_for(lambda: not self.lab.processes(), "the killed run's processes to go")

    @contextlib.contextmanager
    def provider_holding(self, word):
        (hold := self.provider / f"hold-{word}").touch()
        yield
        hold.unlink()

    def kills_before_it_records(self, part, *args):
        """A writer of evidence/ waits for the folder's lock, so holding that stops it there."""
        lock = os.open(self.lab.root / "evidence", os.O_RDONLY)
        with self.provider_holding("right"):
            process, folder = self.begins(part, "right", *args)
            self.waits_for(folder, "spend")
            fcntl.flock(lock, fcntl.LOCK_EX)
        self.waits_for(folder, "finished")
        self.kills(process)
        os.close(lock)


def write_and_probe(user):
    lab = user.lab
    write_corpus(lab)
    user.does("init", "--write")
    for cell in ("tally", "duo", "right", "wrong", "late"):
        user.does("probe", cell)
    user.does("probe", "graded", "--live-judges", "--trials", "1")
    lab.commit()
    assert lab.sh("rm -r .git/hooks && git repack -adqn").code == 0


def run_by_hand(user):
    user.runs_as("model-free", "eval", "tally", "--keep")
    user.runs_as("team", "eval", "duo", "--rehearse", "--task", "terse.md")
    user.runs_as("regrade", "regrade", user.runs["model-free"], "--judge", "total")
    process, folder = user.begins("interrupted", "crew", "eval", "crew", "--rehearse")
    user.waits_for(folder, "worker crash: hand")
    process.send_signal(signal.SIGINT)
    assert finish(process).code == 130


def leave_nights_unfinished(user):
    lab = user.lab
    cells = [word for cell in ("tally", "right", "wrong", "late") for word in ("--cell", cell)]
    with user.provider_holding("late"):
        process, folder = user.begins("in flight", "late", "overnight", "--run", *cells)
        user.waits_for(folder, "spend")
        user.kills(process)
    for cell in ("right", "wrong"):
        (folder,) = lab.root.glob(f".eval-runs/*Z-{cell}-*")
        user.runs[cell] = folder.name
    side = ("--state-dir", lab.base / "side-night", "--cell", "right")
    user.kills_before_it_records("unrecorded", "overnight", "--run", *side)
    user.kills_before_it_records("pending", "eval", "right")

    rehearsal = ("overnight", "--run", "--rehearse", "--cell", "right")
    user.does(*rehearsal, "--detach")
    wait_for(lambda: not lab.processes(), "the detached night to end")
    night = user.does(*rehearsal, "--cell", "limit", "--fresh", "--json", code=75).json
    user.runs["rehearsed"], user.runs["stopper"] = (run["run_id"] for run in night["runs"])
    user.does("catalog", "--write")


def kill_a_run(user):
    """The next run would sweep its folder out of TMPDIR, so no run may follow this one."""
    process, folder = user.begins("killed", "crew", "eval", "crew", "--rehearse")
    user.waits_for(folder, "worker crash: hand")
    user.kills(process)
    # These hold only the mask's empty mount points, which are named after this machine's folders.
    for mount_points in user.lab.tmp.glob("*/shared-tmp"):
        shutil.rmtree(mount_points)


def lose_power_under_the_daemon(user):
    lab = user.lab
    user.does("up", "crew", "--once", "--host", "lab")
    user.does("down", "crew", "--host", "lab")
    user.does("st2", "hooks", "install")
    write_catalog(lab)
    net = lab.base / "net"
    daemon = lab.start("up", net, "--host", "lab")
    wait_for(lambda: lab.named("sleep 600") and lab.named("cat"), "the agent's tasks")
    wait_for((lab.home / ".local/state/st2/lab/exec/lab.dev.ding.pid").exists, "its ding")
    on_the_bus = {"env": {"CATALOG": str(net), "ST_AGENT": "lab.dev"}}
    for *args, text in [
        ("status", "--set", "busy", None),
        ("context", "write", "Halfway through the parser.\n"),
        ("context", "append", "--decision", "Keep the name", "--why", "It has callers", None),
        ("resource", "add", "https://tracker.example/8", "--title", "The ticket", None),
        ("message", "send", "lab.dev", "--as", "boss", "--subject", "parser", "Is it done?"),
    ]:
        user.does("st2", *args, "--host", "lab", input=text, **on_the_bus)
    # Stopped first, so that none of them records the death of another.
    for process in lab.processes():
        process.suspend()
    lab.close()
    finish(daemon)
    wait_for(lambda: not lab.processes(), "the daemon's processes to go")


def make(lab, folder):
    user = User(lab)
    write_and_probe(user)
    run_by_hand(user)
    leave_nights_unfinished(user)
    # Each night's preflight left a large file here, and one of the kind is enough.
    shutil.rmtree(lab.home / ".cache")
    checked = user.does("check", "--json").json
    kill_a_run(user)
    lose_power_under_the_daemon(user)
    for shell in ("bash", "zsh", "fish"):
        (lab.home / f"cellrun.{shell}").write_text(user.does("completion", shell).out)

    digests = {}
    for path in (
        *lab.root.glob(".eval-runs/**/receipt.json"),
        *lab.root.glob("evidence/**/*.json"),
    ):
        found = json.loads(path.read_text())
        assert digests.setdefault(found["cell"], found["digests"]) == found["digests"]
    rules = user.does("check", "--list-rules", "--json").json["rules"]
    facts = {
        "runs": user.runs,
        "digests": dict(sorted(digests.items())),
        "check": {key: checked[key] for key in ("verdict", "findings", "cells")},
        "rules": [each["rule"] for each in rules],
    }
    commands = interface.commands(lab)
    shutil.rmtree(user.provider)
    for leftover in lab.tmp.iterdir():
        if not leftover.name.startswith("cellrun-run-"):
            shutil.rmtree(leftover)
    sample.store(lab, folder)
    (folder / "facts.json").write_text(json.dumps(facts, indent=1) + "\n")
    (folder / "commands.json").write_text(json.dumps(commands, indent=1) + "\n")


def require_portable(folder, work):
    host = socket.gethostname().partition(".")[0]
    folders = (work.name, ROOT, sys.prefix, f"{Path.home()}/", f'"{tempfile.gettempdir()}/')
    ours = [*(re.escape(str(each)) for each in folders), rf"\b{re.escape(host)}\b"]
    for path in filter(Path.is_file, folder.rglob("*")):
        with contextlib.suppress(UnicodeDecodeError):
            found = re.search("|".join(ours), f"{path.relative_to(folder)}\n{path.read_text()}")
            assert not found, f"{path} names this machine: {found[0]}"


def main(folder):
    os.umask(0o022)
    with tempfile.TemporaryDirectory() as name:
        work = Path(name).resolve()
        (work / "programs").mkdir()
        lab = Lab(work / "lab", link_programs(work / "programs"))
        try:
            make(lab, folder)
        finally:
            lab.close()
        require_portable(folder, work)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
