"""A check that looked at nothing, and a policy that applies to nothing, say so."""

from collections.abc import Iterator

from runner.check.agent_files.schemas import schema_files
from runner.check.scope import Scope
from runner.spec.place import Place, SourceError
from runner.util.globs import matches_path
from runner.util.text import plural


def nothing_read(scope: Scope) -> Iterator[SourceError]:
    known = {*scope.agent_files, *scope.plugins.manifests, *scope.once(schema_files)}
    if not (scope.cell_folders or scope.declarations or known.intersection(scope.files)):
        scanned = f"the leak scan alone can read its {plural(len(scope.files), 'file')}"
        yield Place(next(iter(scope.target.parts), scope.target.root)).error(
            f"there is no cell or agent file here: {scanned if scope.files else 'it has no files'}",
            'check another folder, or put `agent-files { agents "GLOB"; }` in cellrun.kdl',
        )


def unused_policy(scope: Scope) -> Iterator[SourceError]:
    policy = scope.policy.agent_files
    every = [scope.tree.relative(path) for path in scope.agent_files]
    agents = [each.relative for each in scope.agents]
    # The agent files of a cell are known only when that cell is under check.
    globs = [
        *(("agents", it.glob, it.place, every) for it in policy.agents),
        *(("max-lines", it.path, it.place, every) for it in policy.budgets),
        *(("sections", it.path, it.place, every) for it in policy.sections if it.path),
        *(("grants", it.path, it.place, agents) for it in policy.grants if it.path),
    ]
    for node, glob, place, names in globs if scope.target.is_whole else ():
        if not any(matches_path(name, glob) for name in names):
            is_unread = node != "agents" and scope.tree.glob(glob)
            yield place.error(
                f"`{node}` applies to nothing: no agent file matches `{glob}`",
                f'add `agents "{glob}"`, if those files define agents'
                if is_unread
                else "correct it, or remove this line",
            )
    for each in policy.sections if all(it.is_from_a_plugin for it in scope.agents) else ():
        if each.path is None:
            yield each.place.error(
                "`sections` applies to nothing: no agent is defined outside a plugin",
                "give it a `path`, or remove this line",
            )
