"""`cellrun freeze`."""

import os
from collections.abc import Sequence
from pathlib import Path

import click

from runner.authoring import freezing
from runner.cli import flags
from runner.cli.output import show
from runner.util.text import aligned, one_line, plural, printable

_MOST_SHOWN = 8


@click.command("freeze")
@click.argument(
    "folder", metavar="DIR", type=click.Path(path_type=Path, exists=True, file_okay=False)
)
@click.option(
    "--keep-config",
    multiple=True,
    metavar="KEY",
    help="A setting of the repository to keep, such as user.name. Repeatable.",
)
@flags.switch("--drop-ahead", "Leave out the branches and tags that hold work which HEAD lacks.")
@flags.switch("--thaw", "Turn _git back into .git, to edit the fixture.")
def command(*, folder: Path, keep_config: tuple[str, ...], drop_ahead: bool, thaw: bool) -> None:
    """Replace DIR/.git with a minimal DIR/_git, which a corpus can commit.

    It keeps branches, tags, HEAD, the index and the exclude file. It has no reflog, stash, hook,
    remote, unreachable object or path of this machine. The files in DIR are not touched, and the
    old .git is moved to the temporary folder. It warns of what is still ahead of HEAD, and of
    files that the corpus's commit would lack or change.
    """
    if thaw and (keep_config or drop_ahead):
        flag = "--keep-config" if keep_config else "--drop-ahead"
        raise click.UsageError(f"{flag} has no meaning with --thaw.")
    if thaw:
        show(printable(f"thawed {freezing.thaw(folder)}: freeze it again when you are done"))
    else:
        show(
            printable(_summary(freezing.freeze(folder, keep_config, drop_ahead=drop_ahead), folder))
        )


def _summary(frozen: freezing.Frozen, folder: Path) -> str:
    rows = {
        "HEAD": frozen.head or "no commit yet",
        "refs": _some([name.split("/", 2)[2] for name in frozen.refs]),
        "uncommitted": _some(frozen.uncommitted),
        "left out": _some(frozen.left_out),
        "original": str(frozen.original),
    }
    size = f"{plural(frozen.commits, 'commit')} in {frozen.size:,} bytes"
    lines = aligned((row for row in rows.items() if row[1]), "  ")
    for each in frozen.warnings:
        path = folder / os.path.relpath(each.place.path, frozen.path.parent)
        lines += [
            one_line(f"warning: {path}: {each.message}"),
            f"  fix: {one_line(each.hint or '')}",
        ]
    return "\n".join([f"froze {folder / frozen.path.name}: {size}", *lines])


def _some(names: Sequence[str]) -> str:
    more = len(names) - _MOST_SHOWN
    return ", ".join([*names[:_MOST_SHOWN], *([f"and {more} more"] if more > 0 else [])])
