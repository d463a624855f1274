import hashlib

from runner.cell.load import load_cell
from runner.probe.seal import seal_cell
from runner.report.text.seal import seal_report
from tests.support import team_kdl


def test_the_seal_lists_what_a_seat_then_finds(lab):
    files = {
        "fixture/work/a b.txt": "one\n",
        "fixture/work/run": "#!/bin/sh\n",
        "fixture/work/_git/config": "",
        "fixture/work/__pycache__/litter": "",
        "judges/secret.sh": "exit 0\n",
    }
    seat = "find . -type f -exec sha256sum {} + >../seen; sleep 600"
    files["rehearsal/rehearsal.kdl"] = 'quiet-time "1s"'
    lab.cell("c", team_kdl({"dev": seat}), files)
    seal, receipt = lab.cellrun("seal", "c", "--json").json, lab.rehearse("c")
    seen = (lab.run_folder(receipt) / "world/seen").read_text().splitlines()
    assert sorted(f"{each['digest'][7:]}  .{each['path'][4:]}" for each in seal["files"]) == sorted(
        seen
    )
    assert len(seen) == 3
    assert seal["digest"] == receipt["digests"]["world"]
    assert seal["kickoff"]["digest"] == f"sha256:{hashlib.sha256(b'Go.').hexdigest()}"
    assert [each["command"] for each in seal["commands"]] == [seat]


def test_a_copy_of_a_held_out_file_is_pointed_out_and_a_name_stays_text(lab):
    files = {"fixture/work/x\nSEAL \x1b[2J": "the answer\n", "rehearsal/fix.patch": "the answer\n"}
    folder = lab.cell("c", team_kdl({"dev": "true"}), files)
    report = seal_report(seal_cell(load_cell(folder / "c.kdl")))
    assert "has the content of the held-out rehearsal/fix.patch" in report
    assert ("\x1b" in report, report.count("\nSEAL ")) == (False, 1)


def test_the_future_of_a_repository_and_a_file_that_a_clone_lacks_are_pointed_out(lab):
    files = {"fixture/work/.gitignore": "*.log\n", "fixture/work/want.log": "ok\n"}
    setup = 'setup "deps" { command "npm ci"; }'
    folder = lab.cell("c", team_kdl({"dev": "true"}, more=setup), files)
    commit = "git commit -q --allow-empty -m"
    script = f"git init -q; {commit} bug; {commit} fix; git tag v2; git update-ref HEAD HEAD~"
    lab.sh(f"{script}; mv .git _git", cwd=folder / "fixture/work")
    warnings = lab.cellrun("seal", "c", "--json").json["warnings"]
    assert [each["path"] for each in warnings] == [
        "fixture/work/_git/refs/tags/v2",
        "fixture/work/want.log",
    ]
    report = seal_report(seal_cell(load_cell(folder / "c.kdl")))
    assert "the tag `v2` holds work that HEAD lacks\n  fix: run `cellrun freeze" in report
    assert "setup deps, in .:\n  | npm ci\n" in report
