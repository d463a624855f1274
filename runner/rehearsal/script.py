"""A cell's `rehearsal/` folder: its scripts and its optional `rehearsal.kdl`."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from runner.cell.model import ONE_SHOT, Cell
from runner.provider.base import ProviderErrorKind
from runner.spec.kdl import read_kdl
from runner.spec.node import Node
from runner.util.errors import UserError, suggestion
from runner.util.text import read_text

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
        found = [
            Path(parent, name)
            for parent, _, names in os.walk(self.folder, followlinks=True)
            for name in names
        ]
        files = {str(path.relative_to(self.folder)): path for path in found} | dict(self.replaced)
        for name, source in files.items():
            (target / name).parent.mkdir(parents=True, exist_ok=True)
            is_script = name.endswith(".sh")
            content = (
                read_text(source, _LARGEST_SCRIPT).encode() if is_script else source.read_bytes()
            )
            (target / name).write_bytes(content)
            (target / name).chmod(source.stat().st_mode & 0o777 | 0o600)

    def part(self, staged: Path, player: str) -> dict[str, Any]:
        """All that the stand-in or the server needs, to play one seat or a one-shot launch."""
        script = staged / f"{player}.sh"
        failure = self.failures.get(player)
        return {
            "script": str(script) if script.is_file() else None,
            "failure": asdict(failure) if failure else None,
            "tokens": dict(self.tokens),
        }


def read_rehearsal(cell: Cell, replaced: Mapping[str, Path]) -> Rehearsal:
    folder = cell.folder / "rehearsal"
    players = [*(seat.id for seat in cell.seats), ONE_SHOT]
    for script in folder.glob("*.sh"):
        if script.stem not in players and any(each.endswith(f".{script.stem}") for each in players):
            raise UserError(f"{script} is named after no seat", suggestion(script.stem, players))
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
        tokens={
            name: top.required("tokens").whole_number(n, 0, _MOST) for name, n in counts.items()
        },
    )


def _failure(node: Node, players: list[str]) -> tuple[str, Failure]:
    player, kind = (str(value) for value in node.allow().shape(2, "after", "times").args)
    for word, known in ((player, players), (kind, [*FAILURES])):
        if word not in known:
            raise node.error(f"`fail` does not know `{word}`", suggestion(word, known))
    numbers = {name: node.whole_number(value, 0, _MOST) for name, value in node.props.items()}
    return player, Failure(kind, **numbers)
