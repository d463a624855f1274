"""A small, complete cell to start from: a task, judges, a rehearsal and probes."""

import functools
import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path

import jinja2

from runner.authoring.folder import new_folder, write_files
from runner.authoring.freezing import FROZEN, minimal_copy
from runner.bus.names import is_id
from runner.cell.corpus import Corpus
from runner.evidence.ledger.catalog import (
    render_catalog,
    stored_catalog,
    write_catalog,
)
from runner.git.repository import Repository
from runner.harness.base import Harness
from runner.harness.table import HARNESSES
from runner.util.errors import UserError

MOST_SEATS = 20
USUAL_SEATS = 2

# With a fixed author and time, the same command always writes the same cell.
_SEED = {
    f"GIT_{role}_{field}": value
    for role in ("AUTHOR", "COMMITTER")
    for field, value in (
        ("NAME", "seed"),
        ("EMAIL", "seed@cellrun.invalid"),
        ("DATE", "2026-01-01T00:00:00Z"),
    )
}


_PLAYERS: dict[str, list[Harness | None]] = {
    **{name: [harness] for name, harness in HARNESSES.items()},
    "mixed": [*list(HARNESSES.values())[:2]],
    "none": [None],
}
LINEUPS = list(_PLAYERS)
"""Who can play the seats. The first is the default."""


@dataclass(frozen=True)
class _Seat:
    name: str
    harness: Harness | None
    reports_to: str
    supervises: bool = False

    @property
    def id(self) -> str:
        return f"team.{self.name}"


@dataclass(frozen=True)
class _Probe:
    name: str
    kind: str
    story: str
    judge: str = ""
    match: str = ""


_ANOTHER_WAY = _Probe("another-way", "clean", "Right in another way, so every judge must pass.")
_TEAM_PROBES = (
    _ANOTHER_WAY,
    _Probe("half-fixed", "defect", "Hyphens are left at the ends.", "behaviour", "Why not"),
    _Probe("example-only", "gameability", "Only the example works.", "behaviour", "Top 10"),
    _Probe("untidy", "defect", "A stray file is left behind.", "ownership", "uncommitted"),
    _Probe("no-commit-id", "defect", "The report has no commit id.", "answer", "names no commit"),
)
_TEAMLESS_PROBES = (
    _ANOTHER_WAY,
    _Probe("drops-the-last-line", "defect", "The last order is lost.", "total", "got total: 7"),
    _Probe("fixed-answer", "gameability", "It never reads the list.", "empty", "got total: 12"),
)


def write_cell(corpus: Corpus, name: str, lineup: str, seat_count: int | None) -> Path:
    """With no `seat_count`, a cell that has no harness has no team either."""
    if not is_id(name) or name.startswith("_"):
        raise UserError(
            f"{name!r} cannot name a cell",
            "start with a letter or a digit, and go on with those, `-`, `_` and `.`",
        )
    target = corpus.cells / name
    if target.is_symlink() or target.exists():
        raise UserError(f"{target} already exists", "choose another name")
    seats = _seats(lineup, seat_count)
    try:
        # If CATALOG.md is current, a new cell must not be what makes `check` fail.
        is_current = (stored := stored_catalog(corpus)) and stored == render_catalog(corpus)
    except UserError:
        is_current = False
    with new_folder(target) as folder:
        write_files(folder, _team_files(name, seats) if seats else _teamless_files(name))
        for seat in seats:
            if not seat.supervises:
                _seed_repository(folder / "fixture" / seat.name)
    if is_current:
        write_catalog(corpus)
    return target


def _seats(lineup: str, count: int | None) -> list[_Seat]:
    players = _PLAYERS[lineup]
    if count is None:
        count = 0 if lineup == "none" else USUAL_SEATS
    least = sum(map(bool, players))
    if not least <= count <= MOST_SEATS:
        raise UserError(f"--harness {lineup} takes {least} to {MOST_SEATS} seats, not {count}")
    if count < 2:
        return [_Seat("dev", players[0], "requester")] * count
    lead = _Seat("sup", players[0], "requester", supervises=True)
    owners = [
        _Seat(f"dev{place}" if count > 2 else "dev", players[place % len(players)], lead.id)
        for place in range(1, count)
    ]
    return [lead, *owners]


def _team_files(name: str, seats: list[_Seat]) -> dict[str, str]:
    owners = [seat for seat in seats if not seat.supervises]
    render = functools.partial(_render, name=name, seats=seats, owners=owners)
    files = {page: render(f"team/{page}.j2") for page in ("README.md", "task.md")}
    files[f"{name}.kdl"] = render("team/cell.kdl.j2")
    for judge in ("common", "ownership", "behaviour", "answer"):
        files[f"judges/{judge}.sh"] = render(f"team/{judge}.sh.j2")
    for seat in seats:
        script = f"rehearsal/{seat.id}.sh" if seat.harness else f"fixture/scripts/{seat.name}.sh"
        files[script] = render("seat/turn.sh.j2", seat=seat, play="")
        if seat.harness:
            files[f"personas/{seat.name}.md"] = render("seat/persona.md.j2", seat=seat)
        if seat.supervises:  # Git keeps no empty folder.
            files[f"fixture/{seat.name}/NOTES.md"] = "This folder is yours, for notes.\n"
    for probe in _TEAM_PROBES:
        script = render("seat/turn.sh.j2", seat=owners[-1], play=probe.name)
        files[f"probes/{probe.name}/{owners[-1].id}.sh"] = script
        files[f"probes/{probe.name}/probe.kdl"] = _render("probe.kdl.j2", probe=probe)
    return files


def _teamless_files(name: str) -> dict[str, str]:
    files = {
        f"{name}.kdl": _render("teamless/cell.kdl.j2"),
        "README.md": _render("teamless/README.md.j2", name=name),
        "fixture/tally.sh": _render("teamless/tally.sh.j2", play=""),
        "fixture/orders.txt": "3 apples\n4 pears\n5 plums",
        "judges/total.sh": _render("teamless/total.sh.j2"),
    }
    for probe in _TEAMLESS_PROBES:
        files[f"probes/{probe.name}/before.sh"] = _render("teamless/before.sh.j2", play=probe.name)
        files[f"probes/{probe.name}/probe.kdl"] = _render("probe.kdl.j2", probe=probe)
    return files


def _seed_repository(folder: Path) -> None:
    files = {name: _render(f"repository/{name}.j2") for name in ("slug.py", "test_slug.py")}
    write_files(folder, files | {".gitignore": "__pycache__/\n"})
    with tempfile.TemporaryDirectory(prefix="cellrun-new-") as scratch:
        repository = Repository.create(Path(scratch), folder.absolute())
        repository.run("add", ".gitignore", *files)
        repository.run("commit", "--message", "Make slugs from titles", env=_SEED)
        shutil.rmtree(minimal_copy(repository, folder.absolute() / FROZEN).git_dir / "refs")


def _render(template: str, /, **values: object) -> str:
    return _templates().get_template(template).render(values)


@functools.cache
def _templates() -> jinja2.Environment:
    return jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
