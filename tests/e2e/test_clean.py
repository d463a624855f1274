import json
import os
import shutil
import time
from pathlib import Path

from runner.util.locks import lock_folder

CELL = """
eval {
  run "work" { command "true"; }
  max-timeout "60s"
  judges { judge "fine" { exec "true"; }; }
}
"""
DAY = 86400


def copy_of(run, name, *, days, **changes):
    copy = shutil.copytree(run, run.with_name(f"20200101T000000Z-{name}"))
    receipt = json.loads((copy / "receipt.json").read_text()) | {"catalog": None} | changes
    (copy / "receipt.json").write_text(json.dumps(receipt))
    os.utime(copy / "events.jsonl", (time.time() - days * DAY,) * 2)
    return copy


def test_clean_takes_old_free_runs_and_spares_the_latest_the_paid_and_the_busy(lab):
    lab.cell("job", CELL)
    receipt = lab.eval("job", "--keep")
    new, kept = lab.run_folder(receipt), Path(receipt["catalog"])
    precious = lab.write("precious/catalog/file", "mine")
    old = copy_of(new, "job-000001", days=9, catalog=str(precious.parent))
    paid = copy_of(new, "job-000002", days=9, usage={"calls": 3})
    unreadable = copy_of(new, "job-000003", days=9, schema=99)
    busy = copy_of(new, "job-000004", days=9)
    only = copy_of(new, "other-000005", days=90)
    lock = lock_folder(busy)

    preview = lab.cellrun("clean", "--dry-run")
    assert "would remove 1 run and 0 kept catalogs" in preview.out
    assert "spared 2 paid runs" in preview.out
    assert old.exists()
    assert lab.cellrun("clean", "--json").json["runs"] == [str(old)]
    assert set(new.parent.glob("*Z-*")) == {new, paid, unreadable, busy, only}
    assert kept.exists()

    assert lab.cellrun("clean", "--all", "--json").json["catalogs"] == [str(kept.parent)]
    assert set(new.parent.glob("*Z-*")) == {paid, unreadable, busy}
    assert not list(lab.tmp.iterdir())

    lab.cellrun("clean", "--all", "--paid")
    assert set(new.parent.glob("*Z-*")) == {busy}
    assert precious.exists()
    lock.release()


def test_clean_refuses_an_age_that_it_cannot_read(lab):
    result = lab.cellrun("clean", "--older-than", "a week")
    assert result.code == 2
    assert "`a week` is not a duration" in result.err
