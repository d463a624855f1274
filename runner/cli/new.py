"""`cellrun new`."""

import os
import shlex
from pathlib import Path
from typing import Any

import click

from runner.authoring.scaffold import write_cell
from runner.authoring.team_cell import LINEUPS, MOST_SEATS, USUAL_SEATS, seats_for
from runner.cell.corpus import Corpus, find_cell
from runner.cli import flags
from runner.cli.output import say, show
from runner.util.text import aligned, one_line, plural, printable

_MOST_GAPS_SHOWN = 10
_MOST_NAMED = 3
_HISTORY = 50
_REPEATS = 5


@click.command("new")
@click.argument("name", required=False)
@click.option(
    "--harness",
    type=click.Choice(LINEUPS),
    help=f"Who plays the seats (default: {LINEUPS[0]}). With `none`, the cell needs no model.",
)
@flags.count(
    "--seats",
    0,
    MOST_SEATS,
    f"How many seats (default: {USUAL_SEATS}, or with --harness none, no team at all).",
)
@flags.path(
    "--from-repo", "repo", folder=True, exists=True, help="Make it from a fix in this repository."
)
@click.option("--fix", metavar="REV", help="The commit with the fix and its tests, or A..B.")
@click.option("--test", metavar="COMMAND", help="What runs the repository's tests.")
@click.option(
    "--setup", metavar="COMMAND", help="What installs their dependencies in the checkout."
)
@flags.path("--task", exists=True, help="The kickoff (default: a draft from the commit message).")
@click.option(
    "--test-files",
    metavar="GLOB",
    multiple=True,
    help="Which files are tests (default: by their names). May repeat.",
)
@flags.count("--history", 1, 100_000, f"The most commits that the team gets (default: {_HISTORY}).")
@flags.count("--repeats", 1, 100, f"Runs of the tests before and after (default: {_REPEATS}).")
@click.option(
    "--rehearsal-from",
    "run",
    metavar="RUN",
    help="Write no cell: draft a cell's rehearsal from the commits and messages of a passing run.",
)
@flags.switch("--force", "With --rehearsal-from, replace the rehearsal.")
@flags.corpus
def command(
    *,
    name: str | None,
    harness: str | None,
    seats: int | None,
    run: str | None,
    force: bool,
    repo: Path | None,
    corpus_folder: Path | None,
    **about_a_fix: Any,
) -> None:
    """Write cells/NAME: a small cell with a task, judges, a rehearsal and probes, all passing.

    It goes into the nearest corpus, or starts one here. With --from-repo, the task is a real fix,
    and its tests are the judge. With --rehearsal-from, NAME is a cell that exists, and is by
    default the run's own.
    """
    for flag in (key for key, value in about_a_fix.items() if value not in (None, ()) and not repo):
        raise click.UsageError(f"--{flag.replace('_', '-')} needs --from-repo.")
    if run is not None:
        if repo:
            raise click.UsageError("--rehearsal-from cannot go with --from-repo.")
        if harness or seats is not None:
            raise click.UsageError("--rehearsal-from takes the seats from the run.")
        _draft(run, name, corpus_folder, force=force)
    elif force:
        raise click.UsageError("--force needs --rehearsal-from: a cell is never overwritten.")
    elif name is None:
        raise click.UsageError("Give the new cell a NAME.")
    else:
        start, lineup = (corpus_folder or Path.cwd()).resolve(), harness or LINEUPS[0]
        corpus = (None if corpus_folder else Corpus.around(start)) or Corpus(start)
        if repo:
            _from_fix(
                corpus, name, lineup, USUAL_SEATS if seats is None else seats, repo, **about_a_fix
            )
        else:
            _show_parts(write_cell(corpus, name, lineup, seats))
        _suggest(corpus.cells / name, "check", "eval --rehearse", "probe")


def _show_parts(folder: Path) -> None:
    parts = ", ".join(path.name + "/" * path.is_dir() for path in sorted(folder.glob("[!.]*")))
    show(printable(f"wrote {os.path.relpath(folder)}: {parts}"))


def _from_fix(
    corpus: Corpus,
    name: str,
    lineup: str,
    seats: int,
    repo: Path,
    *,
    fix: str | None,
    test: str | None,
    setup: str | None,
    task: Path | None,
    test_files: tuple[str, ...],
    history: int | None,
    repeats: int | None,
) -> None:
    from runner.authoring.from_fix.cell import Recipe, write_cell_for_fix
    from runner.authoring.from_fix.fix import find_fix
    from runner.evidence.events import Aborted, Event, Noticed
    from runner.report.text.progress import describe, progress_line
    from runner.world.store import some_of

    def observe(event: Event) -> None:
        line = describe(event) if isinstance(event, Noticed) else progress_line(event)
        if line and not isinstance(event, Aborted):
            say(one_line(line))

    if not (fix and test and test.strip()):
        raise click.UsageError("--from-repo needs --fix REV and --test COMMAND.")
    if not seats:
        raise click.UsageError("--from-repo needs at least one seat.")
    found, setup = find_fix(repo, fix), (setup or "").strip() or None
    recipe = Recipe(
        found, test.strip(), setup, task, test_files, history or _HISTORY, repeats or _REPEATS
    )
    written = write_cell_for_fix(corpus, name, seats_for(lineup, seats), recipe, observe)
    _show_parts(written.folder)
    tests = written.tests
    rows = {
        "held out": some_of(written.held_out, _MOST_NAMED),
        "must start passing": some_of(tests.start_passing, _MOST_NAMED),
        "must keep passing": plural(len(tests.keep_passing), "test"),
        "left out, unsteady": some_of(tests.unsteady, _MOST_NAMED),
        "left out, never passing": tests.never_pass and plural(len(tests.never_pass), "test"),
    }
    show("\n".join(aligned(((key, one_line(it)) for key, it in rows.items() if it), "  ")))
    for warning in written.warnings:
        say(one_line(f"warning: {warning}"))


def _draft(written: str, name: str | None, corpus_folder: Path | None, *, force: bool) -> None:
    from runner.authoring.drafting import draft_rehearsal
    from runner.cell.load import load_cell
    from runner.evidence.folder import find_run

    corpus = find_cell(name, corpus_folder)[1] if name else Corpus.here(corpus_folder)
    run = find_run(corpus.runs, written)
    own = corpus.cell_file(run.cell) if run.cell in corpus.names() else run.origin().cell_file
    cell = load_cell(find_cell(name or str(own), corpus_folder)[0])
    draft = draft_rehearsal(run, cell, replace=force)
    counts = "".join(f", {plural(count, noun)}" for noun, count in draft.counts.items())
    where = os.path.relpath(draft.folder)
    seats = plural(len(draft.seats), "seat")
    show(printable(f"drafted {where} from {run.run_id}: {seats}{counts}"))
    if draft.replaced:
        show(printable(f"the old rehearsal is now {draft.replaced}"))
    if draft.stale:
        say("warning: the cell's world has changed since that run, so the draft may not fit it")
    for gap in draft.gaps[:_MOST_GAPS_SHOWN]:
        say(f"not replayed: {one_line(gap)}")
    if (more := len(draft.gaps) - _MOST_GAPS_SHOWN) > 0:
        say(f"not replayed: {more} more")
    _suggest(cell.folder, "eval --rehearse", "probe --auto")


def _suggest(folder: Path, *commands: str) -> None:
    cell = shlex.quote(os.path.relpath(folder))
    say(printable("\n".join(["next, all free:", *(f"  cellrun {c} {cell}" for c in commands)])))
