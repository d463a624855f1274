"""`cellrun report`."""

import os
import webbrowser
from dataclasses import replace
from pathlib import Path
from urllib.parse import quote

import click

from runner.cell.corpus import Corpus
from runner.cli import completion, flags
from runner.cli.output import say, show
from runner.report.html.overview import corpus_scope, night_scope, overview_page
from runner.report.html.run_page import run_page
from runner.schedule.night.state import StateFolder, find_any_run
from runner.util.errors import UserError
from runner.util.files import keep_out_of_git, write_atomic
from runner.util.text import one_line

PAGE = "report.html"


@click.command("report")
@click.argument("written", metavar="[RUN]", required=False, shell_complete=completion.runs)
@flags.switch("--night", "The latest night, with a page for each of its runs.")
@flags.path("--state-dir", folder=True, help="The night that has this state folder.")
@click.option(
    "-o",
    "--output",
    type=click.Path(path_type=Path, dir_okay=False, allow_dash=True),
    metavar="FILE",
    help="Where to write it, if not beside what it is about. `-` is stdout.",
)
@flags.switch("--open", "browse", "Open it in your browser.")
@flags.corpus
def command(
    *,
    written: str | None,
    night: bool,
    state_dir: Path | None,
    output: Path | None,
    browse: bool,
    corpus_folder: Path | None,
) -> None:
    """Write an HTML page that needs no server or network, and print its path.

    RUN is a run id, the start of one, a cell's name, `last`, or a run's folder. Without RUN or
    --night, the page is about the live runs of the whole corpus.
    """
    if written is not None and (night or state_dir):
        raise click.UsageError("Give either RUN or --night.")
    if written is not None:
        run = find_any_run(Corpus.here(corpus_folder), written)
        folder, page = run.path, run_page(run)
    elif night or state_dir:
        corpus = Corpus.require(corpus_folder)
        state = StateFolder.of(corpus, state_dir)
        folder, page = state.path, _night_page(corpus, state, linked=output is None)
    else:
        corpus = Corpus.require(corpus_folder)
        folder, page = corpus.runs, overview_page(corpus, corpus_scope(corpus))
    if output == Path("-"):
        click.echo(page.encode(), nl=False)
        return
    target = output or folder / PAGE
    _write(target, page)
    if not output and written is None:
        keep_out_of_git(folder)
    show(str(target))
    if browse and not webbrowser.open(target.absolute().as_uri()):
        say("note: there is no browser to open it in")


def _night_page(corpus: Corpus, state: StateFolder, *, linked: bool) -> str:
    """A page that is written elsewhere is for passing on, where links would lead nowhere."""
    scope, runs = night_scope(corpus, state)
    links = {}
    for run in runs if linked else ():
        try:
            _write(run.path / PAGE, run_page(run))
        except UserError as error:
            say(f"note: {run.run_id} gets no page: {one_line(error.message)}")
        else:
            links[run.run_id] = quote(os.fsencode(os.path.relpath(run.path / PAGE, state.path)))
    return overview_page(corpus, replace(scope, links=links))


def _write(target: Path, page: str) -> None:
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        write_atomic(target, page)
    except OSError as error:
        hint = "choose another place with -o"
        raise UserError(f"cannot write {target}: {error.strerror}", hint) from error
