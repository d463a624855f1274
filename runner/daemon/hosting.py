"""What `cellrun up` and `down` add to `st2`: finding a cell, supplying tools, ending the loop."""

import contextlib
import hashlib
import os
import signal
import time
from pathlib import Path

from runner.cell.corpus import Corpus, find_cell
from runner.daemon.catalog import CatalogTarget
from runner.daemon.locking import HostLock, turn
from runner.daemon.teams import team_file
from runner.sandbox import processes
from runner.spec.kdl import read_kdl
from runner.util.errors import UserError
from runner.world.toolbox import install_hooks, install_tools

_TIME_TO_LEAVE = 60.0


def find_target(written: str, host: str, state_home: Path, corpus: Path | None) -> CatalogTarget:
    """A catalog, a team file or a cell, whose catalog is a copy of its fixture."""
    path = Path(os.path.abspath(written))
    if not path.exists() and not (corpus or Corpus.around(Path.cwd())):
        raise UserError(f"there is no catalog or cell at {written}")
    team = team_file(path) if path.exists() else find_cell(written, corpus)[0]
    if not team:
        if not path.is_dir():
            raise UserError(f"{written} is a file, not a catalog", "name the catalog's folder")
        return CatalogTarget(path, host, state_home)
    team = team.resolve()
    mark = hashlib.sha256(os.fsencode(team)).hexdigest()[:8]
    world = state_home / "cellrun/teams" / f"{team.stem}-{mark}"
    is_cell = world.exists() or bool(read_kdl(team).all("eval"))
    return CatalogTarget(world if is_cell else team.parent, host, state_home, team, is_cell)


def supply_tools(target: CatalogTarget) -> None:
    """Put `st2` and `pty` first on this process's PATH, and hooks in its $ST_HOOKS if it has none.

    Tasks outlive this process, so these are in the state folder and not in a temporary one.
    """
    folder = target.state_home / "cellrun"
    folder.mkdir(parents=True, exist_ok=True)
    with turn(folder):
        install_tools(folder / "bin")
        if not os.environ.get("ST_HOOKS") and not (target.is_cell or target.hooks.receipt.exists()):
            install_hooks(folder / "hooks")
            os.environ["ST_HOOKS"] = str(folder / "hooks")
    os.environ["PATH"] = f"{folder / 'bin'}:{os.environ.get('PATH', os.defpath)}"
    if target.team:
        # Seats' ids are not qualified, so two teams in one registry would adopt each other's.
        os.environ.pop("PTY_ROOT", None)


def stop_supervisor(target: CatalogTarget) -> int | None:
    """End the host's supervisor and give its pid, if there is one."""
    lock = HostLock(target)
    if not (pid := lock.holder()):
        return None
    if not lock.is_ours():
        raise UserError(
            f"{lock.path} names the process {pid}, which is not a supervisor that cellrun started",
            "stop that process yourself, or delete the file",
        )
    born, deadline = processes.birth(pid), time.monotonic() + _TIME_TO_LEAVE
    with contextlib.suppress(ProcessLookupError):
        os.kill(pid, signal.SIGTERM)
    while born and processes.birth(pid) == born:
        if time.monotonic() > deadline:
            raise UserError(f"the supervisor (pid {pid}) has not ended", "kill it, and try again")
        time.sleep(0.02)
    return pid
