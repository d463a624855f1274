"""Faults in a corpus's records and in agent files, each with its near miss."""

import json

from runner import __version__
from runner.evidence.ledger.row import COLUMNS
from tests.check.planting import KDL, LEAD, POLICY, Pair
from tests.support import CELLRUN

LEDGER = "evidence/run-history.tsv"
EXCLUSIONS = "evidence/exclusions.tsv"
AGENT = ".claude/agents/reviewer.md"
COPILOT = ".github/agents/planner.agent.md"
RULE = ".cursor/rules/style/a.mdc"
SKILL = ".claude/skills/pdf/SKILL.md"
SCHEMA = "schemas/plan.schema.json"
MANIFEST = "p/.claude-plugin/plugin.json"
COMMIT = "git init -q; git add -A; git commit -qm all"


def row(run, result="PASS", cell="c", usd=1.5, day="2026-07-28"):
    usage = json.dumps({"declared_seats": 2, "api_equivalent_usd": usd})
    fields = [run, cell, f"{day}T13:27:18Z", "a" * 40, "b" * 40, "Claude", "m", "medium", "9"]
    return "\t".join([*fields, result, "1/1", usage, "green", f"evidence/{run}.json"]) + "\n"


def ledger(*rows):
    return {LEDGER: "\t".join(COLUMNS) + "\n" + "".join(rows)}


def agent(more="", body=""):
    return f"---\nname: reviewer\ndescription: Reviews.\n{more}\n---\n{body}"


def skill(name="pdf", description="Fills forms.", more="", body=""):
    return f"---\nname: {name}\ndescription: {description}\n{more}\n---\n{body}"


def config(*nodes):
    return {POLICY: "agent-files {\n" + "\n".join(nodes) + "\n}\n"}


def grants(**entry):
    return {"grants.json": json.dumps({"_comment": "", "reviewer": entry}, indent=1)}


def refers(name, fault, near, severity="error"):
    files = [{"AGENTS.md": f"# Notes\n\nFirst.\n{each}\n"} for each in (fault, near)]
    return Pair("references", name, files[0], ("AGENTS.md", 4), files[1], DOCS, severity)


DOCS = {"docs/a b.md": "", "docs/guide.md": ""}
PLAN = {SCHEMA: '{"type": "object",\n"properties": {"n": {"$ref": "n.schema.json"}}}'}
PLAN["schemas/n.schema.json"] = '{"type": "integer"}'
FIXTURES = config('schemas "schemas/*.json" good="good/{name}.*" bad="bad/{name}.*"') | PLAN
FIXTURES |= {"good/plan.json": '{"n": 1}', "bad/plan.yaml": "n: one"}
INDEX = config('skill-index "skills/index.md" skills="skills/*.md"') | {"skills/a.md": ""}
COPIES = config('generated "out" from="src"') | {"src/a": "1\n2\n", "out/a": "1\n2\n"}
READ_ONLY = config('read-only "review*"')
WRITE_CATALOG = {"$": " ".join(CELLRUN) + " catalog --write"}

# fmt: off
PAIRS = [
    Pair("policy", "an unknown node", {POLICY: '\nmodel "a"'}, (POLICY, 2), {POLICY: 'models "a"'}),
    Pair("policy", "an ignore with no reason", {POLICY: '\nignore "ding"'}, (POLICY, 2),
         {POLICY: 'ignore "ding" reason="a test of silence"'}),
    Pair("policy", "an ignore of no rule", {POLICY: '\nignore "dong" reason="r"'}, (POLICY, 2),
         {POLICY: 'ignore "ding" reason="r"'}),
    Pair("runner-version", "too old", {POLICY: '\nrunner-version "99"'}, (POLICY, 2),
         {POLICY: f'runner-version ">={__version__}, <99"'}),
    Pair("pass-env", "a CLI's own", {POLICY: '\npass-env "GOFLAGS" "ANTHROPIC_*"'}, (POLICY, 2),
         {POLICY: 'pass-env "GOFLAGS" "NPM_*"'}, severity="warning"),
    Pair("pass-env", "one that cellrun sets", {POLICY: '\npass-env "HOME"'}, (POLICY, 2),
         {POLICY: 'pass-env "HOMEBREW_PREFIX"'}, severity="warning"),
    Pair("unused-ignore", "for another path", {POLICY: '\nignore "ding" path="cells/d" reason="r"'},
         (POLICY, 2), {POLICY: 'ignore "ding" path="cells/c" reason="r"', KDL: ("ding // dev", "")},
         severity="warning"),
    Pair("ledger", "an unknown result", ledger(row("a"), row("b", "GOOD")), (LEDGER, 3),
         ledger(row("a"), row("b", "INVALID"))),
    Pair("unknown-exclusion", "a capital", {EXCLUSIONS: "cell\treason\nC\told\n"}, (EXCLUSIONS, 2),
         {EXCLUSIONS: "cell\treason\nlong-gone\told\n"}, severity="warning"),
    Pair("ledger-receipt", "a lost receipt", {}, (LEDGER, 3), {"evidence/b.json": "{}"},
         ledger(row("a"), row("b")) | {"evidence/a.json": "{}"}),
    Pair("ledger-append-only", "a changed row", {LEDGER: ("FAIL", "PASS")}, (LEDGER, 3),
         ledger(row("a"), row("b", "FAIL"), row("c")),
         ledger(row("a"), row("b", "FAIL")) | {"$": COMMIT}),
    Pair("ledger-append-only", "a dropped row", ledger(row("a")), (LEDGER, 3), {},
         ledger(row("a"), row("b")) | {"$": COMMIT}),
    Pair("catalog", "a changed cell", {KDL: ('"60s"', '"90s"')}, ("CATALOG.md", "[c]"),
         {KDL: ('"60s"', '"90s"'), "CATALOG.md": "# Written by hand\n"}, WRITE_CATALOG),
    Pair("spec-claims", "a cell that is gone", {"AGENT-SPEC.md": "\n[d](cells/d/)"},
         ("AGENT-SPEC.md", 2), {"AGENT-SPEC.md": "\n[c](cells/c/)"}),

    Pair("frontmatter", "not on line 1", {RULE: "\n---\nglobs: a\n---\n"}, (RULE, 1),
         {RULE: "---\ndescription:\nglobs: **/*.ts\n---\n"}),
    Pair("frontmatter", "empty", {RULE: "---\n---\n"}, (RULE, 1),
         {RULE: "---\nalwaysApply: false\n---\n"}),
    Pair("frontmatter", "never closed", {SKILL: "---\nname: a\n"}, (SKILL, 1),
         {SKILL: b"\xef\xbb\xbf---\r\nname: a\r\ndescription: b\r\n---"}),
    Pair("frontmatter", "not YAML", {AGENT: agent("tools: [Read")}, (AGENT, 4),
         {AGENT: agent("hint: Use it when: asked")}),
    Pair("frontmatter", "no description", {SKILL: "---\nname: a\ndescription:\n---\n"}, (SKILL, 3),
         {COPILOT: "---\ndescription: Plans.\n---\n"}),
    Pair("skill-format", "a long description", {SKILL: skill(description="é" * 1025)}, (SKILL, 3),
         {SKILL: skill(description="é" * 1024)}),
    Pair("letter-case", "a skill's own file", {SKILL: skill(body="Read FORMS.md.")}, (SKILL, 6),
         {SKILL: skill(body="Read forms.md, not OTHER.md.")}, {".claude/skills/pdf/forms.md": ""}),
    Pair("plugin", "a path to nowhere", {MANIFEST: '{"name": "p",\n"agents": ["./a.md"]}'},
         (MANIFEST, 2), {MANIFEST: '{"name": "p", "agents": ["./a.md"]}', "p/a.md": agent()}),
    Pair("unused-policy", "a budget for no file", config('max-lines 9 path="AGENT.md"'),
         (POLICY, 2), config('max-lines 9 path="AGENTS.md"'), {"AGENTS.md": ""}, "warning"),
    Pair("nothing-read", "only other files", {}, (".", 1), {"AGENTS.md": ""},
         {"cells": None, "README.md": ""}, "warning"),
    Pair("line-budget", "a long sub-agent", {AGENT: agent(body="a\n" * 246)}, (AGENT, 251),
         {AGENT: agent(body="a\n" * 245)}, severity="warning"),
    Pair("line-budget", "a budget of one's own", {"AGENTS.md": "a\nb\nc"}, ("AGENTS.md", 3),
         {"AGENTS.md": "a\nb\n"}, config('max-lines 2 path="AGENTS.md"')),
    Pair("sections", "out of order", {AGENT: agent(body="## Tools\n## Prompt\n")}, (AGENT, 6),
         {AGENT: agent(body="## Prompt\n## More\n## Tools\n")},
         config('sections "Prompt" "Tools"')),
    Pair("sections", "only in a code block", {AGENT: agent(body="```\n# Prompt\n```\n")},
         (AGENT, 1),
         {AGENT: agent(body="Prompt\n======\n")}, config('sections "Prompt"')),
    refers("a link", "[a](docs/gone.md)", "[a](docs/a%20b.md#x) [b](https://a.org/b) [c](#c)"),
    refers("an import", "@docs/gone.md", "@docs/guide.md, @odile, a@b.md and `@docs/gone.md`"),
    refers("a path", "See `docs/gone.md`.", "See `origin/a.md`. Create `docs/new.md`.", "warning"),
    Pair("references", "in a persona", {f"{LEAD}/PERSONA.md": "a\n[b](../dev/gone.md)"},
         (f"{LEAD}/PERSONA.md", 2), {f"{LEAD}/PERSONA.md": "a\n[b](../dev/AGENTS.md)"}),
    Pair("grants", "a tool too many", {AGENT: agent("tools: Read, Grep, Bash")}, (AGENT, 4),
         {AGENT: agent("tools: [Grep, Read]")},
         config('grants "grants.json"') | grants(tools=["Read", "Grep"])),
    Pair("grants", "a delegate too few", {COPILOT: "---\ndescription: a\nagents: []\n---"},
         (COPILOT, 3), {COPILOT: "---\ndescription: a\nagents: [planner]\n---"},
         config('grants "g.yaml" key="agents"') | {"g.yaml": "planner.agent.md: [planner]"}),
    Pair("grants", "a grant to no one", {}, ("grants.json", '"reviewer"'),
         {AGENT: agent("tools: Read")}, config('grants "grants.json"') | grants(tools=["Read"])),
    Pair("read-only", "a declared editor", {AGENT: agent("tools: [read, edit/createFile]")},
         (AGENT, 4), {AGENT: agent("tools: [Read, TodoWrite, editorial]")}, READ_ONLY),
    Pair("read-only", "a granted editor", grants(tools=["apply_patch"]),
         ("grants.json", '"reviewer"'),
         grants(tools=["Read"]),
         config('read-only "reviewer"', 'grants "grants.json"') | {AGENT: agent("tools: Read")}),
    Pair("read-only", "no list at all", {AGENT: agent()}, (AGENT, 1),
         {AGENT: agent("disallowedTools: Edit, Write, NotebookEdit")}, READ_ONLY),
    Pair("read-only", "a Cursor agent", {".cursor/agents/r.md": agent("readonly: false")},
         (".cursor/agents/r.md", 4), {".cursor/agents/r.md": agent("readonly: true")}, READ_ONLY),
    Pair("delegation", "to no one", {AGENT: agent("agents: [planer]")}, (AGENT, 4),
         {AGENT: agent("agents: [planner]")}, {COPILOT: "---\ndescription: a\n---"}, "warning"),
    Pair("schema", "an unknown type", {SCHEMA: '{\n"type": "text"}'}, (SCHEMA, 2), PLAN),
    Pair("schema", "a reference that would be fetched",
         {SCHEMA: '{"items":\n{"$ref": "https://a.invalid/n"}}'}, (SCHEMA, 2),
         {SCHEMA: '{"items":\n{"$ref": "https://a.invalid/n"}}',
          "n.schema.json": '{"$id": "https://a.invalid/n"}'}, severity="warning"),
    Pair("schema", "a reference to no file", {SCHEMA: '{"items":\n{"$ref": "m.schema.json"}}'},
         (SCHEMA, 2), PLAN),
    Pair("schema-fixture", "a good one that fails", {"good/plan.json": '{\n"n": 1.5}'},
         ("good/plan.json", 2), {"good/plan.json": '{\n"n": 2.0}'}, FIXTURES),
    Pair("schema-fixture", "a bad one that passes", {"bad/plan.yaml": "n: 1"}, ("bad/plan.yaml", 1),
         {"bad/plan.yaml": "n: '1'"}, FIXTURES),
    Pair("scenario", "no such agent", {"s/a.json": '{\n"target": "reviewr"}'}, ("s/a.json", 2),
         {"s/a.json": '{\n"target": "reviewer"}'},
         config('scenarios "s/*.json" agent="target"') | {AGENT: agent()}),
    Pair("scenario", "no such schema", {"s/a.yml": "agent: reviewer\nschema: plot"}, ("s/a.yml", 2),
         {"s/a.yml": f"agent: reviewer\nschema: {SCHEMA}"},
         config('scenarios "s/*"') | {AGENT: agent()} | PLAN),
    Pair("skill-index", "an unlisted skill", {"skills/index.md": "a.md"}, ("skills/a.md", 1),
         {"skills/index.md": "| x |\n|---|\n| `skills/a.md` |"}, INDEX),
    Pair("skill-index", "a listed ghost", {"skills/index.md": "- [a](a.md)\n- [b](b.md)"},
         ("skills/index.md", 2), {"skills/index.md": "- [a](a.md)\n- run `make`"}, INDEX),
    Pair("generated", "an edited copy", {"out/a": "1\n3\n"}, ("out/a", 2),
         {"out/a": b"1\r\n2\r\n"}, COPIES),
    Pair("generated", "an orphan", {"out/b": ""}, ("out/b", 1), {"out/b": "", "src/b": ""}, COPIES),
]
# fmt: on
