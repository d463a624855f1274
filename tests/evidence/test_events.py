import json

import pytest

from runner.evidence import events
from runner.evidence.folder import RunFolder
from runner.util.errors import UserError

OLD = {"event": "exit", "at": 5.0, "elapsed": 1.0, "task": "dev.log", "code": 3}


def read(folder, *rows):
    (folder / "events.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    return list(events.read_events(RunFolder(folder)))


def test_a_line_without_a_version_opens_and_is_written_again_with_one(tmp_path):
    (event,) = read(tmp_path, OLD)
    assert (type(event), event.task, event.code) == (events.TaskExited, "dev.log", 3)
    assert event.to_row() == OLD | {"schema": 1}


def test_an_unknown_kind_is_kept_and_a_newer_version_is_refused(tmp_path):
    (event,) = read(tmp_path, {"event": "weather", "elapsed": 0, "sky": "blue"})
    assert event.details == {"event": "weather", "sky": "blue"}
    with pytest.raises(UserError, match="written by a newer cellrun"):
        read(tmp_path, OLD | {"schema": 2})
