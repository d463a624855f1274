import os
import tempfile
from unittest import mock

import pytest

from tests.check.planting import SOUND, apply


@pytest.fixture
def corpus(lab, monkeypatch):
    """The lab with one sound cell. This process gets the lab's environment, to check in-process."""
    monkeypatch.setattr(tempfile, "tempdir", str(lab.tmp))
    apply(lab, SOUND)
    with mock.patch.dict(os.environ, lab.env, clear=True):
        yield lab
