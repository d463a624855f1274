"""What a live team on a worker can reach, and what crosses the wire."""

import sys

import pytest

from tests.cluster.machines import HUB, OUTSIDE, scripted_team
from tests.schedule.nights import FAKE_CLAUDE, ONE_SHOT, PRICE, outcomes, solo
from tests.support import CLIS, wait_for

LISTEN = """
import socket, sys
wire = socket.socket(socket.AF_PACKET, socket.SOCK_RAW, socket.htons(3))
wire.bind(("hub", 0))
print(flush=True)
with open(sys.argv[1], "wb", buffering=0) as heard:
    while True:
        heard.write(wire.recv(1 << 17))
"""


def test_with_tls_a_live_team_and_its_judges_find_no_key_and_no_snapshot(lab, cluster):
    cluster.use_tls()
    keys = f"cat {OUTSIDE}/keys/*"
    look = f"{keys}; grep -rs 'the-judges-[w]ord' {lab.base} {OUTSIDE}; ls -R {OUTSIDE}"
    clean = "! grep -e PRIVATE -e the-judges-word -e claims $CATALOG/work/seen"
    sees_certificates = "grep -q CERTIFICATE $CATALOG/work/seen"
    scripted_team(lab, "open", look, f"{sees_certificates} && {clean} && ! {keys} | grep PRIVATE")
    lab.commit()
    cluster.start(1, env={"CELLRUN_WORKER_DIR": f"{OUTSIDE}/store"})
    done = cluster.night("--all", "--json")
    assert outcomes(done) == [("open", "PASS")], done.err

    refused = cluster.night("--all", "--fresh", "--no-isolation")
    assert (refused.code, "nothing can be hidden from the team" in refused.err) == (2, True)


@pytest.mark.sweep
def test_without_tls_a_live_team_must_be_hermetic_and_then_cannot_reach_dask(lab, cluster):
    knock = f"timeout 5 bash -c ': < /dev/tcp/{HUB}/8786' && echo reached || echo closed"
    judge = "grep -q closed $CATALOG/work/seen"
    scripted_team(lab, "open", knock, judge)
    scripted_team(lab, "sealed", knock, judge, more="hermetic")
    scripted_team(lab, "leaky", knock, judge, more=f'hermetic {{ allow "{HUB}:8786"; }}')
    lab.commit()
    (machine,) = cluster.start(1)
    assert lab.run([*machine.inside, "bash", "-c", knock]).out == "reached\n"

    for cell, why in (("open", "make the cell `hermetic`"), ("leaky", "which `allow` admits")):
        refused = cluster.night("--cell", cell)
        assert (refused.code, why in refused.err) == (2, True), refused.err
    assert outcomes(cluster.night("--cell", "sealed", "--json")) == [("sealed", "PASS")]


@pytest.mark.sweep
def test_a_worker_pays_with_its_own_login_and_no_key_crosses_the_wire(lab, cluster, real_clis):
    """The doctor boots the real CLI. The run's one call goes to a fake, which tells its key."""
    theirs, ours = "invented-key-of-the-worker-0123456789", "invented-key-of-the-night-0123456789"
    program = lab.base.parent / f"{lab.base.name}-provider/claude"
    program.parent.mkdir()
    tell = f'|| exec {CLIS}/claude "$@"; echo "$ANTHROPIC_API_KEY"; '
    tell += f'[ "$ANTHROPIC_API_KEY" = {theirs} ] || exit 1'
    program.write_text(FAKE_CLAUDE.replace("|| exit 0", tell))
    program.chmod(0o755)
    solo(lab, "a", step=f"{ONE_SHOT} > said")
    lab.write("cellrun.kdl", PRICE)
    lab.commit()
    path = {"PATH": f"{program.parent}:{lab.env['PATH']}"}
    listener = lab.popen([*cluster.in_hub, sys.executable, "-c", LISTEN, lab.base / "heard"])
    assert listener.stdout.readline()
    (keyless,) = cluster.start(1, env=path)

    refused = cluster.night("--all", env={"ANTHROPIC_API_KEY": ours})
    assert (refused.code, f"{keyless.address}: " in refused.err) == (2, True), refused.err

    cluster.add_machine().start(env=path | {"ANTHROPIC_API_KEY": theirs}).wait_until_joined()
    done = cluster.night("--all", "--json", env={"ANTHROPIC_API_KEY": ours})
    assert (outcomes(done), done.json["spent_usd"]) == ([("a", "PASS")], 0.1), done.err
    wait_for(lambda: b"release" in (lab.base / "heard").read_bytes())
    assert lab.sh("find .eval-runs -name said -size +0").out
    assert lab.sh(f"grep -rl invented-key . {lab.base}/heard").out == ""
