"""`cellrun report`."""

import webbrowser
from pathlib import Path

import click

from runner.cell.corpus import Corpus
from runner.cli import completion, flags
from runner.cli.output import say, show
from runner.report.html.overview import corpus_scope, night_scope, overview_page
from runner.report.html.run_page import run_page
from runner.report.html.saving import PAGE, link_runs, write_page
from runner.schedule.night.state import StateFolder, find_any_run
from runner.util.files import keep_out_of_git


@click.command("report")
@click.argument("written", metavar="[RUN]", required=False, shell_complete=completion.runs)
@flags.switch("--night", "The latest night, with a page for each of its runs.")
@flags.path("--state-dir", folder=True, help="The night that has this state folder.")
@flags.path(
    "-o",
    "--output",
    stdout=True,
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
    --night, the page is about the live runs of the whole corpus. Where several variants ran,
    the page opens with their comparison.
    """
    if written is not None and (night or state_dir):
        raise click.UsageError("Give either RUN or --night.")
    if written is not None:
        run = find_any_run(Corpus.here(corpus_folder), written)
        folder, page = run.path, run_page(run)
    else:
        corpus = Corpus.require(corpus_folder)
        state = StateFolder.of(corpus, state_dir)
        if night or state_dir:
            folder, scope = state.path, night_scope(corpus, state)
        else:
            folder, scope = corpus.runs, corpus_scope(corpus)
        # A page that is written elsewhere is for passing on, where links would lead nowhere.
        links = {} if output else link_runs(corpus, state, scope.linked_runs, folder, say)
        page = overview_page(corpus, scope, links)
    if output == flags.STDOUT:
        click.echo(page.encode(), nl=False)
        return
    target = output or folder / PAGE
    write_page(target, page)
    if not output and written is None:
        keep_out_of_git(folder)
    show(str(target))
    if browse and not webbrowser.open(target.absolute().as_uri()):
        say("note: there is no browser to open it in")
