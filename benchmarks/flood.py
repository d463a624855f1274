"""Peak memory of the runner's processes, and the recording's size, as one seat prints more.

.venv/bin/python -m benchmarks.flood [MEGABYTES ...]
"""

import contextlib
import sys
import tempfile
import time
from pathlib import Path

import psutil

from tests.support import Lab, finish, link_programs, team_kdl


def flood(megabytes):
    with tempfile.TemporaryDirectory() as folder:
        (Path(folder) / "programs").mkdir()
        lab = Lab(Path(folder), link_programs(Path(folder) / "programs"))
        seat = f"yes 'a line of a log that never ends, {'x' * 60}' | head -c {megabytes}000000"
        lab.cell("flood", team_kdl({"dev": seat}, timeout="1h"))
        process, peak = lab.start("eval", "flood", "--json"), 0
        while process.poll() is None:
            with contextlib.suppress(psutil.Error):
                peak = max(peak, sum(each.memory_info().rss for each in lab.processes()))
            time.sleep(0.2)
        receipt = finish(process).json
        size = (lab.run_folder(receipt) / "terminals/dev.cast").stat().st_size
        notes = "; ".join(notice["text"] for notice in receipt["notices"])
        print(
            f"{megabytes} MB: peak RSS {peak / 1e6:.0f} MB, recording {size / 1e6:.1f} MB ({notes})"
        )


if __name__ == "__main__":
    for amount in sys.argv[1:] or (50, 1000):
        flood(int(amount))
