"""`cellrun completion`, and what Tab offers for the arguments of other commands."""

from collections.abc import Iterable
from pathlib import Path

import click
from click.shell_completion import CompletionItem, get_completion_class

from runner.cell.corpus import Corpus
from runner.cli.output import show
from runner.evidence.folder import run_folders


@click.command("completion")
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@click.pass_context
def command(context: click.Context, *, shell: str) -> None:
    """Print the script that completes commands, flags, cells, runs and seats.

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


def corpus_of(context: click.Context) -> Corpus | None:
    return Corpus.around(context.params.get("corpus_folder") or Path.cwd())


def offer(words: Iterable[str], typed: str) -> list[CompletionItem]:
    """A shell inserts a word as it is, so one that it would interpret is not offered."""
    return [
        CompletionItem(word)
        for word in dict.fromkeys(words)
        if word.startswith(typed) and all(letter.isalnum() or letter in "._-" for letter in word)
    ]
