"""In a repository of agent files, an error is a real fault, and a real fault is reported."""

import codecs
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from runner.check.agent_files.scenarios import values_at
from runner.check.preflight import check
from runner.check.scanner import Scanner
from runner.check.target import CheckTarget
from runner.util.key_shapes import find_keys
from tests.check.planting import CELL, DEV, HOME, KDL, LEAD, POLICY, SECRET, apply, found
from tests.check.repository_pairs import AGENT, COPILOT, MANIFEST, RULE, agent, config, skill

SHARED_SKILL = "skills/pdf/SKILL.md"
SHARED_AGENT = "agents/web.agent.md"
SHARED_RULE = "rules/web.mdc"
PLUGIN = {MANIFEST: '{"name": "p"}'}
KEY = "-----BEGIN " + "PRIVATE KEY-----"
BODY = "MIIq7Zr" + "k2Vw9+Lp" * 7
HOMES = "/ho" + "me/"


@pytest.fixture
def repository(corpus):
    apply(corpus, {"cells": None, "docs/guide.md": "", "AGENTS.md": ""})
    return corpus


def seen(repository, files, *rules):
    apply(repository, files)
    return [(it.rule, it.severity, it.path) for it in found(repository, *rules)]


@pytest.mark.parametrize(
    ("path", "text", "severity"),
    [
        ("AGENTS.md", "[a](url) [b](link-to-issue) [c](path/to/c.md) [d](ISSUE_PAGE)", None),
        ("AGENTS.md", "[a](docs/NNNN-title.md) [b](your-app/b.md) [c](docs/...) [x]([^']+)", None),
        ("AGENTS.md", "Take colours from @acme/tokens.json. See [it](node_modules/a/b.md).", None),
        ("AGENTS.md", "Link to each page, e.g. [Setup](setup.md).", "warning"),
        ("AGENTS.md", "## Example output\n\nSee [the report](report.md).", "warning"),
        ("AGENTS.md", "```markdown\n```sh\nmake\n```\n[Next](next.md)\n```", "warning"),
        ("AGENTS.md", "```markdown\nRun:\n```\nmake\n```\n```sh\n```\n\n[a](a.md)\n```", "warning"),
        ("AGENTS.md", "See [the other repository](../other/README.md).", "warning"),
        ("AGENTS.md", "```markdown\n# A\n```\n\n[Next](next.md)", "error"),
        ("AGENTS.md", "## Example output\n\n## Rules\n\nSee [these](rules.md).", "error"),
        ("AGENTS.md", "[a](../../issues/new) [b](www.example.org/a) [c](docs/my-page.md)", None),
        ("AGENTS.md", "Call handlers[i](event.data), as [this line](docs/guide.md:12) does.", None),
        ("AGENTS.md", "Create [the notes](docs/notes.md) if there are none.", "warning"),
        ("CLAUDE.md", "Add @CLAUDE.local.md if you have one.", "warning"),
        ("AGENTS.md", "For examples, see [these](docs/gone.md).", "error"),
        ("AGENTS.md", "For example usage, see [this](docs/gone.md).", "error"),
        ("AGENTS.md", "[a](LICENSE)", "error"),
        ("AGENTS.md", "[a](docs/links.md)", "error"),
        ("AGENTS.md", "[a](src/gone.py)", "error"),
        ("AGENTS.md", "See `docs/Guide.md`.", "error"),
        ("CLAUDE.md", "@notes/gone.md", "error"),
        ("CLAUDE.md", "Follow @docs/gone.md closely.", "error"),
        (AGENT, "Follow @docs/guide.md closely.", None),
        (AGENT, "[a](docs/guide.md)", "warning"),
        (RULE, "[a](mdc:docs/guide.md)", None),
        (RULE, "[a](mdc:docs/gone.md)", "error"),
        (SHARED_RULE, "Obey @tsconfig.json and [this](mdc:src/a.ts). Read `docs/adr/`.", None),
        (SHARED_AGENT, "Read [the design](../design/system.md).", "warning"),
        (SHARED_AGENT, "Read [the rules](CONTRIBUTING.md).", "warning"),
        (SHARED_AGENT, "Ask [the planner](planner.agent.md).", "error"),
        (SHARED_AGENT, "Read [the guide](../docs/gone.md).", "error"),
        (SHARED_SKILL, "Update `docs/api.md`.", None),
        (SHARED_SKILL, "Start at [the entry](src/main.ts).", "warning"),
        (SHARED_SKILL, "Read [the forms](references/forms.md).", "error"),
        (SHARED_SKILL, "See [its twin](../docx/SKILL.md).", "error"),
    ],
)
def test_a_dead_reference_is_an_error_only_if_the_file_is_ours(repository, path, text, severity):
    expected = [("references", severity, path)] if severity else []
    assert seen(repository, {path: skill(body=text)}, "references") == expected


def test_a_persona_may_name_a_package_and_show_a_link(corpus):
    text = "Use @acme/tokens.json, and cite as [title](url).\nFor example [a](a.md).\n[b](b.md)"
    apply(corpus, {f"{LEAD}/PERSONA.md": text})
    assert [(it.line, it.severity) for it in found(corpus)] == [(2, "warning"), (3, "error")]


def test_a_dead_link_in_the_repository_that_a_short_seat_works_in_is_a_warning(corpus):
    seat = 'agent "x" { workspace "./x"; claude model="claude-sonnet-5" effort="low"; }'
    files = {KDL: ("// seats", seat), f"{CELL}/fixture/x/CLAUDE.md": "[a](gone.md)"}
    assert seen(corpus, files) == [("references", "warning", f"{CELL}/fixture/x/CLAUDE.md")]


@pytest.mark.parametrize(
    ("text", "sure"),
    [
        *((f"cd {HOMES}{name}/a", []) for name in ("yourname", "j.doe", "test-user", "ec2-user")),
        (f"{HOMES}azureuser/.ssh and {HOMES}vsts/work", []),
        ("sk-" + "ant-api03-REPLACE_WITH_THE_REAL_ONE", []),
        ("sk_" + "live_abc123def456ghi789jkl012", [False]),
        (f"GET {HOMES}42 or {HOMES}page.tsx", []),
        (f"a path, e.g. {HOME}", [False]),
        (f"{HOME}/my-project", [False]),
        *((f"cd {HOMES}{name}/a", [True]) for name in ("hauser", "testa", "youri")),
        (f"scp me@example.org: {HOME}", [True]),
        (f"Look for `{KEY}` in the files.", []),
        (f"{KEY}\n...\n", []),
        (f"{KEY}\n{BODY}...\n", []),
        (f"{KEY}\n<your key>\n-----END PRIVATE KEY-----\n{BODY}", []),
        ("sk-" + "ant-api03-put-your-own-key-in-this-place", []),
        ("gh" + "p_" + "abcdefghijklmnopqrstuvwxyz0123456789", [False]),
        (f"  {KEY}\r\n  {BODY}\r\n", [True]),
        (f'"{KEY}\\n" +\n"{BODY}\\n"', [True]),
        (f"{KEY}\nProc-Type: 4,ENCRYPTED\n\n{BODY}", [True]),
        (f"For example {SECRET}", [True]),
    ],
)
def test_a_placeholder_is_no_leak_and_a_real_value_is(text, sure):
    assert [leak.is_sure for leak in Scanner([]).text(text)] == sure


def test_examples_do_not_crowd_out_a_real_leak(repository):
    text = f"such as {HOME}\n" * 30 + HOME
    findings = seen(repository, {"notes": text}, "home-path")
    assert [severity for _, severity, _ in findings] == ["warning"] * 20 + ["error"]


def test_the_first_line_of_a_key_counts_when_it_is_all_that_a_judge_has():
    assert [kind for kind, _ in find_keys(f'key = "{KEY}\\n" +')] == ["a private key"]


@pytest.mark.parametrize(
    ("path", "text", "severity"),
    [
        ("s/pdf/SKILL.md", skill("forms"), "error"),
        ("s/PDF/SKILL.md", skill("PDF"), "error"),
        ("s/a--b/SKILL.md", skill("a--b"), "error"),
        ("s/a-/SKILL.md", skill("a-"), "error"),
        (f"s/{'a' * 65}/SKILL.md", skill("a" * 65), "error"),
        ("s/pdf/SKILL.md", skill(more=f"compatibility: {'a' * 501}"), "error"),
        ("s/pdf/SKILL.md", skill(more="metadata: [a]"), "warning"),
        (".claude/skills/pdf/SKILL.md", skill("PDF Forms"), "warning"),
        (f"s/{'a' * 64}/SKILL.md", skill("a" * 64), None),
        ("s/re\u0301sume\u0301-2/SKILL.md", skill("résumé-2"), None),
        (
            "s/pdf/SKILL.md",
            skill(description="@mentions: when", more="argument-hint: [a] [b]"),
            None,
        ),
        ("SKILL.md", skill(), None),
    ],
)
def test_a_skill_keeps_to_its_format(repository, path, text, severity):
    expected = [("skill-format", severity, path)] if severity else []
    assert seen(repository, {path: text}, "skill-format") == expected


def test_a_file_that_agents_look_for_in_another_case_is_reported(repository):
    files = {"skills/a/skill.md": "", "b/Skill.md": skill("b"), "claude.md": ""}
    assert seen(repository, files | {"docs/skill.md": "", "docs/agents.md": ""}, "letter-case") == [
        ("letter-case", "warning", "b/Skill.md"),
        ("letter-case", "warning", "claude.md"),
        ("letter-case", "error", "skills/a/skill.md"),
    ]


def test_a_fixture_that_is_someones_repository_gets_no_error_for_its_plugin_or_skills(corpus):
    files = {MANIFEST: "{", "rules/a.mdc": "", "s/a/SKILL.md": skill("b")}
    assert seen(corpus, {f"{DEV}/{name}": text for name, text in files.items()}) == [
        ("skill-format", "warning", f"{DEV}/s/a/SKILL.md")
    ]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_every_part_of_a_plugin_is_read_however_it_was_saved(repository, encoding):
    listed = {"name": "m", "plugins": [{"source": "./q é"}, {"source": {"repo": "a/b"}}]}
    files = {
        MANIFEST: '{"name": "p",\n"agents": "./crew/"}',
        ".claude-plugin/marketplace.json": json.dumps(listed),
        **dict.fromkeys(("p/agents/a.md", "p/crew/b.md", "q é/agents/c.md", "x/rules/d.mdc"), "Hi"),
        **dict.fromkeys(("p/agents/deep/e.md", "p/commands/f.md", "g.prompt.md"), "---\na: b\n"),
        **dict.fromkeys(("p/agents/notes/h.md", "p/commands/i.md", "agents/j.md"), "Hi"),
        "p/agents/k.md": "---\ndescription: Named by its file.\n---\n",
        "site/page.mdc": "---\ntitle: Home\n---\n",
    }
    saved = {at: codecs.encode(text.replace("\n", "\r\n"), encoding) for at, text in files.items()}
    assert {path: severity for _, severity, path in seen(repository, saved, "plugin")} == {
        **dict.fromkeys(("p/agents/a.md", "p/crew/b.md", "q é/agents/c.md"), "error"),
        **dict.fromkeys(("p/agents/deep/e.md", "p/commands/f.md", "g.prompt.md"), "error"),
        "x/rules/d.mdc": "error",
        "site/page.mdc": "warning",
    }


@pytest.mark.parametrize(
    ("files", "said"),
    [
        ({MANIFEST: '{\n"name": }'}, "not JSON"),
        ({MANIFEST: "[" * 100_000}, "nested too deeply"),
        ({MANIFEST: "[]"}, "no JSON object"),
        ({MANIFEST: '{"agents": 3}'}, "no `name`"),
        ({MANIFEST: '{"name": "p", "skills": "a\\u0000"}'}, "leads nowhere"),
        ({MANIFEST: '{"name": "p", "hooks": "./h", "mcpServers": "https://a.invalid"}'}, "`./h`"),
        (PLUGIN | {"p/.claude-plugin/agents/a.md": ""}, "not looked for here"),
        (
            {".claude-plugin/marketplace.json": '{"name": "m", "plugins": [{"source": "./x"}]}'},
            "./x",
        ),
    ],
)
def test_a_broken_manifest_is_one_error(repository, files, said):
    apply(repository, files)
    [finding] = found(repository, "plugin")
    assert (finding.rule, finding.is_error, said in finding.message) == ("plugin", True, True)


def test_a_check_that_read_nothing_does_not_just_pass(repository):
    apply(repository, {"AGENTS.md": None})
    done = repository.cellrun("check")
    last = done.out.splitlines()[-1]
    assert (done.code, last) == (0, "VERDICT: PASS, but no cell or agent file was read")
    assert not check(CheckTarget.whole(repository.root)).passes(strict=True)
    assert [each.rule for each in found(repository, "references")] == ["nothing-read"]
    assert found(repository, "secret") == ()


def test_a_grants_file_governs_the_agents_under_its_path(repository):
    files = {AGENT: agent("tools: Read"), COPILOT: agent("tools: [search]")}
    files |= {"a.json": '{"reviewer": ["Read"]}', "b.json": '{"reviewer": ["search"]}'}
    files |= {"loose.agent.md": "---\ndescription: Has no grant.\n---\n"}
    both = config('grants "a.json" path=".claude"', 'grants "b.json" path=".github/**"')
    assert seen(repository, files | both, "grants") == []
    assert seen(repository, {"b.json": '{"reviewer": [], "loose": []}'}, "grants") == [
        ("grants", "error", COPILOT),
        ("grants", "error", "b.json"),
    ]


def test_without_a_path_it_governs_a_cursor_or_plugin_agent_only_if_it_names_it(repository):
    files = {AGENT: agent("tools: Read"), "p/agents/twin.md": agent("tools: Bash")} | PLUGIN
    files |= {".cursor/agents/c.md": skill("c"), "g.json": '{"reviewer": ["Read"]}'}
    assert seen(repository, files | config('grants "g.json"'), "grants") == []
    named = {"g.json": '{"reviewer": ["Read"], "twin": ["Read"]}', COPILOT: skill("new")}
    assert [path for _, _, path in seen(repository, named, "grants")] == [
        COPILOT,
        "p/agents/twin.md",
    ]


def test_scenarios_name_agents_and_schemas_under_several_and_nested_keys(repository):
    files = {AGENT: agent(), "s/plan.schema.json": "{}"}
    files["s/a.yml"] = "lead: reviewer\nwant:\n  schema: ./plan.schema.json#/a\n"
    files["s/b.yml"] = "steps:\n- by: [reviewer]\n- by: ghost\nwant:\n  schema: gone\n"
    files["s/c.yml"] = "&loop\nsteps: [*loop]\n"
    policy = config('scenarios "s/*.yml" agent="lead, steps.by, folow" schema="**.schema"')
    apply(repository, files | policy)
    assert [(it.path, it.line, it.message) for it in found(repository, "scenario")] == [
        (POLICY, 2, "no scenario in `s/*.yml` has the key `folow`"),
        ("s/b.yml", 3, "there is no agent `ghost`"),
        ("s/b.yml", 5, "there is no schema `gone`"),
        ("s/c.yml", 1, "this scenario names no agent"),
    ]
    apply(repository, {"s/d.yml": "folow: [reviewer"})
    assert POLICY not in [each.path for each in found(repository, "scenario")]


@given(st.lists(st.tuples(st.sampled_from("abc"), st.booleans()), min_size=1, max_size=6))
def test_a_value_is_found_by_its_path_through_any_lists(steps):
    data = "found"
    for key, is_listed in reversed(steps):
        data = {key: [data] if is_listed else data, "other": "not this"}
    keys = [key for key, _ in steps]
    assert values_at(data, ".".join(keys)) == ["found"]
    assert values_at(data, ".".join(["*"] * (len(keys) - 1) + keys[-1:])) == ["found"]
    assert "found" in values_at(data, f"**.{keys[-1]}")
    assert values_at(data, ".".join([*keys, "a"])) == []


def test_each_glob_of_the_policy_that_matches_nothing_is_reported(repository):
    nodes = ('agents "team/*"', 'sections "A" path="docs"', 'sections "A"', 'grants "g" path="x"')
    apply(repository, config(*nodes, 'max-lines 9 path="*.md"'))
    assert [each.line for each in found(repository, "unused-policy")] == [2, 3, 4, 5]


@pytest.mark.parametrize(
    ("change", "rule"), [({"p/guide.md": ""}, "letter-case"), (PLUGIN, "frontmatter")]
)
def test_a_new_file_that_changes_how_another_is_read_ends_a_cached_pass(repository, change, rule):
    apply(repository, {"p/SKILL.md": skill("p", body="See GUIDE.md."), "p/agents/a.md": ""})
    target = CheckTarget.whole(repository.root)
    assert (check(target).findings, check(target).cached) == ((), True)
    apply(repository, change)
    assert [each.rule for each in check(target).findings] == [rule]
