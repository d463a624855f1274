"""Where things are, in the checkout and in the user's cache."""

import os
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent.parent
CLIS = ROOT / "tests/clis/node_modules/.bin"

_CACHES = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
CACHE = _CACHES.absolute() / "cellrun/local-model"
