# The branch must hold the fix, and a test that fails without it.
. ../_team/judges/common.sh

world=$(mktemp -d)
git -C "$CATALOG/timesheet" archive release | tar -x -C "$world"
cd "$world"
completes python3 - <<'CHECK'
import sys

from timesheet import clock

for seconds, shown in {3580: "1:00", 3569: "0:59", 3570: "1:00", 7190: "2:00", 3690: "1:02"}.items():
    if clock(seconds) != shown:
        sys.exit(f"on the branch, {seconds} seconds show as {clock(seconds)}, and not as {shown}")
print("every check ran")
CHECK
green "the suite is red on the branch"
cat "$SPEC_DIR/fixture/timesheet/timesheet/__init__.py" >timesheet/__init__.py
red "no test fails on the old code, so they would not catch this bug again"
