import json

import pytest

from runner.util import quickjson
from runner.util.text import read_text
from runner.util.trees import files_below


@pytest.mark.parametrize("text", [b'{"a":1} junk', b"{}{}", b"", b'"\\udc80" 1', b"[" * 100_000])
def test_json_with_anything_after_it_is_refused(text):
    with pytest.raises(ValueError, match=r"\w"):
        quickjson.loads(text)


@pytest.mark.parametrize("value", ["caf\udce9", "\ud83d", {"é": [1.5, None]}])
def test_json_keeps_a_name_that_is_not_utf_8(value):
    assert quickjson.loads(json.dumps(value).encode()) == value


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_reads_the_same_however_it_was_saved(tmp_path, encoding):
    (tmp_path / "a").write_bytes("café\r\n\r\nthé\r\n".encode(encoding))
    assert read_text(tmp_path / "a", 100) == "café\n\nthé\n"


def test_a_walk_enters_a_linked_folder_only_when_asked(tmp_path):
    (tmp_path / "real").mkdir()
    (tmp_path / "real/file").touch()
    (tmp_path / "link").symlink_to("real")
    assert list(files_below(tmp_path)) == [tmp_path / "link", tmp_path / "real/file"]
    assert next(files_below(tmp_path, follow=True)) == tmp_path / "link/file"
