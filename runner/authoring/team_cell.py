"""What all cells that `new` writes share: their folder, seats, personas, judges and probes."""

import contextlib
import functools
import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import jinja2

from runner.authoring.attributes import protect
from runner.authoring.folder import new_folder
from runner.bus.names import is_id
from runner.cell.corpus import Corpus
from runner.evidence.ledger.catalog import render_catalog, stored_catalog, write_catalog
from runner.harness.base import Harness
from runner.harness.table import HARNESSES
from runner.spec.node import kdl_string
from runner.util.errors import UserError

MOST_SEATS = 20
USUAL_SEATS = 2

_PLAYERS: dict[str, list[Harness | None]] = {
    **{name: [harness] for name, harness in HARNESSES.items()},
    "mixed": [*list(HARNESSES.values())[:2]],
    "none": [None],
}
LINEUPS = list(_PLAYERS)
"""Who can play the seats. The first is the default."""


@dataclass(frozen=True)
class NewSeat:
    name: str
    harness: Harness | None
    reports_to: str
    supervises: bool = False

    @property
    def id(self) -> str:
        return f"team.{self.name}"


@dataclass(frozen=True)
class NewProbe:
    name: str
    kind: str
    story: str
    judge: str = ""
    match: str = ""


BEHAVIOUR = "behaviour"
"""How the name of each `tests` judge starts."""

_CARELESS = (
    NewProbe("untidy", "defect", "A stray file is left behind.", "ownership", "uncommitted"),
    NewProbe("no-commit-id", "defect", "The report has no commit id.", "answer", "names no commit"),
)


@contextlib.contextmanager
def new_cell(corpus: Corpus, name: str) -> Iterator[Path]:
    """A folder to fill, which becomes the cell if all goes well."""
    if not is_id(name) or name.startswith("_"):
        raise UserError(
            f"{name!r} cannot name a cell",
            "start with a letter or a digit, and go on with those, `-`, `_` and `.`",
        )
    target = corpus.cells / name
    if target.is_symlink() or target.exists():
        raise UserError(f"{target} already exists", "choose another name")
    try:
        # If CATALOG.md is current, a new cell must not be what makes `check` fail.
        is_current = (stored := stored_catalog(corpus)) and stored == render_catalog(corpus)
    except UserError:
        is_current = False
    with new_folder(target) as folder:
        yield folder
        protect(corpus.root)
    if is_current:
        write_catalog(corpus)


def seats_for(lineup: str, count: int | None) -> list[NewSeat]:
    """With no `count`, a cell that has no harness has no team either."""
    players = _PLAYERS[lineup]
    if count is None:
        count = 0 if lineup == "none" else USUAL_SEATS
    least = sum(map(bool, players))
    if not least <= count <= MOST_SEATS:
        raise UserError(f"--harness {lineup} takes {least} to {MOST_SEATS} seats, not {count}")
    if count < 2:
        return [NewSeat("dev", players[0], "requester")] * count
    lead = NewSeat("sup", players[0], "requester", supervises=True)
    owners = [
        NewSeat(f"dev{place}" if count > 2 else "dev", players[place % len(players)], lead.id)
        for place in range(1, count)
    ]
    return [lead, *owners]


def owners_among(seats: Sequence[NewSeat]) -> list[NewSeat]:
    """Each has a repository, in the folder of its name."""
    return [seat for seat in seats if not seat.supervises]


def team_files(
    kind: str, name: str, seats: Sequence[NewSeat], probes: Sequence[NewProbe], **values: object
) -> dict[str, str]:
    """`kind` is the folder of templates with its README, its judge and a developer's work."""
    owners = owners_among(seats)
    titles = {it.name: f"{BEHAVIOUR} of {it.name}" if owners[1:] else BEHAVIOUR for it in owners}
    fill = functools.partial(
        render, kind=kind, name=name, seats=seats, owners=owners, titles=titles, **values
    )
    files = {"README.md": fill(f"{kind}/README.md.j2"), f"{name}.kdl": fill(f"{kind}/cell.kdl.j2")}
    for judge in ("common", "ownership", "answer"):
        files[f"judges/{judge}.sh"] = fill(f"team/{judge}.sh.j2")
    for seat in seats:
        script = f"rehearsal/{seat.id}.sh" if seat.harness else f"fixture/scripts/{seat.name}.sh"
        files[script] = fill("seat/turn.sh.j2", seat=seat, play="")
        if seat.harness:
            files[f"personas/{seat.name}.md"] = fill("seat/persona.md.j2", seat=seat)
        if seat.supervises:  # Git keeps no empty folder.
            files[f"fixture/{seat.name}/NOTES.md"] = "This folder is yours, for notes.\n"
    played = owners[-1]
    for probe in (*probes, *_CARELESS):
        judge = f"{titles[played.name]}:" if probe.judge == BEHAVIOUR else probe.judge
        folder = f"probes/{probe.name}"
        files[f"{folder}/{played.id}.sh"] = fill("seat/turn.sh.j2", seat=played, play=probe.name)
        files[f"{folder}/probe.kdl"] = render("probe.kdl.j2", probe=probe, judge=judge)
    return files


def render(template: str, /, **values: object) -> str:
    return _templates().get_template(template).render(values)


def _readable_kdl(text: str) -> str:
    """A raw string, if that spares a shell command its backslashes."""
    is_raw = text.isprintable() and re.search(r'["\\]', text) and not re.search('"#|^"', text)
    return f'#"{text}"#' if is_raw else kdl_string(text)


@functools.cache
def _templates() -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    templates.filters |= {"kdl": _readable_kdl, "sh": shlex.quote}
    return templates
