"""Kill runs with SIGKILL at seeded random moments, and count the processes that they leave.

    .venv/bin/python -m benchmarks.kill_storm [RUNS] [SEED]

The cell's step, seats and judge each leave a detached process and one that ignores SIGTERM. The
moments are spread over the length of one whole run, so every phase is hit.
"""

import random
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from tests.support import ANSWER_ALL, CLAUDE, Lab, finish, link_programs, team_kdl

ESCAPE = """
( env -i setsid sh -c 'sleep 6001 &' & )
( trap '' TERM HUP; exec sleep 6002 ) &
"""
TIME_TO_END = 30


def main(runs=200, seed=1):
    with tempfile.TemporaryDirectory() as folder:
        (Path(folder) / "programs").mkdir()
        lab = Lab(Path(folder), link_programs(Path(folder) / "programs"))
        judge, step = 'judge "j" { exec "bash fixture/x.sh"; }', 'run "s" { command "bash x.sh"; }'
        files = {"fixture/x.sh": ESCAPE, "rehearsal/dev.sh": ESCAPE + ANSWER_ALL}
        lab.cell("wild", team_kdl({"dev": CLAUDE}, judge, more=step), files)
        whole = lab.rehearse("wild")["duration_seconds"]
        moments, phases = random.Random(seed), Counter()
        for _ in range(runs):
            process = lab.start("eval", "wild", "--rehearse")
            # Half fall in the first second, where the processes are being started.
            time.sleep(moments.uniform(0, moments.choice([1, whole])))
            process.kill()
            said = [line for line in finish(process).err.splitlines() if line.startswith("==")]
            phases[said[-1] if said else "before the first step"] += 1
        deadline = time.monotonic() + TIME_TO_END
        while (left := lab.processes()) and time.monotonic() < deadline:
            time.sleep(0.2)
        for phase, count in phases.most_common():
            print(f"{count:4} killed after: {phase}")
        print(f"{runs} runs killed, {len(left)} processes left")
        lab.close()
    return 1 if left else 0


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
