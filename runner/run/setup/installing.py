"""Running one setup: with the network, without any login, and able to write only its own world."""

import os
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from runner.cell.model import SetupStep
from runner.cell.owner import Owner
from runner.provider.keys import MODEL_KEYS
from runner.run.heldout import team_sandbox
from runner.run.plan import Plan
from runner.sandbox.jobs import Reaper
from runner.world.environment import Environment, make_home
from runner.world.scratch import Scratch
from runner.world.toolbox import install_refusals, install_tools

REGISTRY_VARIABLES = (
    *("PIP_INDEX_URL", "PIP_EXTRA_INDEX_URL", "PIP_TRUSTED_HOST", "PIP_CERT", "PIP_FIND_LINKS"),
    *("PIP_NO_INDEX", "UV_DEFAULT_INDEX", "UV_INDEX", "UV_INDEX_URL", "UV_NATIVE_TLS"),
    *("npm_config_registry", "NPM_CONFIG_REGISTRY", "COREPACK_NPM_REGISTRY", "GOPROXY"),
)
"""They say where packages come from. Only a setup gets them."""

_NAME_SERVICE = Path("/etc/resolv.conf")
_TIME_TO_TIDY = 60.0


async def install(
    plan: Plan, setup: SetupStep, world: Path, earlier: list[Path], output: Callable[[bytes], None]
) -> int | None:
    """Its exit code, or None if it ran out of time. `earlier` are the results that it builds on.

    It has a scratch folder and a reaper of its own: the run's own hold the socket that gives out
    logins, and may have no network.
    """
    scratch = Scratch.create()
    try:
        keys = (*MODEL_KEYS, *plan.policy.declared_secrets)
        passed = (*plan.policy.pass_env, *REGISTRY_VARIABLES)
        environment = Environment(scratch, os.environ, passed, keys)
        environment.common["CATALOG"] = str(world)
        install_tools(environment.tools)
        install_refusals(environment.tools, plan.cell.harnesses, "a setup step starts no agent CLI")
        home = make_home(world.with_name("home"), "setup", os.environ)
        folder, owner = world / setup.workspace, Owner.step(setup.label)
        command = environment.command(setup.command, owner, home, cwd=folder, declared=setup.env)

        # `hermetic` hides /run, where this file often leads.
        named = (environment.common.get(it, "") for it in ("PIP_CERT", "PIP_FIND_LINKS"))
        needed = [_NAME_SERVICE, *(Path(it) for it in named if it.startswith("/"))]
        usual = team_sandbox(plan, scratch, [], earlier)
        sandbox = replace(
            usual,
            readable=(*usual.readable, *needed),
            routes=(*usual.routes, *needed),
            writable=(world, home, scratch.catalog, scratch.temporary),
        )
        command = replace(command, argv=sandbox.wrap(plan.isolation, command.argv))
        reaper = Reaper(setup.timeout + _TIME_TO_TIDY)
        try:
            return await reaper.run(command, setup.timeout, output)
        finally:
            reaper.close()
    finally:
        scratch.release()
