"""Freeze a release: `python3 tests/release/freeze.py CHECKOUT tests/release/<its commit>`.

CHECKOUT is at the release's commit, and `bin/test` has set up its .venv. The work is done in a
clone, so that no uncommitted change of the checkout gets into the sample.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

_SEAL = """
import sys
from pathlib import Path
from tests.release.sample import SEAL, digest_of
Path(sys.argv[1], SEAL).write_text(digest_of(Path(sys.argv[1])) + "\\n")
"""


def freeze(checkout, output):
    with tempfile.TemporaryDirectory() as work:
        clone = Path(work, "release").resolve()
        subprocess.run(["git", "clone", "-q", checkout, clone], check=True)
        tests = clone / "tests/release"
        shutil.rmtree(tests, ignore_errors=True)
        tests.mkdir()
        for script in Path(__file__).parent.glob("*.py"):
            shutil.copy(script, tests)

        def python(*args, **variables):
            command = [checkout / ".venv/bin/python", *args]
            subprocess.run(command, cwd=clone, env=os.environ | variables, check=True)

        folder = tests / output.name
        python("-m", "tests.release.making", folder)
        python("-m", "pytest", "-q", tests, "-k", "not sealed", CELLRUN_RECORD_RELEASE="1")
        python("-c", _SEAL, folder)
        shutil.copytree(folder, output)


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    if Path(sys.argv[2]).exists():
        sys.exit(f"{sys.argv[2]} exists. To freeze that release again, remove it first.")
    freeze(Path(sys.argv[1]).absolute(), Path(sys.argv[2]))
