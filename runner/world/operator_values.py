"""What a cell takes from the operator's environment, which is part of a run's identity."""

import hashlib
import os
import re
from collections.abc import Mapping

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


def operator_values(cell: Cell, policy: Policy, environ: Mapping[str, str]) -> dict[str, str]:
    """Secrets are left out, so that a new key makes no result stale.

    The ledger is committed, so any value but a few short words is given as its digest.
    """
    operator = without_providers(environ)
    envs = [cell.env, *(seat.env for seat in cell.seats), *(step.env for step in cell.steps)]
    envs += (task.env for seat in cell.seats for task in seat.tasks)
    used = [(key, name) for env in envs for key, value in env.items() for name in names_in(value)]
    used = [(key, name) for key, name in used if name in operator and name not in OWN_IN_VALUES]
    used += [(name, name) for name in operator if matches(name, policy.pass_env)]
    secret = {name for key, name in used if _is_secret(f"{key}_{name}", operator[name])}
    names = sorted({name for _, name in used} - secret)
    return {name: _shown(operator[name], policy) for name in names}


def _is_secret(name: str, value: str) -> bool:
    return bool(
        _SECRET_NAME.search(name) or _PASSWORD_IN_A_URL.search(value) or any(find_keys(value))
    )


def _shown(value: str, policy: Policy) -> str:
    is_private = any(token.casefold() in value.casefold() for token in policy.private)
    if _FIT_TO_SHOW.fullmatch(value) and not is_private:
        return value
    return f"sha256:{hashlib.sha256(os.fsencode(value)).hexdigest()[:16]}"
