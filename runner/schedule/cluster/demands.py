"""What a cell needs of a machine. The night works that out, and each worker answers for itself."""

from __future__ import annotations

import os
import shutil
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from runner.evidence.verdict import Hermetic, Mode
from runner.harness.base import Harness
from runner.run.launch.readiness import runtimes_of
from runner.run.network.gate import admits
from runner.run.network.tunnel import Address
from runner.run.plan import certain, find_cli, hermetic_level, make_plan
from runner.run.request import Order
from runner.sandbox.confine import Isolation, best_isolation
from runner.util.errors import UserError
from runner.world.environment import for_a_tool
from runner.world.operator_values import Intake

_ENCRYPTED = ("tls://", "wss://")


@dataclass(frozen=True)
class Demands:
    mode: Mode
    clis: tuple[str, ...]
    logins: Mapping[Harness, str | None]
    """For each harness that is paid for, the kind of login that the policy chooses."""
    programs: tuple[str, ...]
    has_live_team: bool
    is_isolated: bool
    """False with `--no-isolation`."""
    needs_isolation: bool
    allowed_hosts: tuple[str, ...] | None
    """None unless it is hermetic."""
    intake: Intake
    values: Mapping[str, str]
    """What `intake` gives on the night's machine, as a receipt would show it."""

    @classmethod
    def of(cls, order: Order) -> Demands:
        request = order.request
        # The night's own machine need not be able to isolate anything.
        plan = make_plan(replace(order, request=replace(request, no_isolation=True)))
        cell, policy, intake = plan.cell, plan.policy, Intake.of(plan.cell, plan.policy)
        has_live_team = bool(cell.seats) and request.mode is Mode.LIVE
        is_excused = request.no_isolation or policy.no_isolation
        return cls(
            mode=request.mode,
            clis=tuple(plan.clis),
            logins={it: policy.logins.get(it.name) for it in certain(plan.paid)},
            programs=tuple(runtimes_of(plan)),
            has_live_team=has_live_team,
            is_isolated=not request.no_isolation,
            needs_isolation=(has_live_team or bool(certain(plan.paid))) and not is_excused,
            allowed_hosts=plan.allowed_hosts if plan.hermetic else None,
            intake=intake,
            values=intake.values(os.environ),
        )

    def unmet(self, ports: Sequence[str], broken: Mapping[str, str]) -> Iterator[str]:
        """On this machine. `ports` are Dask's addresses, and `broken` the doctor's word on CLIs."""
        yield from self._exposure(ports)
        for name in self.clis:
            if not find_cli(name, self.mode):
                yield f"`{name}` is not on its PATH"
            elif name in broken:
                yield broken[name]
        for harness, kind in self.logins.items():
            try:
                harness.choose_login(os.environ, kind)
            except UserError as error:
                yield error.message
        path = for_a_tool(os.environ).get("PATH", os.defpath)
        yield from (
            f"`{it}` is not on its PATH" for it in self.programs if not shutil.which(it, path=path)
        )
        here = self.intake.values(os.environ)
        for name in sorted({name for name, _ in here.items() ^ self.values.items()}):
            theirs, ours = (it.get(name, "unset") or "empty" for it in (here, self.values))
            yield f"${name} is {theirs} there, and {ours} on the night's machine"

    def _exposure(self, ports: Sequence[str]) -> Iterator[str]:
        isolation = best_isolation() if self.is_isolated else Isolation.NONE
        if isolation is Isolation.NONE and (self.needs_isolation or self.has_live_team):
            lack = "neither bubblewrap nor Landlock works" if self.is_isolated else "--no-isolation"
            yield f"nothing can be hidden from the team ({lack}), not even the cluster's keys"
        elif self.has_live_team and not all(port.startswith(_ENCRYPTED) for port in ports):
            risk = "a live team could run any code through Dask's ports"
            if self.allowed_hosts is None:
                yield f"{risk}: make the cell `hermetic`, or give the cluster TLS"
            elif hermetic_level(isolation) is not Hermetic.FULL:
                yield f"{risk}, since `hermetic` holds only in part there: give the cluster TLS"
            elif any(admits(it, Address.of(port)) for it in self.allowed_hosts for port in ports):
                yield f"{risk}, which `allow` admits: allow less, or give the cluster TLS"
