"""One run of a `tests` judge's command."""

import os
import shlex
import tempfile
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from anyio.to_thread import run_sync

from runner.cell.grammar.tests import Tests
from runner.cell.model import Cell
from runner.judge.suite.copy import copy_for_tests
from runner.judge.suite.reports import Reported, Result, by_name, read_file, read_output
from runner.util.files import read_or_empty, remove_tree
from runner.util.text import decode
from runner.util.trees import plain_files
from runner.world.setup.installed import Installed

LARGEST_REPORT = 64 << 20

Shell = Callable[[str, Callable[[bytes], None]], Awaitable[int]]

# So that any pytest command reports every test, even one that a Makefile or tox runs.
_FOR_PYTEST = "--continue-on-collection-errors --maxfail=0 --junitxml="


@dataclass(frozen=True)
class SuiteRun:
    results: dict[str, Result]
    exit_code: int
    output: str
    is_cut: bool
    """It printed more than is read."""
    made: list[str]
    """The files that the tests left behind, from the workspace."""


@dataclass(frozen=True)
class Suite:
    cell: Cell
    catalog: Path
    installed: Sequence[Installed]
    workshop: Path
    shell: Shell

    async def run(self, tests: Tests) -> SuiteRun:
        folder, output = Path(tempfile.mkdtemp(prefix="tests-", dir=self.workshop)), bytearray()
        copy, report = folder / "catalog", folder / "report"

        def hear(data: bytes) -> None:
            output.extend(data[: LARGEST_REPORT + 1 - len(output)])

        try:
            await run_sync(copy_for_tests, self.cell, tests, self.catalog, self.installed, copy)
            before = await run_sync(_files, copy)
            code = await self.shell(_script(tests, copy, report), hear)
            text = decode(bytes(output))
            after = await run_sync(_files, copy)
            # A file that was there before the tests ran is no report of theirs.
            written = [it for it, changed in after.items() if before.get(it) != changed]
            filed = await run_sync(_read_reports, report, written)
            reported = [*filed, *await run_sync(read_output, text)]
            results = by_name(reported, str(copy / tests.workspace))
            shown = text.replace(str(copy), "$CATALOG")
            made = [os.path.relpath(it, copy / tests.workspace) for it in after if it not in before]
            return SuiteRun(results, code, shown, len(output) > LARGEST_REPORT, made)
        finally:
            remove_tree(folder)


def _script(tests: Tests, copy: Path, report: Path) -> str:
    variables = {
        "CATALOG": str(copy),
        "TEST_REPORT": str(report),
        "PYTEST_ADDOPTS": _FOR_PYTEST + shlex.quote(str(report)),
        "CI": "true",  # Or Vitest and others wait for changes, and never end.
        "UV_NO_SYNC": "1",  # Or `uv run` installs again, which needs the network.
        "npm_config_update_notifier": "false",
    }
    exports = " ".join(f"{name}={shlex.quote(value)}" for name, value in variables.items())
    entering = f"cd {shlex.quote(str(copy / tests.workspace))} || exit"
    return f"{entering}; export {exports}; unset SPEC_DIR CELLRUN_EVIDENCE OLDPWD\n{tests.command}"


def _files(copy: Path) -> dict[Path, int]:
    """Each with the time of its last change, if it may be a report."""
    return {it: it.stat().st_ctime_ns if it.suffix == ".xml" else 0 for it in plain_files(copy)}


def _read_reports(report: Path, written: Sequence[Path]) -> list[Reported]:
    paths = (report, *(it for it in written if it.suffix == ".xml"))
    return [it for path in paths for it in read_file(read_or_empty(path, LARGEST_REPORT))]
