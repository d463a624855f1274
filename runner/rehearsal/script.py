"""A cell's `rehearsal/` folder: its scripts and its optional `rehearsal.kdl`."""

import time
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from runner.cell.model import ONE_SHOT, Cell
from runner.provider.base import ProviderErrorKind
from runner.provider.dialect import WINDOW_MINUTES, Detour
from runner.spec.kdl import read_kdl
from runner.spec.node import Node
from runner.spec.place import Place
from runner.util.clock import seconds_of
from runner.util.errors import suggestion
from runner.util.text import read_text
from runner.util.trees import files_below

DEFAULT_QUIET_TIME = 10.0
ENDED_QUIET = "ended-quiet"
"""The kind of notice that says that the quiet time cut a running script short."""

FAILURES = {
    "429": ProviderErrorKind.RATE_LIMIT,
    "401": ProviderErrorKind.LOGIN,
    "529": ProviderErrorKind.OUTAGE,
    "plan-limit": ProviderErrorKind.QUOTA,
    "billing": ProviderErrorKind.BILLING,
    "overloaded": ProviderErrorKind.OUTAGE,
    "weekly-limit": ProviderErrorKind.QUOTA,
    "spend-cap": ProviderErrorKind.BILLING,
    "no-such-model": ProviderErrorKind.NO_SUCH_MODEL,
    "refusal": None,
}

_LARGEST_SCRIPT = 4 << 20
_MOST = 10**9


@dataclass(frozen=True)
class Failure:
    """The provider refuses a seat, once it has had `after` turns: `times` times, or for good."""

    kind: str
    after: int = 0
    times: int | None = None
    sub_agents: bool = False
    """It is their requests that are refused, and not the seat's own."""
    until: float | None = None
    """The reset that a limit states, in Unix seconds. A launch after it is not refused."""


@dataclass(frozen=True)
class Rehearsal:
    folder: Path
    replaced: Mapping[str, Path] = field(default_factory=dict)
    """Files to stage in place of the folder's own, by name."""
    quiet_time: float = DEFAULT_QUIET_TIME
    failures: Mapping[str, Failure] = field(default_factory=dict)
    tokens: Mapping[str, int] = field(default_factory=dict)
    """The usage that each scripted reply claims."""
    acts: tuple[tuple[str, str, int], ...] = ()
    """Who does what, after how many turns."""
    plan_use: Mapping[str, int] = field(default_factory=dict)
    delays: tuple[float, int] | None = None
    """The longest random wait in a reply, and the seed."""

    @property
    def has_scripts(self) -> bool:
        return bool(self.replaced) or any(self.folder.glob("*.sh"))

    def has_a_part(self, player: str) -> bool:
        """Whether it has a script, or a provider's error to meet."""
        name = f"{player}.sh"
        return name in self.replaced or (self.folder / name).is_file() or player in self.failures

    def stage(self, target: Path) -> None:
        """Copy the scripts to where seats can read them, as bash needs them: with LF line ends."""
        target.mkdir()
        found = files_below(self.folder, follow=True)
        files = {str(path.relative_to(self.folder)): path for path in found} | dict(self.replaced)
        for name, file in files.items():
            (target / name).parent.mkdir(parents=True, exist_ok=True)
            is_script = name.endswith((".sh", ".bash"))
            content = read_text(file, _LARGEST_SCRIPT).encode() if is_script else file.read_bytes()
            (target / name).write_bytes(content)
            (target / name).chmod(file.stat().st_mode & 0o777 | 0o600)

    def part(self, staged: Path, player: str) -> dict[str, Any]:
        """All that the stand-in or the server needs, to play one seat or a one-shot launch."""
        script = staged / f"{player}.sh"
        failure = self.failures.get(player)
        if failure and failure.until and failure.until <= time.time():
            failure = None
        return {
            "script": str(script) if script.is_file() else None,
            "failure": failure and asdict(failure),
            "tokens": dict(self.tokens),
            "acts": [(act, after) for who, act, after in self.acts if who == player],
            "plan_use": dict(self.plan_use),
            "delays": self.delays,
        }


def read_rehearsal(cell: Cell, replaced: Mapping[str, Path]) -> Rehearsal:
    folder = cell.folder / "rehearsal"
    players = [*(seat.id for seat in cell.as_written.seats), ONE_SHOT]
    source = cell.varied.rehearsal.source if cell.varied and cell.varied.rehearsal else None
    own = (
        {str(it.relative_to(source)): it for it in files_below(source, follow=True)}
        if source
        else {}
    )
    replaced, settings = {**own, **replaced}, own.get("rehearsal.kdl", folder / "rehearsal.kdl")
    # A bus id holds the host, which may be the machine's, so the identity names a script too.
    declared = {it.declaration.identity: it.id for it in cell.as_written.seats if it.declaration}
    for identity, seat in declared.items():
        script = replaced.get(f"{identity}.sh", folder / f"{identity}.sh")
        if script.is_file() and not (folder / f"{seat}.sh").exists():
            replaced = {f"{seat}.sh": script, **replaced}
    if cell.team_is_open:  # It is read again once the team is known.
        return Rehearsal(folder, replaced)
    for script in (each for each in folder.glob("*.sh") if each.stem not in declared):
        if script.stem not in players and any(each.endswith(f".{script.stem}") for each in players):
            hint = suggestion(script.stem, players)
            raise Place(script).error("this script is named after no seat", hint)
    if not settings.exists():
        return Rehearsal(folder, replaced)
    top = read_kdl(settings)
    top.allow("quiet-time", "fail", "tokens", "act", "plan-use", "delays")
    return Rehearsal(
        folder,
        replaced,
        quiet_time=top.duration_of("quiet-time", DEFAULT_QUIET_TIME),
        failures=dict(_failure(node, players) for node in top.all("fail")),
        tokens=_numbers(top.optional("tokens"), ("input", "output"), _MOST),
        acts=tuple(_act(node, players) for node in top.all("act")),
        plan_use=_numbers(top.optional("plan-use"), tuple(WINDOW_MINUTES), 99),
        delays=_delays(top.optional("delays")),
    )


def _numbers(node: Node | None, names: tuple[str, ...], most: int) -> dict[str, int]:
    if node is None:
        return {}
    given = node.allow().shape(0, *names).props
    return {name: node.whole_number(value, 0, most) for name, value in given.items()}


def _who_and_what(node: Node, players: list[str], kinds: list[str]) -> tuple[str, str]:
    player, kind = (str(value) for value in node.args)
    for word, known in ((player, players), (kind, kinds)):
        if word not in known:
            raise node.error(f"`{node.name}` does not know `{word}`", suggestion(word, known))
    return player, kind


def _count(node: Node, name: str) -> int | None:
    return node.read(name, lambda node, value: node.whole_number(value, 0, _MOST))


def _failure(node: Node, players: list[str]) -> tuple[str, Failure]:
    node.allow().shape(2, "after", "times", "only", "until")
    player, kind = _who_and_what(node, players, [*FAILURES])
    only = node.read("only", lambda node, value: node.one_of(value, ["sub-agents"], "choice"))
    written = node.option("until")
    if (until := seconds_of(written) if written else None) is None and written is not None:
        raise node.error(f"`{written}` is not a time", 'write until="2026-07-28T07:00:00Z"')
    after, times = _count(node, "after") or 0, _count(node, "times")
    return player, Failure(kind, after, times, bool(only), until)


def _act(node: Node, players: list[str]) -> tuple[str, str, int]:
    player, act = _who_and_what(node.allow().shape(2, "after"), players, [*map(str, Detour)])
    return player, act, _count(node, "after") or 0


def _delays(node: Node | None) -> tuple[float, int] | None:
    if node is None:
        return None
    seed = _count(node.allow().shape(1, "seed"), "seed")
    return replace(node, props={}).duration(), seed or 0
