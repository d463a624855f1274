"""Carrying what a workspace holds for one harness to a launch of another."""

import json
import re
import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from runner.cell.persona import joined
from runner.harness.base import SETTINGS, Harness
from runner.harness.intent import Brief, Hook
from runner.spec.markdown import Markdown
from runner.world.briefing import Briefing, WorldFile

_ANY = (None, "", "*", ".*")
_ODD_JSON = (ValueError, RecursionError, AttributeError, TypeError)


class Handover:
    """`found` is the workspace as `source` reads it, and `native` as `target` does."""

    def __init__(
        self, source: Harness, found: Briefing, target: Harness, native: Briefing, folder: Path
    ) -> None:
        self.lost: list[str] = []
        """What cannot be carried, by name."""
        self._source, self._target, self._folder = source, target, folder
        kinds = {*native.extras, *([SETTINGS] if native.mcp_file else [])}
        self.lost += (path for kind, path in found.extras.items() if kind not in kinds)
        if found.mcp_file and not native.mcp_file and found.mcp_file not in self.lost:
            self.lost.append(found.mcp_file)
        own = {hook for file in _hook_files(native) for hook in _hooks_in(file)}
        hooks = [hook for file in _hook_files(found) for hook in self._carried_hooks(file)]
        on_the_bus = any(_is_bus_hook(hook, source) for hook in hooks)
        served = {hook.event for hook in own if _is_bus_hook(hook, target)}
        known = set(map(target.contract.hook_terms.to_common, own))
        others = (it for it in hooks if not _is_bus_hook(it, source))
        common = filter(None, map(source.contract.hook_terms.to_common, others))
        self.brief = Brief(
            instructions=joined(list(self._instructions(found, native))),
            bus_events=tuple(
                it for it in target.contract.events if on_the_bus and it not in served
            ),
            hooks=tuple(self._placed(it) for it in common if it not in known),
        )

    @property
    def problem(self) -> str | None:
        labels = f"from {self._source.label} to {self._target.label}"
        return f"{', '.join(self.lost)} cannot be carried {labels}" if self.lost else None

    def _instructions(self, found: Briefing, native: Briefing) -> Iterator[str]:
        """What the new CLI reads by itself is not said twice."""
        known = {file.text for file in (*native.instructions, *native.rules)}
        for file in {it.path: it for it in (*found.instructions, *found.rules)}.values():
            markdown = Markdown(file.text)
            if file in found.rules and "paths" in markdown.frontmatter.fields:
                self.lost.append(f"{file.path} (a rule for some paths)")
            elif file.text not in known:
                yield markdown.without_imports if self._source.contract.persona else file.text

    def _carried_hooks(self, file: WorldFile) -> Iterator[Hook]:
        try:
            settings, entries = json.loads(file.text), list(_entries(file))
            keys = [key for key, value in settings.items() if not _only_grants(key, value)]
        except _ODD_JSON:
            self.lost.append(f"{file.path} (it is not valid)")
            return
        plain = self._source.contract.plain_settings
        self.lost += (f"`{key}` in {file.path}" for key in keys if key not in plain)
        for hook, is_plain in entries:
            common = self._source.contract.hook_terms.to_common(hook)
            has_twin = common and self._target.contract.hook_terms.from_common(common)
            if (is_plain and has_twin) or _is_bus_hook(hook, self._source):
                yield hook
            else:
                self.lost.append(f"a {hook.event} hook in {file.path}")

    def _placed(self, hook: Hook) -> Hook:
        if not (variable := self._source.contract.project_variable):
            return hook
        command = f"export {variable}={shlex.quote(str(self._folder))}; {hook.command}"
        return Hook(hook.event, command, hook.matcher, hook.timeout)


def _hook_files(briefing: Briefing) -> list[WorldFile]:
    return [file for file in (briefing.shared_hooks, briefing.hooks) if file]


def _hooks_in(file: WorldFile) -> list[Hook]:
    try:
        return [hook for hook, _ in _entries(file)]
    except _ODD_JSON:
        return []


def _entries(file: WorldFile) -> Iterator[tuple[Hook, bool]]:
    """Each hook, and whether it is just a command that the CLI waits for."""
    for event, groups in json.loads(file.text).get("hooks", {}).items():
        for group in groups:
            matcher = None if group.get("matcher") in _ANY else str(group["matcher"])
            for entry in group.get("hooks", ()):
                timeout = float(entry["timeout"]) if entry.get("timeout") else None
                hook = Hook(event, str(entry.get("command")), matcher, timeout and round(timeout))
                more = {key for key, value in entry.items() if value}
                more -= {"type", "command", "timeout", "statusMessage", "name", "description"}
                yield hook, entry.get("type") == "command" and not more


def _is_bus_hook(hook: Hook, harness: Harness) -> bool:
    script = harness.hook_scripts.get(hook.event)
    return bool(script and re.search(rf"ST_HOOKS\b.*/{re.escape(script)}", hook.command))


def _only_grants(key: str, value: Any) -> bool:
    """A list of what needs no approval takes nothing from the permission mode, which is carried."""
    return key == "permissions" and all(name == "allow" or not it for name, it in value.items())
