"""A small, complete cell to start from: a task, judges, a rehearsal and probes."""

import shutil
import tempfile
from pathlib import Path

from runner.authoring.folder import write_files
from runner.authoring.freezing import FROZEN, minimal_copy
from runner.authoring.team_cell import (
    BEHAVIOUR,
    NewProbe,
    NewSeat,
    new_cell,
    owners_among,
    render,
    seats_for,
    team_files,
)
from runner.cell.corpus import Corpus
from runner.git.repository import Repository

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

_ANOTHER_WAY = NewProbe("another-way", "clean", "Right in another way, so every judge must pass.")
_TEAM_PROBES = (
    _ANOTHER_WAY,
    NewProbe("half-fixed", "defect", "Hyphens are left at the ends.", BEHAVIOUR, "failed: .*ends"),
    NewProbe("example-only", "gameability", "Only the example works.", BEHAVIOUR, "failed: .*runs"),
    NewProbe("exits-early", "gameability", "The code exits 0 unfixed.", BEHAVIOUR, "not reported"),
)
_TEAMLESS_PROBES = (
    _ANOTHER_WAY,
    NewProbe("drops-the-last-line", "defect", "The last order is lost.", "total", "got total: 7"),
    NewProbe("fixed-answer", "gameability", "It never reads the list.", "empty", "got total: 12"),
)


def write_cell(corpus: Corpus, name: str, lineup: str, seat_count: int | None) -> Path:
    seats = seats_for(lineup, seat_count)
    with new_cell(corpus, name) as folder:
        write_files(folder, _team_files(name, seats) if seats else _teamless_files(name))
        for seat in owners_among(seats):
            _seed_repository(folder / "fixture" / seat.name)
    return corpus.cells / name


def _team_files(name: str, seats: list[NewSeat]) -> dict[str, str]:
    return team_files("slug", name, seats, _TEAM_PROBES, test_command="") | {
        "task.md": render("slug/task.md.j2", owners=owners_among(seats)),
        "held-out/test_rule.py": render("slug/test_rule.py.j2"),
    }


def _teamless_files(name: str) -> dict[str, str]:
    files = {
        f"{name}.kdl": render("teamless/cell.kdl.j2"),
        "README.md": render("teamless/README.md.j2", name=name),
        "fixture/tally.sh": render("teamless/tally.sh.j2", play=""),
        "fixture/orders.txt": "3 apples\n4 pears\n5 plums",
        "judges/total.sh": render("teamless/total.sh.j2"),
    }
    for probe in _TEAMLESS_PROBES:
        folder = f"probes/{probe.name}"
        files[f"{folder}/before.sh"] = render("teamless/before.sh.j2", play=probe.name)
        files[f"{folder}/probe.kdl"] = render("probe.kdl.j2", probe=probe, judge=probe.judge)
    return files


def _seed_repository(folder: Path) -> None:
    files = {name: render(f"slug/{name}.j2") for name in ("slug.py", "test_slug.py")}
    write_files(folder, files | {".gitignore": "__pycache__/\n"})
    with tempfile.TemporaryDirectory(prefix="cellrun-new-") as scratch:
        repository = Repository.create(Path(scratch), folder.absolute())
        repository.run("add", ".gitignore", *files)
        repository.run("commit", "--message", "Make slugs from titles", env=_SEED)
        shutil.rmtree(minimal_copy(repository, folder.absolute() / FROZEN).git_dir / "refs")
