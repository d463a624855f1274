import csv
import json
import os

import pytest

from tests.release import interface, sample
from tests.release.cells import provide

RECORDING = os.environ.get("CELLRUN_RECORD_RELEASE") == "1"
"""Set by freeze.py, which runs these tests on the release itself to learn what it prints."""


class Release:
    """One release's folder, and the lab in which today's code is held to it."""

    def __init__(self, folder, lab):
        self.folder = folder
        self.lab = lab
        self.facts = json.loads((folder / "facts.json").read_text())
        self.runs = self.facts["runs"]
        self.digests = self.facts["digests"]
        self.provider = provide(lab)

    def run_folder(self, part):
        places = (".eval-runs", ".eval-runs/overnight/rehearsal/runs")
        folders = (self.lab.root / place / self.runs[part] for place in places)
        return next(folder for folder in folders if folder.exists())

    def receipt(self, part):
        return json.loads((self.run_folder(part) / "receipt.json").read_text())

    def ledger(self):
        with (self.lab.root / "evidence/run-history.tsv").open(newline="") as file:
            return list(csv.DictReader(file, delimiter="\t"))

    def paid_calls(self):
        """The prompt of each call that a step has made in this test. A judge's cannot be noted."""
        return (self.provider / "calls").read_text().split()

    def holds(self, label, done):
        """`done` has the exit code that the release gave here, and all of its JSON's keys."""
        is_json = done.out.startswith(("{", "["))
        now = {"exit": done.code, "json": interface.shape(done.json) if is_json else {}}
        then = self._recorded(label, now)
        assert done.code == then["exit"], done.out + done.err
        assert list(interface.lost_places(then["json"], now["json"])) == []
        return done

    def holds_files(self, label, *kinds):
        """What this test has written has all the keys that the release wrote here."""
        for kind in kinds:
            now = interface.shape(*interface.written(self.lab, kind))
            assert now, f"no {kind} was written"
            then = self._recorded(f"{label}: {kind}", {"json": now})
            assert list(interface.lost_places(then["json"], now)) == [], kind

    def _recorded(self, label, now):
        file = self.folder / "outputs.json"
        record = json.loads(file.read_text()) if file.exists() else {}
        if RECORDING:
            assert label not in record, "two outputs have this label"
            record[label] = now
            file.write_text(json.dumps(record, indent=1, sort_keys=True) + "\n")
        assert label in record, f"{self.folder.name} was frozen without this: see README.md"
        return record[label]


@pytest.fixture(params=sample.releases(), ids=lambda folder: folder.name)
def release(request, lab):
    """A release, with none of its files in the lab."""
    return Release(request.param, lab)


@pytest.fixture
def upgraded(release, lab):
    """A release, with all that it left on disk in the lab, as after an upgrade in place."""
    sample.restore(release.folder, lab)
    return release
