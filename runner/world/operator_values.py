"""What a cell takes from the operator's environment, which is part of a run's identity."""

import hashlib
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

from runner.cell.model import Cell
from runner.cell.policy import Policy
from runner.cell.variant import matches
from runner.spec.expand import names_in
from runner.util.key_shapes import find_keys
from runner.world.environment import OWN_IN_VALUES, without_providers

_SECRET_NAME = re.compile(
    r"(?i)TOKEN(?!S)|SECRET|PASSW|PASSPHRASE|CREDENTIAL|COOKIE|APIKEY|(?:^|_)(?:KEY|AUTH|PAT|PASS|DSN)(?:_|$)"
)
_PASSWORD_IN_A_URL = re.compile(r"://[^/@\s]*@")
_FIT_TO_SHOW = re.compile(r"[\w.+-]{0,20}(?:[ ,:=][\w.+-]{1,20}){0,3}", re.ASCII)


@dataclass(frozen=True)
class Intake:
    """Which variables a cell takes. It holds no value, so it may be sent to another machine."""

    used: tuple[tuple[str, str], ...]
    """Each name in a value of `env`, after that value's key."""
    pass_env: tuple[str, ...]
    private: tuple[str, ...]

    @classmethod
    def of(cls, cell: Cell, policy: Policy) -> Self:
        envs = [cell.env, *(seat.env for seat in cell.seats), *(step.env for step in cell.steps)]
        envs += (setup.env for setup in cell.setups)
        envs += (task.env for seat in cell.seats for task in seat.tasks)
        used = ((key, name) for env in envs for key, it in env.items() for name in names_in(it))
        return cls(tuple(used), policy.pass_env, policy.private)

    def values(self, environ: Mapping[str, str]) -> dict[str, str]:
        """Secrets are left out, so that a new key makes no result stale.

        The ledger is committed, so any value but a few short words is given as its digest.
        """
        operator = without_providers(environ)
        used = [it for it in self.used if it[1] in operator and it[1] not in OWN_IN_VALUES]
        used += [(name, name) for name in operator if matches(name, self.pass_env)]
        secret = {name for key, name in used if _is_secret(f"{key}_{name}", operator[name])}
        names = sorted({name for _, name in used} - secret)
        return {name: _shown(operator[name], self.private) for name in names}


def operator_values(cell: Cell, policy: Policy, environ: Mapping[str, str]) -> dict[str, str]:
    return Intake.of(cell, policy).values(environ)


def _is_secret(name: str, value: str) -> bool:
    return bool(
        _SECRET_NAME.search(name) or _PASSWORD_IN_A_URL.search(value) or any(find_keys(value))
    )


def _shown(value: str, private: tuple[str, ...]) -> str:
    is_private = any(token.casefold() in value.casefold() for token in private)
    if _FIT_TO_SHOW.fullmatch(value) and not is_private:
        return value
    return f"sha256:{hashlib.sha256(os.fsencode(value)).hexdigest()[:16]}"
