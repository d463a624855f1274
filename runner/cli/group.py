"""The table of commands. Each is imported only when it is called, so `--help` is quick."""

import gc
import importlib

import click
from click.shell_completion import CompletionItem

from runner import __version__
from runner.cli.output import say
from runner.evidence.verdict import ExitCode
from runner.util.errors import UserError, nearest
from runner.util.text import printable

COMMANDS = {
    "eval": "Run one cell, or rehearse it for free",
    "overnight": "Preview a night of runs and its cost, or run it",
    "check": "Find what would waste a paid run or leak something private",
    "probe": "Prove that a cell's judges can catch a wrong team",
    "seal": "List exactly what a cell's team will be able to see",
    "regrade": "Run today's judges on the world that a run left",
    "runs": "List past runs, as a table, JSON or CSV",
    "compare": "Say which variant, night or cell is better, at what price, and how surely",
    "status": "Show the health of the corpus",
    "catalog": "Write or check CATALOG.md",
    "report": "Write a run, or the corpus, as one HTML page",
    "ps": "List the cells that are running, and their seats",
    "peek": "Print a running seat's screen",
    "attach": "Watch a running seat's terminal, or type into it",
    "shell": "Open a shell in the world that a run left",
    "clean": "Remove old runs and kept catalogs",
    "new": "Write a small, complete cell",
    "freeze": "Turn a repository into a fixture",
    "init": "Move an st2 corpus over to cellrun",
    "up": "Keep a catalog's agents, or a cell's team, running",
    "down": "Stop what `up` started",
    "doctor": "Check that this machine can run cells",
    "completion": "Print the script for Tab completion in bash, zsh or fish",
    "st2": "The message bus, as cells have it on PATH",
    "pty": "Background terminals, as cells have them on PATH",
}
"""Each is `command` in the module of its name. It returns its exit code, or None for 0."""


def _load(name: str) -> click.Command:
    # Nothing that an import makes is garbage, and looking for some is a tenth of a small run.
    gc.disable()
    try:
        command: click.Command = importlib.import_module(f"runner.cli.{name}").command
    finally:
        gc.freeze()
        gc.enable()
    return command


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name in ("st2", "pty"):
            return click.Command(cmd_name, help=COMMANDS[cmd_name])
        if cmd_name in COMMANDS:
            return _load(cmd_name)
        if not ctx.resilient_parsing and (match := nearest(cmd_name, list(COMMANDS))):
            ctx.fail(f"No such command {cmd_name!r}. Did you mean {match!r}?")
        return None

    def shell_complete(self, ctx: click.Context, incomplete: str) -> list[CompletionItem]:
        names = [name for name in COMMANDS if name.startswith(incomplete)]
        commands = [CompletionItem(name, help=COMMANDS[name]) for name in names]
        return commands + click.Command.shell_complete(self, ctx, incomplete)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(COMMANDS.items()))


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, message="cellrun %(version)s")
def cellrun() -> None:
    """Run evals of agent teams.

    Exit codes: 0 PASS, 1 FAIL, 2 refused before anything started, 3 INVALID (the rig failed),
    75 stopped by a budget or the usage guard, 130 and 143 interrupted.
    """


def run(args: list[str]) -> int:
    try:
        return int(cellrun.main(args, prog_name="cellrun", standalone_mode=False) or 0)
    except click.ClickException as error:
        error.show()
        return ExitCode.REFUSED
    except UserError as error:
        say(f"error: {printable(str(error))}")
        return ExitCode.REFUSED
    except OSError as error:
        say(f"error: {printable(str(error))}")
        return ExitCode.INVALID
    except click.Abort:
        return ExitCode.INTERRUPTED
