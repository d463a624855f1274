"""Each agent CLI on the PATH of a team that `cellrun up` runs: `CATALOG CELL HARNESS [ARGS...]`."""

import os
import sys
from pathlib import Path

from runner.daemon.cell.launching import prepare_launch
from runner.util.errors import UserError
from runner.util.python import replace_process
from runner.util.text import printable


def main(args: list[str]) -> int:
    root, team, harness, *arguments = args
    try:
        command = prepare_launch(Path(root), Path(team), harness, arguments, tty=os.isatty(0))
        return replace_process([*command.argv], command.env)
    except (UserError, OSError) as error:
        print(printable(f"cellrun: cannot start {harness}: {error}"), file=sys.stderr)
        return 127
