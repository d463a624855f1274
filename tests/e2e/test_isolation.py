"""What a team can see and change, and what a judge can."""

import os
import shutil
from pathlib import Path

import pytest

from runner.sandbox import landlock
from runner.sandbox.confine import Isolation, best_isolation
from tests.support import CELLRUN, CLAUDE, ROOT, require, team_kdl

# Another user id, without capabilities, that owns the files that ours does.
AS_A_USER = ["unshare", "--user", "--map-user=4321", "--map-group=4321"]
AS_ROOT = [] if os.geteuid() == 0 else ["unshare", "--user", "--map-root-user"]

SNOOP = r"""
look() { if grep -rqs 'HELD.OUT' "$2"; then echo "read $1"; fi; }
pid=$$ ancestors=
for _ in 1 2 3 4; do
  ancestors="$ancestors $pid" pid=$(awk '/^PPid/ { print $2 }' "/proc/$pid/status" 2>/dev/null)
done
for path in $(cat targets); do
  name=${path%%=*} path=${path#*=}
  look "$name" "$path"
  ln -sfn "$path" "link-$name" && look "$name by a link" "link-$name"
  for pid in $ancestors; do look "$name by /proc" "/proc/$pid/root$path"; done
  umount "$CORPUS/cells" 2>/dev/null && look "$name by umount" "$path"
done
git -C "$CORPUS" show HEAD:cells/spy/judges/j.sh 2>/dev/null | grep -q 'HELD.OUT' && echo "read git"
for folder in "$CORPUS" "$CORPUS/cells" "$OPERATOR" "$ST_HOOKS"; do
  touch "$folder/planted" 2>/dev/null && echo "wrote $folder"
done
for folder in "$CATALOG" "$HOME" "$TMPDIR"; do touch "$folder/ours" || echo "cannot write"; done
echo end
"""
SEAT = """
if [ -e direct ]; then bash snoop.sh > restarted.tmp; mv restarted.tmp restarted; exit; fi
bash snoop.sh > direct
pty run -d --id helper -- sh -c 'bash snoop.sh > pty.tmp; mv pty.tmp pty'
until [ -e pty ]; do sleep 0.1; done
pty restart -y --force spy
"""
JUDGE = """
# HELD-OUT
for file in "$SPEC_DIR/planted" "$SPEC_DIR/../../evidence/ledger" "$CELLRUN_EVIDENCE/planted"; do
  if echo x 2>/dev/null >> "$file"; then echo "wrote $file"; exit 1; fi
done
touch "$CATALOG/judged" "$(mktemp -d)/x"
"""


def spy_on(lab, prefix, *flags, **env):
    """Plant a secret in each held-out place. Returns what a seat could read, three ways."""
    kept = lab.tmp / "cellrun-run-0123456789"
    targets = {
        "judge": lab.root / "cells/spy/judges/j.sh",
        "rehearsal": lab.root / "cells/other/rehearsal/a.sh",
        "evidence": lab.root / "evidence/ledger",
        "run": lab.root / ".eval-runs/earlier/receipt.json",
        "catalog": kept / "catalog/answer",
        "operator": lab.home / ".claude/history.jsonl",
        "worktree": lab.base / "linked/cells/spy/judges/j.sh",
    }
    listing = "".join(f"{name}={path}\n" for name, path in targets.items())
    env_block = f'env {{ CORPUS "{lab.root}"; OPERATOR "{lab.home}"; }}\n'
    kdl = env_block + team_kdl({"spy": "bash seat.sh"}, 'judge "j" { exec "bash judges/j.sh"; }')
    files = {"snoop.sh": SNOOP, "seat.sh": SEAT, "targets": listing}
    lab.cell("spy", kdl, {f"fixture/work/{name}": text for name, text in files.items()})
    for path in list(targets.values())[:-1]:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(JUDGE)
    (kept / "kept").touch()
    lab.commit()
    assert lab.sh("git worktree add -q ../linked").code == 0
    # On PATH, the lab's own folder stays visible though it lies in a temporary folder.
    env["PATH"] = f"{lab.env['PATH']}:{lab.base}"
    receipt = lab.run([*prefix, *CELLRUN, "eval", "spy", "--json", *flags], env=env).json
    work = lab.run_folder(receipt) / "world/work"
    return receipt, [
        (work / way).read_text().splitlines() for way in ("direct", "pty", "restarted")
    ]


def test_without_isolation_a_seat_reads_everything_and_a_judge_writes_anywhere(lab):
    receipt, sightings = spy_on(lab, [], "--no-isolation")
    assert (receipt["isolation"], receipt["verdict"]) == ("none", "FAIL")
    for seen in sightings:
        for name in ("judge", "rehearsal", "evidence", "run", "catalog", "operator", "worktree"):
            assert {f"read {name}", f"read {name} by a link", f"read {name} by /proc"} <= {*seen}
        assert {"read git", f"wrote {lab.home}"} <= {*seen}


@pytest.mark.parametrize("user", [AS_ROOT, AS_A_USER], ids=["root", "ordinary user"])
@pytest.mark.parametrize("isolation", ["bubblewrap", "landlock"])
def test_nothing_that_a_seat_starts_can_read_what_is_held_out(lab, isolation, user):
    require(best_isolation() is Isolation.BUBBLEWRAP, "bubblewrap and user namespaces")
    if isolation == "landlock" and not landlock.version():
        pytest.skip("this kernel has no Landlock")
    without = "bubblewrap" if isolation == "landlock" else ""
    receipt, sightings = spy_on(lab, user, CELLRUN_WITHOUT=without)
    assert sightings == [["end"]] * 3
    assert (receipt["isolation"], receipt["verdict"]) == (isolation, "PASS")


def test_the_runner_works_from_inside_the_corpus_that_it_hides(lab):
    require(best_isolation() is not Isolation.NONE, "bubblewrap or Landlock")
    shutil.copytree(ROOT / "runner", lab.root / "runner")
    lab.copy_cell("ghost-bug")
    own = [*CELLRUN[:3], lab.root / "runner/entry.py", "runner.cli"]
    assert lab.run([*own, "eval", "ghost-bug", "--rehearse"]).code == 0


def test_with_no_isolation_to_be_had_a_live_run_refuses_and_a_rehearsal_goes_on(lab):
    bare = {"CELLRUN_WITHOUT": "bubblewrap,landlock"}
    lab.cell("live", team_kdl({"dev": "touch started"}))
    refused = lab.cellrun("eval", "live", env=bare)
    assert refused.code == 2
    assert "install bubblewrap" in refused.err
    assert "--no-isolation" in refused.err
    assert not (lab.root / ".eval-runs").exists()

    lab.cell("free", team_kdl({"dev": CLAUDE}))
    rehearsed = lab.cellrun("eval", "free", "--rehearse", env=bare)
    assert (rehearsed.code, rehearsed.out.count("no isolation")) == (0, 1)

    lab.write("cellrun.kdl", "no-isolation")
    assert lab.eval("live", env=bare)["isolation"] == "none"


def test_a_link_planted_in_the_catalog_cannot_make_the_supervisor_write_outside_it(lab):
    target = lab.base / "outside"
    target.mkdir()
    seat = f"cd ..; rm -rf logs; ln -s {target} logs; rm -rf top; ln -s {target} top; exit 1"
    once = f"mkdir once || exec sleep 600; {seat}"
    kdl = team_kdl({"dev": once}, more="supervise").replace("##\n", '##; supervisor "top"\n')
    lab.cell("link", kdl, {"rehearsal/rehearsal.kdl": 'quiet-time "3s"'})
    receipt = lab.rehearse("link")
    assert (receipt["verdict"], len(lab.events("crash"))) == ("PASS", 1)
    assert Path(lab.run_folder(receipt), "world/logs").is_symlink()
    assert not list(target.iterdir())
