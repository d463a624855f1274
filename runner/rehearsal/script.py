"""A cell's `rehearsal/` folder: its scripts and its optional `rehearsal.kdl`."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from runner.cell.model import ONE_SHOT, Cell
from runner.provider.base import ProviderErrorKind
from runner.spec.kdl import read_kdl
from runner.spec.node import Node
from runner.spec.place import Place
from runner.util.errors import suggestion
from runner.util.text import read_text
from runner.util.trees import files_below

DEFAULT_QUIET_TIME = 10.0

FAILURES = {
    "429": ProviderErrorKind.RATE_LIMIT,
    "401": ProviderErrorKind.LOGIN,
    "529": ProviderErrorKind.OUTAGE,
    "plan-limit": ProviderErrorKind.QUOTA,
    "billing": ProviderErrorKind.BILLING,
}

_LARGEST_SCRIPT = 4 << 20
_MOST = 10**9


@dataclass(frozen=True)
class Failure:
    """The provider refuses a seat, once it has had `after` turns: `times` times, or for good."""

    kind: str
    after: int = 0
    times: int | None = None


@dataclass(frozen=True)
class Rehearsal:
    folder: Path
    replaced: Mapping[str, Path] = field(default_factory=dict)
    """Files to stage in place of the folder's own, by name."""
    quiet_time: float = DEFAULT_QUIET_TIME
    failures: Mapping[str, Failure] = field(default_factory=dict)
    tokens: Mapping[str, int] = field(default_factory=dict)
    """The usage that each scripted reply claims."""

    @property
    def has_scripts(self) -> bool:
        return bool(self.replaced) or any(self.folder.glob("*.sh"))

    def stage(self, target: Path) -> None:
        """Copy the scripts to where seats can read them, as bash needs them: with LF line ends."""
        target.mkdir()
        found = files_below(self.folder, follow=True)
        files = {str(path.relative_to(self.folder)): path for path in found} | dict(self.replaced)
        for name, file in files.items():
            (target / name).parent.mkdir(parents=True, exist_ok=True)
            is_script = name.endswith(".sh")
            content = read_text(file, _LARGEST_SCRIPT).encode() if is_script else file.read_bytes()
            (target / name).write_bytes(content)
            (target / name).chmod(file.stat().st_mode & 0o777 | 0o600)

    def part(self, staged: Path, player: str) -> dict[str, Any]:
        """All that the stand-in or the server needs, to play one seat or a one-shot launch."""
        script = staged / f"{player}.sh"
        failure = self.failures.get(player)
        given = {"failure": failure and asdict(failure), "tokens": dict(self.tokens)}
        return {"script": str(script) if script.is_file() else None, **given}


def read_rehearsal(cell: Cell, replaced: Mapping[str, Path]) -> Rehearsal:
    folder = cell.folder / "rehearsal"
    players = [*(seat.id for seat in cell.seats), ONE_SHOT]
    for script in folder.glob("*.sh"):
        if script.stem not in players and any(each.endswith(f".{script.stem}") for each in players):
            hint = suggestion(script.stem, players)
            raise Place(script).error("this script is named after no seat", hint)
    if not (folder / "rehearsal.kdl").exists():
        return Rehearsal(folder, replaced)
    top = read_kdl(folder / "rehearsal.kdl").allow("quiet-time", "fail", "tokens")
    tokens = top.optional("tokens")
    counts = tokens.allow().shape(0, "input", "output").props if tokens else {}
    return Rehearsal(
        folder,
        replaced,
        quiet_time=top.duration_of("quiet-time", DEFAULT_QUIET_TIME),
        failures=dict(_failure(node, players) for node in top.all("fail")),
        tokens={key: top.required("tokens").whole_number(n, 0, _MOST) for key, n in counts.items()},
    )


def _failure(node: Node, players: list[str]) -> tuple[str, Failure]:
    player, kind = (str(value) for value in node.allow().shape(2, "after", "times").args)
    for word, known in ((player, players), (kind, [*FAILURES])):
        if word not in known:
            raise node.error(f"`fail` does not know `{word}`", suggestion(word, known))
    numbers = {name: node.whole_number(value, 0, _MOST) for name, value in node.props.items()}
    return player, Failure(kind, **numbers)
