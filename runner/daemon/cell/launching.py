"""The agent CLIs on the PATH of a cell's team, and what each becomes.

A run has a broker to ask. A team outlives its daemon, so here each launcher works out for itself
what a run would give it: private settings that trust the workspace, a login, a persona and hooks.
"""

import json
import os
import shutil
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path

from runner.cell.canonical.team import CANONICAL
from runner.cell.corpus import Corpus
from runner.cell.launches import launches_in_shell
from runner.cell.model import Seat
from runner.cell.parse import parse_team
from runner.cell.persona import supplied_text
from runner.cell.policy import read_policy
from runner.daemon.catalog import PRIVATE, CatalogTarget
from runner.harness.base import Harness, Launch, Setup, Site
from runner.harness.intent import Brief
from runner.harness.table import HARNESSES
from runner.harness.trust import folders_to_trust
from runner.provider.base import Login, LoginKind
from runner.sandbox.jobs import Command
from runner.spec.kdl import read_kdl
from runner.util import quickjson
from runner.util.errors import UserError
from runner.util.files import write_atomic
from runner.util.python import shim
from runner.world.environment import for_a_tool
from runner.world.toolbox import install_hooks

OUTER_ENV = "CELLRUN_OUTER_SECRETS"
"""As JSON, what the user had in each variable that a launcher or a step has replaced.

A CLI that is launched from inside another must find the user's login, and not that CLI's.
"""

_LOGIN_MUST_LAST = 86_400.0
_TIME_FOR_FACTS = 60.0
_NOBODY = Login(LoginKind.SCRIPTED, "nobody")


def install_supplies(target: CatalogTarget) -> None:
    """The hooks, and a launcher for each CLI that is installed."""
    install_hooks(target.private / "hooks", HARNESSES.values())
    (folder := target.private / "bin").mkdir(exist_ok=True)
    for name in HARNESSES:
        if _real_cli(name, os.environ):
            text = shim("runner.tools.team_launcher", str(target.root), str(target.team), name)
            write_atomic(folder / name, text, mode=0o755)
        else:
            (folder / name).unlink(missing_ok=True)


def check_seats(team: Path) -> Iterator[str]:
    """Gives warnings, and raises a `UserError` for a seat that could not start."""
    if any(block.all(CANONICAL) for block in read_kdl(team).all("eval")):
        raise UserError(
            f"`cellrun up` does not run `{team.stem}`, which has `{CANONICAL}`",
            "give it a copy of the cell's fixture, which is an agent catalog",
        )
    if not (seats := parse_team(team)):
        raise UserError(f"the cell `{team.stem}` has no team", "run it with `cellrun eval`")
    for seat in seats:
        for _, launch, _ in launches_in_shell(seat.command, HARNESSES):
            try:
                _require_cli(launch.cli, os.environ)
                _login(launch.cli, team, os.environ)
            except UserError as error:
                if _needs_our_settings(launch, seat):
                    raise seat.place.error(f"`{seat.id}`: {error.message}", error.hint) from None
                yield f"the workspace of {seat.id} is not pre-trusted, because {error}"


def prepare_launch(root: Path, team: Path, name: str, args: Sequence[str], *, tty: bool) -> Command:
    """Write the private settings of this process's launch, and say what it is to become."""
    harness, env = HARNESSES[name], dict(os.environ)
    launch = harness.read_launch(args if tty else harness.without_terminal(args))
    replaced = quickjson.object_in(os.fsencode(env.get(OUTER_ENV, "")))
    outer = {key: it for key, it in (env | replaced).items() if isinstance(it, str)}
    cli, cwd = _require_cli(harness, env), Path.cwd()
    is_shown = tty and not (launch.one_shot or launch.utility)
    seats = parse_team(team) if is_shown else ()
    seat = next((it for it in seats if it.id == env.get("PTY_SESSION")), None)
    try:
        login = _login(launch.cli, team, outer)
    except UserError:
        if _needs_our_settings(launch, seat) and not launch.utility:
            raise
        if not launch.utility:
            return Command([str(cli), *args], outer, cwd)
        login = _NOBODY
    if not launch.utility:
        launch.cli.renew(login, cli, for_a_tool(outer), _LOGIN_MUST_LAST)

    # What a seat launches gets a folder of its own, so as not to overwrite the seat's settings.
    config = root / PRIVATE / "homes" / (seat.id if seat else ".launches") / harness.config_name
    theirs = (*harness.variables, *launch.cli.provider.variables)
    plain = {key: it for key, it in env.items() if not any(fnmatchcase(key, at) for at in theirs)}
    events = harness.contract.events if seat and seat.is_short else ()
    site = Site(
        config,
        folders_to_trust(cwd / (launch.folder or "."), root),
        login,
        facts="",
        instructions=supplied_text(seat) if seat else "",
        hooks=harness.hook_table(Brief(bus_events=events)),
        env=plain,
        program=cli,
    )
    if harness.facts_args and is_shown:
        site = replace(site, facts=_facts(harness, cli, site))
    setup = _written(launch.cli.setup(launch, site), config)
    changed = {key: outer.get(key) for key in (*(env.keys() - plain.keys()), *setup.env)}
    env = plain | dict(setup.env) | {OUTER_ENV: json.dumps(replaced | changed)}
    return Command([*setup.wrapper, str(cli), *setup.args], env, cwd)


def _needs_our_settings(launch: Launch, seat: Seat | None) -> bool:
    """Any other launch can do with the user's own settings, whose dialogs a person must answer."""
    options = {word.partition("=")[0] for word in launch.args}
    is_told = seat and (seat.is_short or seat.persona)
    return bool(is_told or options.intersection(launch.cli.added_options))


def _login(harness: Harness, team: Path, environ: Mapping[str, str]) -> Login:
    policy = read_policy((Corpus.around(team.parent) or Corpus(team.parent)).policy_file)
    return harness.choose_login(environ, policy.logins.get(harness.name))


def _real_cli(name: str, environ: Mapping[str, str]) -> str | None:
    """Never a launcher, of this team or of one that started it."""
    folders = environ.get("PATH", os.defpath).split(":")
    return shutil.which(name, path=":".join(f for f in folders if Path(f).parent.name != PRIVATE))


def _require_cli(harness: Harness, environ: Mapping[str, str]) -> Path:
    if not (found := _real_cli(harness.name, environ)):
        raise UserError(f"`{harness.name}` is not on PATH", f"run `{harness.how_to_install()}`")
    return Path(os.path.abspath(found))


def _facts(harness: Harness, cli: Path, site: Site) -> str:
    """Empty if the CLI does not say. It may then show a dialog, at which DINGs wait."""
    setup = _written(harness.setup(harness.read_launch(harness.facts_args), site), site.config)
    try:
        return subprocess.check_output(
            [cli, *setup.args],
            stdin=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            env={**site.env, **setup.env},
            timeout=_TIME_FOR_FACTS,
            errors="replace",
        )
    except subprocess.SubprocessError:
        return ""


def _written(setup: Setup, config: Path) -> Setup:
    config.mkdir(parents=True, exist_ok=True)
    for path, content in setup.files.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        write_atomic(path, content, mode=0o600)
    return setup
