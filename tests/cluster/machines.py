"""A real Dask cluster whose machines are namespaces. None of them can reach the host's network.

The night and Dask's scheduler share the hub. Each worker has a network of its own, wired to the
hub, and sees its own disk where the lab's folder is: no corpus, and another home and /tmp.
"""

import contextlib
import os
import shlex
import shutil
import subprocess
import sys

import psutil
import trustme

from tests.support import CELLRUN, ROOT, finish, require, team_kdl, wait_for

HUB = "10.77.0.1"
IP = shutil.which("ip", path=f"{os.environ['PATH']}:/usr/sbin:/sbin")
OUTSIDE = next(it for it in ("/mnt", "/media") if not ROOT.is_relative_to(it))
"""A team is kept out of /tmp in any case, so a machine has here what a test hides from it."""
DASK = [sys.executable, "-m", "dask"]


class Cluster:
    def __init__(self, lab):
        self.lab, self.address, self.machines = lab, f"tcp://{HUB}:8786", []
        self.tls = {}
        require(IP, "iproute2")
        own = ["unshare", "--user", "--map-root-user", "--net"]
        bridge = f"{IP} link add hub type bridge && {IP} addr add {HUB}/24 dev hub"
        up = f"{IP} link set lo up && {IP} link set hub up"
        self._hub = lab.popen([*own, "sh", "-c", f"{bridge} && {up} && echo && exec sleep 3600"])
        require(self._hub.stdout.readline(), "user and network namespaces, with a bridge")
        self.in_hub = enter(self._hub.pid)

    def use_tls(self):
        """Every machine has the same folder of keys, with the authority's own among them."""
        authority, self.keys = trustme.CA(), self.lab.base / "keys"
        self.keys.mkdir()
        authority.cert_pem.write_to_path(self.keys / "ca.pem")
        authority.private_key_pem.write_to_path(self.keys / "ca.key")
        prefix = "DASK_DISTRIBUTED__COMM__"
        self.tls = {f"{prefix}REQUIRE_ENCRYPTION": "True"}
        self.tls[f"{prefix}TLS__CA_FILE"] = str(self.keys / "ca.pem")
        for role in ("client", "scheduler", "worker"):
            issued = authority.issue_cert(f"{role}.invalid")
            for part, pem in (("key", issued.private_key_pem), ("cert", issued.cert_chain_pems[0])):
                pem.write_to_path(file := self.keys / f"{role}.{part}")
                self.tls[f"{prefix}TLS__{role.upper()}__{part.upper()}"] = str(file)
        self.address = f"tls://{HUB}:8786"

    def start(self, *threads, env=None):
        """The scheduler, and a machine with a worker for each count of threads."""
        self.start_scheduler()
        for count in threads:
            self.add_machine().start(count, env=env)
        for machine in self.machines:
            machine.wait_until_joined()
        return self.machines

    def start_scheduler(self):
        flags = ["--host", self.address, "--no-dashboard"]
        with (self.lab.base / "scheduler.log").open("ab") as log:
            self.scheduler = self.lab.popen(
                [*self.in_hub, *DASK, "scheduler", *flags],
                env={"PYTHONPATH": str(ROOT), **self.tls},
                stdout=log,
                stderr=log,
            )

    def add_machine(self):
        self.machines.append(machine := Machine(self, len(self.machines) + 2))
        return machine

    def hub(self, script):
        done = self.lab.run([*self.in_hub, "sh", "-c", script])
        assert done.code == 0, done.err

    def begin(self, *args, env=None, run="--run"):
        command = [*self.in_hub, *CELLRUN, "overnight", run, "--cluster", self.address]
        return self.lab.popen([*command, *args], env=self.tls | (env or {}))

    def night(self, *args, **options):
        return finish(self.begin(*args, **options))


class Machine:
    def __init__(self, cluster, number):
        self.cluster, self.lab, self.host = cluster, cluster.lab, f"10.77.0.{number}"
        self.disk, self._wire = self.lab.base / f"machine{number}", f"wire{number}"
        self.log, self.store = (
            self.disk / "worker.log",
            self.disk / "home/.local/state/cellrun/worker",
        )
        for folder in ("home", "tmp", "mnt"):
            (self.disk / folder).mkdir(parents=True)
        if cluster.tls:
            shutil.copytree(cluster.keys, self.disk / "mnt/keys")
        mount = shlex.join(["mount", "--bind", f"{self.disk}/mnt", OUTSIDE]) + " && "
        mount += shlex.join(["mount", "--bind", str(self.disk), str(self.lab.base)])
        own = ["unshare", "--net", "--mount", "sh", "-c", f"{mount} && echo && exec sleep 3600"]
        self._holder = self.lab.popen([*cluster.in_hub, *own], cwd="/")
        assert self._holder.stdout.readline()
        self.inside = [*enter(self._holder.pid), "--mount"]
        cluster.hub(
            f"{IP} link add {self._wire} type veth peer name eth0 netns {self._holder.pid} && "
            f"{IP} link set {self._wire} master hub up"
        )
        address = f"{IP} addr add {self.host}/24 dev eth0"
        up = f"{IP} link set eth0 up && {IP} link set lo up"
        assert self.lab.run([*self.inside, "sh", "-c", f"{address} && {up}"]).code == 0

    def start(self, threads=1, *, env=None, nanny=False, source=ROOT):
        flags = ["--nthreads", threads, "--host", self.host, "--no-dashboard"]
        flags += ["--worker-port", 9000, "--nanny" if nanny else "--no-nanny"]
        self.address = self.cluster.address.replace(HUB, self.host).replace("8786", "9000")
        tls = {
            name: it.replace(str(self.lab.base), OUTSIDE) for name, it in self.cluster.tls.items()
        }
        with self.log.open("wb") as log:
            self.worker = self.lab.popen(
                [*self.inside, *DASK, "worker", self.cluster.address, *flags],
                env={"PYTHONPATH": str(source), **tls, **(env or {})},
                stdout=log,
                stderr=subprocess.STDOUT,
            )
        return self

    def wait_until_joined(self):
        wait_for(lambda: "Registered to" in self.log.read_text(), f"{self.host} to join")

    def kill(self):
        """Only the worker: whatever it started must end by itself."""
        self.worker.kill()
        self.worker.wait()

    def unplug(self):
        self.cluster.hub(f"{IP} link set {self._wire} down")

    def plug_in(self):
        self.cluster.hub(f"{IP} link set {self._wire} up")

    def named(self, command):
        """This machine's processes with that command line, in whatever sandbox."""
        found = []
        for process in self.lab.named(command):
            with contextlib.suppress(psutil.Error):
                if self.worker.pid in (parent.pid for parent in process.parents()):
                    found.append(process)
        return found

    def runs(self):
        return sorted(path.name for path in self.store.glob(".eval-runs/*Z-*"))

    def claims(self):
        return sorted(path.name for path in self.store.glob("claims/*"))


def scripted_team(lab, name, script, judge, more=""):
    """Its one seat is a script, which leaves what it prints in `work/seen`."""
    kickoff = "until [ $(st2 message ls --count) = 1 ]; do sleep 0.1; done"
    seat = f"{kickoff}; bash turn.sh > seen 2>&1; st2 message send requester -m done"
    kdl = team_kdl({"lead": seat}, f'judge "held" {{ exec ##"{judge}"##; }}', more=more)
    lab.cell(name, kdl, {"fixture/work/turn.sh": script})


def enter(pid):
    return ["nsenter", "--target", pid, "--user", "--net", "--preserve-credentials"]


def left_over(lab):
    """The processes of runs: all but Dask's, the namespaces' holders and the idle forkers."""
    found = []
    for process in lab.processes():
        with contextlib.suppress(psutil.Error):
            words = process.cmdline()
            is_forker = "runner.run.worker" in words and "dask" in process.parent().cmdline()
            if not ("dask" in words or words == ["sleep", "3600"] or is_forker):
                found.append(words)
    return found
