"""The shims, hooks and records that a release's daemon installed work with today's code."""

import json
import os
import re
import shutil
from pathlib import Path

import pytest

from tests.release import sample
from tests.support import ROOT, wait_for

TASKS = ("cat", "sleep 600")


@pytest.fixture
def net(lab, upgraded):
    """The lab of a user who has the release's `st2` and `pty` on PATH. Nothing rewrites them."""
    lab.state = lab.home / ".local/state"
    lab.catalog = lab.base / "net"
    lab.env |= {
        "PATH": f"{lab.state / 'cellrun/bin'}:{lab.env['PATH']}",
        "CATALOG": str(lab.catalog),
        "PTY_ROOT": str(lab.catalog / "pty"),
        "ST_AGENT": "lab.dev",
    }
    lab.st2 = lambda *args: lab.run(["st2", *args, "--host", "lab"])
    return lab


def pids(lab, *commands):
    return sorted(process.pid for process in lab.named(*commands))


def test_the_old_st2_reads_an_agents_mail_notes_and_links(net, upgraded):
    (listed,) = upgraded.holds("st2 message ls", net.st2("message", "ls", "--json")).json
    assert (listed["from"], listed["subject"]) == ("boss", "parser")
    read = net.st2("message", "read", listed["filename"], "--json")
    assert upgraded.holds("st2 message read", read).json["body"].strip() == "Is it done?"
    notes = net.st2("context", "read", "--full").out
    assert "Halfway through the parser." in notes
    assert "Keep the name" in notes
    assert "https://tracker.example/8" in net.st2("resource", "ls").out
    (agent,) = upgraded.holds("st2 agents", net.st2("agents", "--json", "--enrich")).json
    assert (agent["identity"], agent["inbox"]) == ("lab.dev", 1)


@pytest.mark.parametrize("folder", ["cellrun/hooks", "st2/hooks/sets/*"])
def test_each_old_hook_script_does_its_work(net, upgraded, folder):
    (hooks,) = net.state.glob(folder)
    box = net.catalog / "agents/lab/dev"
    notes = box / "resources/context/now.md"
    notes.touch()

    def hook(name, **options):
        done = net.run([hooks / f"{name}.sh"], **options)
        return upgraded.holds(f"{folder}/{name}.sh", done)

    woken = hook("claude-session-start")
    assert (woken.code, "Halfway through the parser." in woken.err) == (2, True)
    context = hook("codex-session-start").json["hookSpecificOutput"]["additionalContext"]
    assert "Halfway through the parser." in context
    assert "Subject: parser" in hook("codex-stop").json["reason"]
    for name in ("claude-pre-compact", "codex-pre-compact"):
        notes.unlink()
        hook(name)
        assert "No notes were saved" in notes.read_text()
    hook("claude-stop-failure", input='{"error": "billing_error"}')
    assert (box / "status").read_text() == "offline\n"


def test_the_tests_run_every_lasting_script_that_names_a_module(release):
    """A killed run's scripts in TMPDIR are never run again, and the cache only lists files."""
    naming = {
        os.path.dirname(name)
        for name, data in sample.stored_files(release.folder).items()
        if re.search(rb"\brunner[./][a-z_]", data) and not name.startswith(("tmp/", "home/.cache/"))
    }
    assert naming == {
        "home/.local/state/cellrun/bin",
        "home/.local/state/cellrun/hooks",
        "home/.local/state/st2/hooks/sets/sha256-@HOOK_SET@",
    }


def test_the_old_hook_set_verifies_until_it_is_changed(net):
    (old,) = net.state.glob("st2/hooks/sets/*")
    verified = net.run(["st2", "hooks", "verify"])
    assert (verified.code, old.name in verified.out) == (0, True), verified.err
    with (old / "codex-stop.sh").open("a") as script:
        script.write("# edited\n")
    assert net.run(["st2", "hooks", "verify"]).code == 1


def test_installing_hooks_again_needs_no_flag(net, upgraded):
    installed = net.run(["st2", "hooks", "install"])
    assert installed.code == 0, installed.err
    assert net.run(["st2", "hooks", "verify-own"]).code == 0
    upgraded.holds_files("hooks", "hook manifest", "hook selection")


def test_the_daemon_adopts_a_live_task_and_relaunches_the_dead(net, upgraded):
    (vanished,) = upgraded.holds("pty list, vanished", net.run(["pty", "list", "--json"])).json
    assert (vanished["name"], vanished["status"]) == ("lab.dev", "vanished")
    survivor = net.popen(["sleep", "600"])
    records = net.state / "st2/lab/exec"
    boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
    started = Path(f"/proc/{survivor.pid}/stat").read_text().split()[21]
    owner = json.loads((records / ".lab.dev.watch.owner").read_text())
    owner |= {"pid": survivor.pid, "birth": f"{boot} {started}"}
    (records / ".lab.dev.watch.owner").write_text(json.dumps(owner))
    (records / "lab.dev.watch.pid").write_text(str(survivor.pid))
    rendered = (net.catalog / "work/.codex/hooks.json").read_text()

    passed = net.st2("up", "--once")
    assert "launched (2): lab.dev, lab.dev.ding\n" in passed.out, passed.err
    assert pids(net, "sleep 600") == [survivor.pid]
    assert (net.catalog / "work/.codex/hooks.json").read_text() == rendered
    assert net.run(["pty", "peek", "--wait", "[DING]", "-t", "90", "lab.dev"]).code == 0
    upgraded.holds("pty list, running", net.run(["pty", "list", "--json"]))

    assert net.st2("down", "--catalog", net.catalog).code == 0
    wait_for(lambda: not net.named(*TASKS), "the tasks to end")
    upgraded.holds("pty list, exited", net.run(["pty", "list", "--json"]))
    upgraded.holds_files("daemon", "exec owner", "index", "terminal", "terminal event")


def test_a_cells_team_starts_again_in_the_world_that_it_had(lab, upgraded):
    (world,) = lab.home.glob(".local/state/cellrun/teams/*")
    (world / ".st2.roster").unlink()
    done = lab.cellrun("up", "crew", "--once", "--host", "lab")
    assert f"catalog: {world}\n" in done.err
    assert (done.code, "launched (3)" in done.out) == (0, True)
    wait_for(lambda: lab.named("sh ./hand.sh"), "a seat that needs the fixture")
    upgraded.holds_files("team", "roster")


def test_agents_that_the_release_started_outlive_an_upgrade_in_place(lab, upgraded):
    """The pty host and the ding go on with the release's code, and today's must talk to them."""
    checkout = lab.base / "checkout"
    checkout.mkdir()
    export = f"git -c safe.directory='*' archive {upgraded.folder.name} runner"
    if lab.sh(f'set -o pipefail; {export} | tar -xC "{checkout}"', cwd=ROOT).code != 0:
        pytest.skip("needs the release's commit in this checkout's history")
    catalog, tools = lab.base / "net", lab.home / ".local/state/cellrun/bin"
    lab.env |= {"CATALOG": str(catalog), "PTY_ROOT": str(catalog / "pty")}

    def cellrun(*args):
        return lab.run(["python", "-m", "runner", *args, "--host", "lab"], cwd=checkout)

    def shows(text):
        return lab.run([tools / "pty", "peek", "--wait", text, "-t", "90", "lab.dev"]).code == 0

    assert cellrun("up", catalog, "--once").code == 0
    assert shows("[DING]")
    before = pids(lab, *TASKS)
    assert len(before) == 2

    shutil.rmtree(checkout / "runner")
    (checkout / "runner").symlink_to(ROOT / "runner")
    send = ("message", "send", "lab.dev", "--as", "boss", "--subject", "upgraded", "-m", "Go on.")
    assert lab.run([tools / "st2", *send, "--host", "lab"]).code == 0
    assert shows("upgraded")
    assert lab.run([tools / "pty", "send", "lab.dev", "typed since"]).code == 0
    assert shows("typed since")
    adopted = cellrun("up", catalog, "--once")
    assert (adopted.code, "launched" in adopted.out, pids(lab, *TASKS)) == (0, False, before)
    assert cellrun("down", catalog).code == 0
    wait_for(lambda: not lab.processes(), "every process to end")
