"""What `seal` prints."""

from collections.abc import Iterator

from runner.cell.variant import label
from runner.probe.seal import Seal, SealedFile
from runner.report.text.columns import as_text
from runner.util.text import aligned, one_line, plural, printable

_SHOWN = len("sha256:") + 16


@as_text
def seal_report(seal: Seal) -> Iterator[str]:
    yield f"== what the team of {one_line(label(seal.cell, seal.variant))} gets =="
    size = sum(file.size for file in seal.files)
    yield f"{plural(len(seal.files), 'file')} in $CATALOG, {size:,} bytes:"
    yield from aligned(map(_file, seal.files), "  ", right=(1,))
    if kickoff := seal.kickoff:
        yield "the kickoff:"
        route = f"{kickoff.sender} → {kickoff.to}"
        yield from aligned([_row(kickoff.digest, kickoff.size, route)], "  ")
    for each in seal.commands:
        yield one_line(f"{each.kind} {each.id}, in {each.workspace}:")
        lines = [*(f"{name}={value}" for name, value in each.env.items()), each.command]
        yield from (f"  | {line}" for line in printable("\n".join(lines)).splitlines())
        if each.instructions:
            yield "  and is told:"
            yield from (
                f"  | {line}".rstrip() for line in printable(each.instructions).splitlines()
            )
    if any(each.kind in ("setup", "step") for each in seal.commands):
        yield "note: the team also sees whatever the steps leave in $CATALOG"
    for file in seal.files:
        if file.same_as:
            yield one_line(f"warning: {file.path} has the content of the held-out {file.same_as}")
    for warning in seal.warnings:
        yield one_line(f"warning: {warning.path}: {warning.message}")
        yield f"  fix: {one_line(warning.fix or '')}"
    yield f"SEAL {seal.digest}"


def _file(file: SealedFile) -> tuple[str, ...]:
    mark = f" -> {file.link}" if file.link else " (executable)" if file.executable else ""
    return _row(file.digest or "link", file.size, file.path + mark)


def _row(digest: str, size: int, name: str) -> tuple[str, ...]:
    return digest[:_SHOWN], f"{size:,}", printable(name).replace("\n", "\\n")
