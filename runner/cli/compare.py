"""`cellrun compare`."""

import json
from collections.abc import Sequence
from pathlib import Path

import click

from runner.cell.corpus import Corpus
from runner.cli import completion, flags, selecting
from runner.cli.output import say, show
from runner.compare.arms import Arm, arms_named, of_variants
from runner.compare.comparison import Comparison, compare
from runner.evidence.ledger.row import Row
from runner.evidence.verdict import ExitCode
from runner.report.comparison import comparison_json, comparison_markdown
from runner.report.text.comparison import comparison_text
from runner.schedule.night.state import StateFolder
from runner.util.errors import UserError
from runner.util.files import is_inside
from runner.util.text import one_line


@click.command("compare")
@click.argument("written", metavar="A B [C ...]", nargs=-1, shell_complete=completion.arms)
@selecting.options
@click.option(
    "--variant",
    "variants",
    multiple=True,
    metavar="NAME",
    shell_complete=completion.past_variants,
    help="Only this variant's runs. Nights take all by default, and cells base. Repeatable.",
)
@flags.switch("--fail-on-regression", "Exit 1 if a later arm is significantly worse than A.")
@flags.as_json
@flags.switch("--markdown", "Print Markdown, as for a pull request.")
@flags.path(
    "--html", "page", stdout=True, help="Also write it as a page with charts. `-` prints only that."
)
@flags.corpus
def command(
    *,
    written: tuple[str, ...],
    cells: tuple[str, ...],
    nights: tuple[str, ...],
    rehearse: bool,
    state_dir: Path | None,
    variants: tuple[str, ...],
    fail_on_regression: bool,
    as_json: bool,
    markdown: bool,
    page: Path | None,
    corpus_folder: Path | None,
) -> ExitCode:
    """Say which arm is better, by how much, at what price, and how sure that is.

    It reads past runs, and starts none. An arm is one of:

    \b
      NAME        a variant: base, opus, model=claude-opus-5,effort=high
      night:ID    a night: night:last, night:previous, or the start of an id
      cell:NAME   a cell, or several: 'cell:*-focus' 'cell:*-resources'
    """
    if as_json and markdown:
        raise click.UsageError("Give either --json or --markdown.")
    if page == flags.STDOUT and (as_json or markdown):
        other = "--json" if as_json else "--markdown"
        raise click.UsageError(f"`--html -` and {other} would both print. Give --html a file.")
    corpus = Corpus.require(corpus_folder)
    selected = selecting.selected_runs(
        corpus, cells=cells, nights=nights, rehearse=rehearse, state_dir=state_dir
    )
    rows = of_variants(selected, variants, written)
    arms = arms_named(written, rows, rehearsed=rehearse)
    found = compare(arms, rehearsed=rehearse)
    if page:
        _write_page(page, corpus, StateFolder.of(corpus, state_dir), found, arms, rows)
    if as_json:
        show(json.dumps(comparison_json(found), indent=2))
    elif page != flags.STDOUT:
        show(comparison_markdown(found) if markdown else comparison_text(found))
    if not fail_on_regression:
        return ExitCode.PASS
    if found.obstacle:
        raise UserError(
            f"a regression cannot be ruled out: {found.obstacle}",
            "run every arm on the same cells, then compare again",
        )
    for at in found.regressions:
        say(one_line(f"regression: {found.arms[at].name} is worse than {found.arms[0].name}"))
    return ExitCode.FAIL if found.regressions else ExitCode.PASS


def _write_page(
    target: Path,
    corpus: Corpus,
    state: StateFolder,
    found: Comparison,
    arms: Sequence[Arm],
    rows: Sequence[Row],
) -> None:
    # The templates are slow to import, and most comparisons do without them.
    from runner.report.html.comparison import comparison_page, example_runs
    from runner.report.html.saving import link_runs, write_page

    if target == flags.STDOUT:
        click.echo(comparison_page(found, arms, rows, {}).encode(), nl=False)
        return
    # A page outside the corpus is for passing on, where links would lead nowhere.
    linked = example_runs(found) if is_inside(target.parent, corpus.root) else []
    links = link_runs(corpus, state, linked, target.parent, say)
    write_page(target, comparison_page(found, arms, rows, links), "--html")
