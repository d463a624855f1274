"""Making a team's boxes, and telling `st2 message` where they are."""

from pathlib import Path

from runner.bus.box import Box
from runner.bus.directory import local_host, write_index, write_roster
from runner.cell.model import Cell
from runner.spec.discovery import discover, read_catalog


def open_boxes(cell: Cell, catalog: Path, roster: Path) -> None:
    host, root = cell.host or local_host(), str(catalog)
    boxes = [cell.box(catalog, name) for name in (*(it.id for it in cell.seats), cell.requester)]
    for box in boxes:
        box.create()
    found = read_catalog(catalog, host)
    declared = [Box(it.bus_id, str(it.path.parent), declared=True) for it in found.agents]
    if not cell.canonical:
        # Only a full bus id finds a declared agent, so a fixture's file cannot capture `dev`.
        write_roster(str(roster), root, [*boxes, *declared])
    elif [it.id for it in declared] == [it.bus_id for it in discover(catalog, local_host())]:
        write_index(root, local_host(), found)
    else:
        # `st2` would give the machine's name to an agent that states no host.
        local = (it for it in found.agents if it.host == host)
        aliases = [Box(it.identity, str(it.path.parent), declared=True) for it in local]
        write_roster(str(roster), root, [*declared, *aliases])
