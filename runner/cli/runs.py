"""`cellrun runs`."""

from pathlib import Path

import click

from runner.cell.corpus import Corpus
from runner.cli import completion, flags, selecting
from runner.cli.output import say, show
from runner.evidence.verdict import Verdict
from runner.report.run_list import runs_csv, runs_json, runs_table

_OR_REHEARSALS = "For rehearsals, add --rehearse."


@click.command("runs")
@selecting.options
@click.option(
    "--variant",
    "variants",
    multiple=True,
    metavar="GLOB",
    shell_complete=completion.past_variants,
    help="Only these variants; base is the cell as written. Repeatable.",
)
@click.option(
    "--verdict",
    "verdicts",
    multiple=True,
    type=click.Choice(Verdict, case_sensitive=False),
    help="Only this verdict. Repeatable.",
)
@click.option(
    "-n", "--limit", type=click.IntRange(min=1), metavar="N", help="Only the latest N that match."
)
@flags.as_json
@flags.switch("--csv", "as_csv", "Print CSV, which is safe to open in a spreadsheet.")
@flags.corpus
def command(
    *,
    cells: tuple[str, ...],
    nights: tuple[str, ...],
    rehearse: bool,
    state_dir: Path | None,
    variants: tuple[str, ...],
    verdicts: tuple[Verdict, ...],
    limit: int | None,
    as_json: bool,
    as_csv: bool,
    corpus_folder: Path | None,
) -> None:
    """List past runs, oldest first: those in the ledger, and this machine's other live runs."""
    if as_json and as_csv:
        raise click.UsageError("Give --json or --csv, not both.")
    rows = selecting.selected_runs(
        Corpus.here(corpus_folder),
        cells=cells,
        nights=nights,
        variants=variants,
        rehearse=rehearse,
        state_dir=state_dir,
    )
    if verdicts:
        rows = [row for row in rows if row.verdict in verdicts]
    if limit:
        rows = rows[-limit:]
    if as_json or as_csv:
        show(runs_json(rows) if as_json else runs_csv(rows))
    elif rows:
        if rehearse:
            say("These are rehearsals: they cost nothing, and are no evidence about any model.")
        show(runs_table(rows))
    else:
        found = "matches" if cells or nights or variants or verdicts else "has been recorded"
        say(f"No rehearsal {found}." if rehearse else f"No live run {found}. {_OR_REHEARSALS}")
