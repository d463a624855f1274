"""`cellrun completion`, and what Tab offers for the arguments of other commands."""

import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

import click
from click.shell_completion import CompletionItem, get_completion_class

from runner.cell.corpus import Corpus
from runner.cell.policy import read_policy
from runner.cell.variant import BASE
from runner.cli.output import show
from runner.evidence.folder import run_folders
from runner.evidence.ledger.row import Row
from runner.util.errors import UserError


@click.command("completion")
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@click.pass_context
def command(context: click.Context, *, shell: str) -> None:
    """Print the script that completes commands, flags, cells, variants, runs and seats.

    \b
    bash:  eval "$(cellrun completion bash)"    in ~/.bashrc
    zsh:   eval "$(cellrun completion zsh)"     in ~/.zshrc, after compinit
    fish:  cellrun completion fish | source     in ~/.config/fish/config.fish
    """
    completer = get_completion_class(shell)
    assert completer is not None
    show(completer(context.find_root().command, {}, "cellrun", "_CELLRUN_COMPLETE").source())


def cells(context: click.Context, _: click.Parameter, typed: str) -> list[CompletionItem]:
    corpus = corpus_of(context)
    return offer(corpus.names() if corpus else (), typed) or [CompletionItem(typed, type="file")]


def runs(context: click.Context, _: click.Parameter, typed: str) -> list[CompletionItem]:
    corpus = corpus_of(context)
    folders = run_folders(corpus.runs) if corpus else []
    names = ["last", *sorted({folder.cell for folder in folders})] if folders else []
    return offer([*names, *(folder.run_id for folder in folders if typed)], typed)


def variants(context: click.Context, _: click.Parameter, typed: str) -> list[CompletionItem]:
    return offer(_declared_variants(context), typed)


def past_variants(context: click.Context, _: click.Parameter, typed: str) -> list[CompletionItem]:
    """For the commands that read runs, some of which were made with flags such as --model."""
    ran = (row.variant for row in _past_runs(context))
    return offer([*_declared_variants(context), *ran], typed)


def arms(context: click.Context, _: click.Parameter, typed: str) -> list[CompletionItem]:
    rows = _past_runs(context)
    names = [*_declared_variants(context), *(row.variant for row in rows)]
    names += ["night:last", "night:previous"]
    if typed and (corpus := corpus_of(context)):
        names += [f"night:{row.night}" for row in rows if row.night]
        names += [f"cell:{name}" for name in (*corpus.names(), *(row.cell for row in rows))]
    return offer(names, typed)


def _declared_variants(context: click.Context) -> list[str]:
    corpus = corpus_of(context)
    try:
        return [BASE, *(read_policy(corpus.policy_file).variants if corpus else ())]
    except UserError:
        return [BASE]


def _past_runs(context: click.Context) -> Sequence[Row]:
    # Most commands import this module, and few need the nights.
    from runner.schedule.night.runs import known_runs
    from runner.schedule.night.state import StateFolder

    if (corpus := corpus_of(context)) is None:
        return ()
    try:
        state = StateFolder.of(corpus, context.params.get("state_dir"))
        return known_runs(corpus, state, rehearsed=bool(context.params.get("rehearse"))).rows
    except UserError:
        return ()


def corpus_of(context: click.Context) -> Corpus | None:
    return Corpus.around(context.params.get("corpus_folder") or Path.cwd())


def offer(words: Iterable[str], typed: str) -> list[CompletionItem]:
    """A shell inserts a word as it is, so one that it would interpret is not offered."""
    kept, rest = _split_by_bash() or ("", typed)
    return [
        CompletionItem(word.removeprefix(kept))
        for word in dict.fromkeys(words)
        if word.startswith(kept + rest) and re.fullmatch(r"[\w.-][\w.:=,-]*", word)
    ]


def _split_by_bash() -> tuple[str, str] | None:
    """Bash makes three words of `night:la`, and replaces only what follows the `:` or `=`."""
    if os.environ.get("_CELLRUN_COMPLETE") != "bash_complete":
        return None
    words = os.environ["COMP_WORDS"].split("\n")[: int(os.environ["COMP_CWORD"]) + 1]
    line = re.sub(r"\n([:=])(?:\n|\Z)", r"\1", "\n".join(words))
    word = re.sub(r"^--[\w-]+=", "", line.rpartition("\n")[2])
    found = re.fullmatch(r"(.*[:=])(.*)", word) if ":" in words[-2:] or "=" in words[-2:] else None
    return (found[1], found[2]) if found else None
