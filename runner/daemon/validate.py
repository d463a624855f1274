"""Everything that is wrong with a catalog, found without changing or starting anything."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from runner.daemon.catalog import Catalog
from runner.daemon.directives import conflicts, prepare
from runner.harness.table import HARNESSES
from runner.spec.agent import Agent, Code, Issue, IssueSeverity
from runner.spec.expand import expand
from runner.util.errors import UserError, nearest
from runner.util.text import read_text

_OTHER_VARIABLE = re.compile(r"\$(?!CATALOG\b|\{CATALOG\})\{?[A-Za-z_]")
_IMPORT = re.compile(r"^[ \t]*@(\S+)[ \t]*$", re.MULTILINE)
_OWN_WORKSPACE = ".workspace"
"""The one relative path that is allowed: a folder beside the declaration."""
_LARGEST_RULE_FILE = 1 << 20


def validate(catalog: Catalog) -> list[Issue]:
    declared = catalog.declared
    issues = [*declared.unreadable, *declared.flaws, *catalog.duplicates]
    names = {name for agent in declared.agents for name in (agent.identity, agent.bus_id)}
    renderings = {id(agent): prepare(catalog, agent) for agent in declared.agents}
    for agent in declared.agents:
        if not agent.runnable:
            issues.append(agent.issue(Code.NOT_RUNNABLE, "no task has a `command` or an `argv`"))
        issues += _bad_paths(catalog, agent)
        issues += (agent.issue(Code.RENDER_ERROR, each) for each in renderings[id(agent)].errors)
        issues += _dangling_supervisor(agent, names)
        issues += _dangling_imports(catalog, agent)
    issues.sort(key=lambda issue: issue.path.parts)
    shared = conflicts(renderings[id(agent)] for agent in catalog.active)
    return issues + [Issue(Code.RENDER_OWNER_CONFLICT, catalog.root, str(each)) for each in shared]


def _bad_paths(catalog: Catalog, agent: Agent) -> Iterator[Issue]:
    folders = [("workspace", agent.workspace)]
    folders += [(f"task '{task.name}': cwd", task.cwd) for task in agent.tasks]
    for what, written in folders:
        if written is None or _OTHER_VARIABLE.search(written.replace("$$", "")):
            continue
        path = Path(os.path.normpath(expand(written, {"CATALOG": str(catalog.root)})))
        if written == _OWN_WORKSPACE:
            path = agent.path.parent / written
        if not path.is_absolute():
            message = f"{what} '{written}' is relative: make it absolute, or start it with $CATALOG"
            yield agent.issue(Code.BAD_PATH, message)
        elif not os.path.isdir(path):
            message = f"{what} '{written}' does not exist, or is not a folder"
            if path.is_relative_to(catalog.root):
                yield agent.issue(Code.BAD_PATH, message)
            elif agent.host == catalog.host:
                yield agent.issue(Code.BAD_PATH, message, IssueSeverity.WARN)


def _dangling_supervisor(agent: Agent, names: set[str]) -> Iterator[Issue]:
    if agent.supervisor is not None and agent.supervisor not in names:
        match = nearest(agent.supervisor, sorted(names))
        message = f"supervisor '{agent.supervisor}' is not a declared agent"
        hint = f" (did you mean `{match}`?)" if match else ""
        yield agent.issue(Code.DANGLING_SUPERVISOR, message + hint, IssueSeverity.WARN)


def _dangling_imports(catalog: Catalog, agent: Agent) -> Iterator[Issue]:
    if agent.host != catalog.host or not agent.workspace or "$" in agent.workspace:
        return
    workspace = catalog.folder(agent, agent.workspace)
    names = filter(None, (harness.contract.rules_folder for harness in HARNESSES.values()))
    folders = filter(os.path.isdir, (workspace / name for name in names))
    for rule in sorted(path for each in folders for path in each.glob("*.md") if path.is_file()):
        try:
            imports = _IMPORT.findall(read_text(rule, _LARGEST_RULE_FILE))
        except UserError:
            continue
        for written in imports:
            if not os.path.exists(rule.parent / os.path.expanduser(written)):
                message = f"{rule} imports '@{written}', which does not exist"
                yield agent.issue(Code.DANGLING_IMPORT, message, IssueSeverity.WARN)
