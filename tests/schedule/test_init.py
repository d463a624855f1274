import os
import shlex

import pytest

from runner.cell.policy import read_policy
from tests.schedule.nights import directly
from tests.support import CELLRUN, CLAUDE, CODEX, team_kdl


@pytest.mark.sweep
def test_init_previews_then_writes_and_loses_nothing(lab):
    lab.cell("c", team_kdl({"a": CLAUDE, "b": CODEX}))
    lab.cell("broken", "eval {")
    lab.write("bin/overnight.sh", "#!/bin/sh\necho committed\n")
    (lab.root / ".gitignore").write_bytes(b"node_modules\r\n*.log")
    lab.commit()
    lab.write("bin/check-corpus.sh", "#!/bin/sh\necho never committed\n")
    before = lab.sh("git status --porcelain").out

    preview = lab.cellrun("init")
    assert "replace bin/overnight.sh (git has the old one)" in preview.out
    assert "no model of broken is pinned" in preview.err
    assert lab.sh("git status --porcelain").out == before

    assert directly(lab, "init", "--write").code == 0
    policy = read_policy(lab.root / "cellrun.kdl")
    assert (policy.models, policy.efforts) == (("claude-sonnet-5", "gpt-5.6-sol"), ("medium",))
    assert (lab.root / ".gitignore").read_bytes() == b"node_modules\r\n*.log\r\n.eval-runs/\r\n"
    assert lab.sh("git check-attr merge evidence/run-history.tsv").out.endswith(": union\n")
    assert "never committed" in (lab.root / "bin/check-corpus.sh.st2").read_text()
    assert len(os.listdir(lab.root / "bin")) == 5
    assert directly(lab, "init", "--write").out.endswith("Nothing to do.\n")

    cellrun = lab.write("tool", f'#!/bin/sh\nexec {shlex.join(CELLRUN)} "$@"\n')
    elsewhere = {"cwd": lab.home, "env": {"CELLRUN": str(cellrun)}}
    forwarded = lab.run([lab.root / "bin/overnight.sh", "--cell", "c", "--json"], **elsewhere)
    assert forwarded.json["cells"][0]["harness"] == "mixed"
    assert lab.run([lab.root / "bin/check-no-pii.sh"], **elsewhere).code == 0
