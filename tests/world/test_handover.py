"""What a harness swap takes from a workspace, and what it refuses."""

import itertools
import json

import pytest

from runner.harness.intent import Brief, Hook
from runner.harness.table import HARNESSES
from runner.world.briefing import read_briefing
from runner.world.handover import Handover

CLAUDE, CODEX = HARNESSES["claude"], HARNESSES["codex"]


def hand_over(lab, files, source=CLAUDE, target=CODEX):
    for name, content in files.items():
        lab.write(f"w/{name}", content if isinstance(content, str) else json.dumps(content))
    found, native = (read_briefing(lab.root, "w", each.contract) for each in (source, target))
    return Handover(source, found, target, native, lab.root / "w")


def hooks(event, matcher=None, **entry):
    return {"hooks": {event: [{"matcher": matcher, "hooks": [{"type": "command", **entry}]}]}}


def on_the_bus(harness):
    return {"hooks": harness.hook_table(Brief(bus_events=harness.contract.events))}


def test_a_persona_comes_with_all_that_it_imports_and_with_the_rules(lab):
    files = {
        "CLAUDE.md": "@PERSONA.md\n",
        "PERSONA.md": "Be brief, as @docs/style.md says.\n\n```\n@kept.md\n```\n",
        "docs/style.md": "No adverbs.\n@../PERSONA.md\n",
        ".claude/rules/git.md": "Commit often.",
    }
    handover = hand_over(lab, files)
    assert handover.brief.instructions == (
        "Be brief, as @docs/style.md says.\n\n```\n@kept.md\n```\n\nNo adverbs.\n\nCommit often.\n"
    )
    assert handover.problem is None


def test_what_the_new_cli_reads_by_itself_is_not_given_twice(lab):
    files = {
        "CLAUDE.md": "@AGENTS.md\n\nOnly here.",
        "AGENTS.md": "For both.",
        ".claude/settings.local.json": on_the_bus(CLAUDE),
        ".codex/hooks.json": on_the_bus(CODEX),
    }
    assert hand_over(lab, files).brief == Brief("Only here.\n")


def test_an_override_stands_in_for_the_file_beside_it(lab):
    files = {"AGENTS.md": "Old.", "AGENTS.override.md": "New."}
    assert hand_over(lab, files, CODEX, CLAUDE).brief.instructions == "New.\n"


def test_the_bus_hooks_become_the_new_clis_own_and_other_hooks_are_kept(lab):
    own = hooks("PreToolUse", "Bash", command="$CLAUDE_PROJECT_DIR/guard", timeout=9)
    files = {
        ".claude/settings.local.json": on_the_bus(CLAUDE),
        ".claude/settings.json": own | {"permissions": {"allow": ["Bash"], "deny": []}},
    }
    handover = hand_over(lab, files)
    command = f"export CLAUDE_PROJECT_DIR={lab.root}/w; $CLAUDE_PROJECT_DIR/guard"
    assert handover.brief == Brief(
        "", CODEX.contract.events, (Hook("PreToolUse", command, "Bash", 9),)
    )
    assert handover.problem is None


@pytest.mark.parametrize(
    ("name", "content", "lost"),
    [
        (".claude/skills/a/SKILL.md", "x", "w/.claude/skills"),
        (".mcp.json", {}, "w/.mcp.json"),
        (".claude/rules/a.md", "---\npaths: [src]\n---\nx", "w/.claude/rules/a.md (a rule for"),
        (".claude/settings.json", {"permissions": {"deny": ["Read"]}}, "`permissions` in w/"),
        (".claude/settings.json", hooks("PostToolUse", "Edit", command="x"), "a PostToolUse hook"),
        (".claude/settings.json", hooks("Notification", command="x"), "a Notification hook"),
        (".claude/settings.json", hooks("Stop", type="prompt", prompt="x"), "a Stop hook"),
        (".claude/settings.json", {"hooks": [1]}, "w/.claude/settings.json (it is not valid)"),
    ],
)
def test_what_cannot_be_carried_is_named(lab, name, content, lost):
    assert hand_over(lab, {name: content}).problem.startswith(lost)


def test_skills_are_no_obstacle_once_the_new_cli_has_its_own(lab):
    files = {".claude/skills/a/SKILL.md": "x", ".agents/skills/a/SKILL.md": "x"}
    assert hand_over(lab, files).problem is None


SERVERS = {
    "claude": {".mcp.json": {"mcpServers": {"a": {}}}},
    "codex": {".codex/config.toml": "[mcp_servers.a]"},
    "gemini": {".gemini/settings.json": {"mcpServers": {"a": {}}}},
    "opencode": {"opencode.json": {"mcp": {"a": {}}}},
}
NO_SERVERS = {".codex/config.toml": "", ".gemini/settings.json": {}, "opencode.json": {}}


@pytest.mark.parametrize(("source", "target"), [*itertools.permutations(SERVERS, 2)])
def test_mcp_servers_are_lost_until_the_new_cli_has_servers_of_its_own(lab, source, target):
    clis = HARNESSES[source], HARNESSES[target]
    [file] = SERVERS[source]
    assert hand_over(lab, NO_SERVERS | SERVERS[source], *clis).lost == [f"w/{file}"]
    assert hand_over(lab, SERVERS[target], *clis).lost == []
