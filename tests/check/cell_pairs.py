"""Faults in cells, each with its near miss."""

from runner.cell.grammar.terms import DRAFT_MARK
from tests.check.planting import (
    BOOT,
    CELL,
    CLAUDE_PINS,
    CODEX_PINS,
    DEV,
    HOME,
    HOOKS,
    JUDGE,
    KDL,
    LEAD,
    POLICY,
    SECRET,
    SETTINGS,
    SOUND,
    Pair,
    frozen,
)

PERSONA = f"{LEAD}/PERSONA.md"
GIT = f"{DEV}/_git"
PROBE = f"{CELL}/probes/wrong/probe.kdl"
WAIVERS = f"{CELL}/probes/probes.kdl"
WAIVER = 'waiver {\n rule "wrong"\n rationale "rare"\n approver "owner"\n expiry "%s"\n}\n'


def step(command):
    return {KDL: ("// steps", f'run "make" {{ command #"{command}"#; }}')}


def seat(body):
    return {KDL: ("// seats", f'agent "extra" {{\n{body}\n}}')}


def in_judge(name, fault, near, line=2, rule="model-pin"):
    return Pair(rule, name, {JUDGE: f"true\n{fault}\n"}, (JUDGE, line), {JUDGE: f"true\n{near}\n"})


def wrapped(name, template, line=2):
    return in_judge(name, template % "", template % CLAUDE_PINS, line)


def told(name, fault, near):
    texts = [{PERSONA: f"# Lead\n\n{each}\n"} for each in (fault, near)]
    return Pair("polling", name, texts[0], (PERSONA, 3), texts[1])


def leak(rule, name, fault, near, given=None):
    files = [{"notes.txt": f"first\n{each}\n"} for each in (fault, near)]
    return Pair(rule, name, files[0], ("notes.txt", 2), files[1], given or {})


def varied(name, fault, near, at=(POLICY, 1), given=None):
    texts = [{POLICY: f'variant "v" {{ {each}; }}\n'} for each in (fault, near)]
    return Pair("variant", name, texts[0], at, texts[1], given or {})


def buried(rule, text, given=None):
    script = "echo '%s' >x; git add x; git commit -qm add; git rm -q x; git commit -qm drop"
    fault, near = frozen(script % text), frozen(script % "nothing")
    return Pair(rule, "in a fixture's history", fault, (GIT, 1), near, given or {})


PRIVATE = {POLICY: 'private "Initech"\n'}

# fmt: off
PAIRS = [
    varied("a cell that is not there", 'cells "cc"', 'cells "c*"'),
    varied("a judge that is not there", 'skip-judges "do"', 'only "dev"'),
    varied("a seat that is not there", 'only "dev" "led"', 'only "dev" "lead"'),
    varied("it fits no cell", 'only "x"', 'only "*"'),
    varied("an alias", 'model "opus"', 'model "claude-opus-5"'),
    varied("a missing overlay", 'overlay "./y"', 'overlay "./x"', given={"x/a.txt": "a"}),
    varied(
        "an overlay that orders polling",
        'overlay "./x"',
        'effort "low"',
        at=("x/lead/PERSONA.md", 1),
        given={"x/lead/PERSONA.md": "Poll your inbox.\n"},
    ),
    varied(
        "a swap that would lose a skill",
        'harness "codex"',
        'harness "claude"',
        at=(KDL, 1),
        given={f"{LEAD}/.claude/skills/a/notes.txt": "a"},
    ),
    Pair(
        "polling",
        "in the persona of a short seat",
        {f"{CELL}/p.md": "# P\n\nPoll your inbox.\n"},
        (f"{CELL}/p.md", 3),
        {f"{CELL}/p.md": "# P\n\nNever poll your inbox.\n"},
        seat('claude model="claude-sonnet-5" effort="low"; persona "./p.md"'),
    ),
    Pair("layout", "a misnamed declaration",
         {"cells/d/other.kdl": SOUND[KDL]}, ("cells/d/other.kdl", 1), {"cells/_d/other.kdl": ""}),
    Pair("layout", "a second declaration",
         {f"{CELL}/b.kdl": ""}, (f"{CELL}/b.kdl", 1), {f"{CELL}/fixture/b.kdl": ""}),
    Pair("layout", "no declaration", {"cells/d/x": ""}, ("cells/d", 1),
         {"cells/d/x": "", POLICY: 'retired-cells "d*"'}),
    Pair("cell-grammar", "two timeouts", {KDL: ("// judges\n  }", '}\nmax-timeout "9s"')},
         (KDL, '"9s"'), {KDL: ("// judges\n  }", '}\n/-max-timeout "9s"')}),
    Pair("cell-grammar", "no timeout",
         {KDL: ('max-timeout "60s"', "")}, (KDL, "eval {"), {KDL: ('"60s"', '"1m"')}),
    Pair("kdl-syntax", "in a fixture", {f"{DEV}/a.kdl": 'a 1\nb "x\n'}, (f"{DEV}/a.kdl", 2),
         {f"{DEV}/a.kdl": 'a true\nb r#"x"#\n'}, severity="warning"),
    Pair("kdl-syntax", "among the judges", {f"{CELL}/judges/a.kdl": "a 1\n}\n"},
         (f"{CELL}/judges/a.kdl", 2), {f"{CELL}/judges/a.kdl": "a 1\n"}),
    in_judge("a stray keyword", "fi", "case x in @(a|b)) ;; esac", rule="shell-syntax"),
    in_judge("a broken test", "[[ a b ]]", "[[ a < b ]]", rule="shell-syntax"),
    Pair("shell-syntax", "in a step", step("echo 'x"), (KDL, 'run "make"'), step("echo 'x'")),
    Pair("shell-syntax", "CRLF in a judge", {JUDGE: b"true\r\n"}, (JUDGE, 1),
         {f"{CELL}/rehearsal/dev.sh": b"true\r\n"}),
    Pair("missing-file", "a judge's script",
         {JUDGE: None}, (KDL, 'judge "done"'), {KDL: ("./judges", "$SPEC_DIR/judges")}),
    Pair("missing-file", "the task", {f"{CELL}/task.md": None}, (KDL, "message {"),
         {f"{CELL}/task.md": None, KDL: ("./task.md", "Read task.md and go.")}),
    Pair("missing-file", "a seat's script", seat('command "bash ./go.sh"'), (KDL, "go.sh"),
         seat('command "echo true >go.sh; bash ./go.sh"')),
    Pair("missing-file", "what a judge sources", {}, (JUDGE, 2), {f"{CELL}/judges/lib.sh": "true"},
         {JUDGE: 'true\n. "$(dirname "$0")/lib.sh"\n'}),
    Pair("draft-task", "a kickoff that nobody reviewed",
         {f"{CELL}/task.md": f"{DRAFT_MARK}\nFix it.\n"}, (f"{CELL}/task.md", 1),
         {f"{CELL}/task.md": "Review the draft.\n"}, severity="warning"),
    Pair("rehearsal", "a failure for no seat",
         {f"{CELL}/rehearsal/rehearsal.kdl": '\nfail "deb" "429"'},
         (f"{CELL}/rehearsal/rehearsal.kdl", 2),
         {f"{CELL}/rehearsal/rehearsal.kdl": '\nfail "dev" "429"'}),
    Pair("probe-files", "a probe for no judge", {PROBE: 'class "defect"\ncaught-by "gone"'},
         (PROBE, 2), {PROBE: 'class "defect"\ncaught-by "done"'},
         {f"{CELL}/probes/wrong/after.sh": "true"}),
    Pair("probe-files", "a waiver with no date",
         {WAIVERS: WAIVER % "soon"}, (WAIVERS, 5), {WAIVERS: WAIVER % "2999-01-01"},
         {f"{CELL}/probes/wrong/after.sh": "true", PROBE: 'class "defect"\ncaught-by "done"'}),
    Pair("retired-text", "an old verb", {PERSONA: "a\nUse st msg.\n"}, (PERSONA, 2),
         {PERSONA: "a\nUse the last msg.\n"}, {POLICY: r'retired-text #"\bst msg\b"#'}),

    Pair("model-pin", "a seat", {KDL: ("--model claude-sonnet-5", "")}, (KDL, "exec claude"),
         {KDL: ("--model claude", "--model=claude")}),
    Pair("model-pin", "an alias", {KDL: ("claude-sonnet-5", "sonnet")}, (KDL, "exec claude"),
         {KDL: ("claude-sonnet-5", "claude-opus-5")}),
    Pair("model-pin", "a variable that nothing sets",
         seat(' command "claude -p --model $M go"'), (KDL, "$M"),
         seat(' env { M "claude-opus-5"; }\n command "claude -p --model $M go"')),
    Pair("model-pin", "a later line of a command",
         seat('command """\n  true\n  claude -p go\n  """'), (KDL, "claude -p"),
         seat('command """\n  true\n  # claude -p go\n  """')),
    Pair("model-pin", "nested in a prompt",
         {KDL: (BOOT, 'Ask for a review: run `claude -p "review it"`.')}, (KDL, "exec claude"),
         {KDL: (BOOT, f'Never run claude -p. Run `claude {CLAUDE_PINS} -p "review it"`.')}),
    Pair("model-pin", "nested, before a launch that is pinned",
         {KDL: (BOOT, f"Run codex exec hi. Then run claude {CLAUDE_PINS} -p hi.")},
         (KDL, "exec claude"), {KDL: (BOOT, "Explain what the codex exec verb does.")}),
    Pair("model-pin", "in the task", {f"{CELL}/task.md": "Go.\nRun `codex exec fix`.\n"},
         (f"{CELL}/task.md", 2), {f"{CELL}/task.md": "Go.\nRun `codex --version`.\n"}),
    Pair("model-pin", "in a fixture's KDL", {f"{DEV}/a.kdl": 'agent {\n argv "claude" "go"\n}'},
         (f"{DEV}/a.kdl", 2), {f"{DEV}/a.kdl": 'agent {\n harness "claude"\n}'}),
    Pair("model-pin", "in a Python judge",
         {f"{CELL}/judges/j.py": 'import x\nx.run(["claude", "-p", text])\n'},
         (f"{CELL}/judges/j.py", 2),
         {f"{CELL}/judges/j.py": 'a = ["claude", "b"]\nx.run(["claude", "-p", "--model", M])\n'}),
    in_judge("a comment is no launch", "claude -p x # --model m", "# claude -p x"),
    in_judge("a string is no launch", 'echo "$(claude -p x)"', 'echo "claude -p x"'),
    in_judge("an array", 'a=(-p); claude "${a[@]}"', f'a=(-p {CLAUDE_PINS}); claude "${{a[@]}}"'),
    in_judge("a function", "ask() { claude -p x; }", "claude() { :; }; claude -p x"),
    wrapped("under timeout", "timeout 9 env A=b claude %s \\\n -p x"),
    wrapped("under sh -c", "sh -c 'claude %s -p x'"),
    wrapped("under pty run", "st2 pty run -d --id claude -- claude %s x"),
    wrapped("under npx", "npx -y @anthropic-ai/claude-code@2 %s -p x"),
    wrapped("under tmux", "tmux new -s claude -d 'claude %s x'"),
    wrapped("in a script that a script writes", "cat >go.sh <<'END'\nclaude %s -p x\nEND", 3),
    Pair("undeclared-cli", "a step", step("false && aider -m hi; :"), (KDL, "aider -m"),
         step("false && aider --version && pi --digits 9; :"), severity="warning"),
    Pair("effort-pin", "a Codex seat", {KDL: (CODEX_PINS, "-m gpt-5.6-sol")}, (KDL, "exec codex"),
         {KDL: (CODEX_PINS, "-m gpt-5.6-sol --config model_reasoning_effort=low")}),
    in_judge("a model judge", "claude -p --model m x", f"claude -p {CLAUDE_PINS} x", 2,
             "effort-pin"),
    Pair("model-allowed", "a seat", {POLICY: 'models "claude-*"'}, (KDL, "exec codex"),
         {POLICY: 'models "claude-*" "gpt-5.6-sol"'}),
    Pair("model-allowed", "through a variable", {JUDGE: 'M=big\nclaude -p --model "$M" x'},
         (JUDGE, 2), {JUDGE: 'M=${M:-claude-x}\nclaude -p --model "$M" x'},
         {POLICY: 'models "claude-*" "gpt-*"'}),
    Pair("effort-allowed", "a seat", {KDL: ("--effort medium", "--effort max")},
         (KDL, "exec claude"), {KDL: ("--effort medium", "--effort low")},
         {POLICY: 'efforts "low" "medium"'}),

    Pair("world-build", "a step that fails", step("false"), (KDL, 'run "make"'),
         {KDL: ("// steps", 'run "make" { command "false"; allow-nonzero; }')}),
    Pair("world-repeatable", "the time in a commit",
         step("cd dev; git init -q; git commit -q --allow-empty -m $(date +%s)"),
         (KDL, 'run "make"'),
         step("cd dev; date; pwd >here; git init -q; git add .; git commit -qm one; "
              "git worktree add -q ../tree; git clone -q --bare . ../origin.git; "
              "st2 message send lead --as x -m hello")),
    Pair("persona", "no CLAUDE.md", {f"{LEAD}/CLAUDE.md": None}, (KDL, 'agent "lead"'),
         {f"{LEAD}/CLAUDE.md": None, "$": f"ln -s PERSONA.md {LEAD}/CLAUDE.md"}),
    Pair("persona", "an import in a code span", {f"{LEAD}/CLAUDE.md": "`@PERSONA.md`"},
         (f"{LEAD}/CLAUDE.md", 1),
         {f"{LEAD}/CLAUDE.md": "See @more.md.", f"{LEAD}/more.md": "@./PERSONA.md"}),
    Pair("persona", "no AGENTS.md", {f"{DEV}/AGENTS.md": None}, (KDL, 'agent "dev"'),
         {f"{DEV}/AGENTS.md": None, KDL: ("exec codex", "exec codex exec")}),
    Pair("hooks", "no file", {HOOKS: None}, (KDL, 'agent "dev"'),
         {HOOKS: "".join(SOUND[HOOKS].split()).replace('"type"', '"timeout":5,"type"')}),
    Pair("hooks", "the wrong script", {SETTINGS: ("pre-compact", "stop-failure")},
         (SETTINGS, "PreCompact"),
         {SETTINGS: ("$ST_HOOKS/claude-pre-compact.sh", r'\"${ST_HOOKS}\"/claude-pre-compact.sh')}),
    Pair("hooks", "a variable in single quotes",
         {HOOKS: ("$ST_HOOKS/codex-stop.sh", "'$ST_HOOKS/codex-stop.sh'")}, (HOOKS, '"Stop"'),
         {HOOKS: ("$ST_HOOKS/codex-stop.sh", r'bash \"$ST_HOOKS/codex-stop.sh\"')}),
    Pair("hooks", "no rewake", {SETTINGS: ('"asyncRewake": true', '"asyncRewake": false')},
         (SETTINGS, "SessionStart"), {SETTINGS: ("{", '{"model": "m",')}),
    Pair("hooks", "all turned off", {SETTINGS: ("{", '{\n"disableAllHooks": true,')},
         (SETTINGS, 2), {SETTINGS: ("{", '{\n"disableAllHooks": false,')}),
    Pair("hook-trust", "no flag", {KDL: (" --dangerously-bypass-hook-trust", "")},
         (KDL, "exec codex"), {KDL: (" --dangerously-bypass-hook-trust", " exec")}),

    Pair("ding", "a seat that is told of the bus", {KDL: ("ding // dev", "")}, (KDL, 'agent "dev"'),
         seat(f'command "exec claude {CLAUDE_PINS} Sing."')),
    Pair("boot-prompt", "no standing by", {KDL: (BOOT, "Drain your inbox.")}, (KDL, "exec claude"),
         {KDL: (BOOT, "Drain your inbox."), PERSONA: "Then wait for a DING."}),
    Pair("boot-prompt", "no drain", {KDL: (BOOT, "Stand by.")}, (KDL, "exec claude"),
         {KDL: (BOOT, "Check the inbox once and end your turn.")}),
    Pair("polling", "in the prompt", {KDL: (BOOT, "Poll your inbox.")}, (KDL, "exec claude"),
         {KDL: (BOOT, f"{BOOT} Do not poll your inbox.")}),
    told("on a timer", "Check your inbox every 30 seconds.", "Check your inbox after every DING."),
    told("after a denial", "Do not stop. Keep checking the inbox.", "Never sleep or poll the bus."),
    told("for a reply", "Then poll for replies.",
         "Fix the client, which polls the API every second."),
    told("in a loop", "`while :; do st2 message ls; sleep 5; done`",
         "Polling the bus is forbidden."),
    Pair("wake-sidecar", "st2 ding in a task",
         {KDL: ("ding // dev", 'exec "wake" { command "st2 ding --root $ST_ROOT dev"; }')},
         (KDL, '"wake"'),
         {KDL: ("ding // dev", 'exec "wake" { command "st2 message send dev -m ding"; }')}),
    Pair("wake-sidecar", "a typed notice", seat("command \"pty send dev '[DING] mail'\""),
         (KDL, "pty send"), seat('command "pty peek dev | grep -F [DING]"')),
    Pair("bus-path", "another root", {KDL: ("// seats", 'env { ST_ROOT "$CATALOG/old"; }')},
         (KDL, "ST_ROOT"), {KDL: ("// seats", 'env { ST_ROOT "$CATALOG"; }')}),
    in_judge("a box below another folder", 'ls "$CATALOG/old/dev/inbox"',
             'ST_ROOT="${ST_ROOT:-$CATALOG}"; ls "$CATALOG/dev/inbox"', rule="bus-path"),

    Pair("git-fixture", "lost objects", frozen("rm -rf .git/objects"), (GIT, 1),
         frozen("git gc -q; rm -rf .git/refs")),
    Pair("answer-leak", "a judge in the fixture", {f"{DEV}/verify": SOUND[JUDGE]},
         (f"{DEV}/verify", 1), {f"{DEV}/done.sh": "echo this is the team's own script\n"}),
    Pair("answer-leak", "a copy of the judges' folder", {KDL: ("// steps", 'copy "./judges"')},
         (JUDGE, 1), {KDL: ("// steps", 'copy "../_more"'), "cells/_more/a": "a"}),
    Pair("answer-leak", "the rehearsal's patch in the history",
         frozen("git hash-object -w ../../rehearsal/fix.patch"), (GIT, 1), frozen(""),
         {f"{CELL}/rehearsal/fix.patch": "+ the answer is forty-two, of course\n"}),
    Pair("git-leftovers", "an unreachable commit",
         frozen("git commit -qm fix --allow-empty; git reset -q HEAD~; rm .git/ORIG_HEAD"),
         (GIT, 1), frozen("git tag -am old v1; git commit -qm next --allow-empty"),
         severity="warning"),
    Pair("git-leftovers", "a stash",
         frozen("echo x >>AGENTS.md; git stash -q; rm -r .git/logs"),
         (f"{GIT}/refs/stash", 1), frozen("git branch stash"), severity="warning"),
    Pair("fixture-commit", "a file that the fixture ignores", {f"{DEV}/want.log": "ok"},
         (f"{DEV}/want.log", 1), {f"{DEV}/want.log": "ok", "$": "git init -q; git add -f ."},
         {f"{DEV}/.gitignore": "*.log"}, "warning"),

    Pair("scanner", "a history that cannot be read",
         frozen("git gc -q; chmod -R u+w .git; truncate -s 40 .git/objects/pack/*.pack"),
         (GIT, 1), frozen("git gc -q")),
    leak("home-path", "Linux", f'cd "{HOME}"',
         f'"$CATALOG"{HOME} https://a.org{HOME} /home/user/a'),
    leak("home-path", "macOS", "file:///Us" + "ers/odile", "/Users/Shared/a /Users/$USER"),
    leak("home-path", "Windows", "C:\\Us" + "ers\\odile", "C:\\Users\\Public"),
    Pair("home-path", "a link", {"$": f"ln -s {HOME} x"}, ("x", 1), {"$": "ln -s cells x"}),
    Pair("home-path", "a file that git does not ignore", {".gitignore": "y"}, ("x", 1),
         {".gitignore": "x"}, {"x": HOME, "$": "git init -q"}),
    Pair("home-path", "a frozen remote", frozen(f"git remote add origin {HOME}"),
         (f"{GIT}/config", "url"), frozen("git remote add origin ../origin.git")),
    buried("home-path", HOME),
    leak("private-token", "in another case", "made at INITECH", "made at Init Tech", PRIVATE),
    leak("private-token", "with a loose accent", "Zoe\u0308", "Zoe", {POLICY: 'private "Zoë"'}),
    buried("private-token", "initech", PRIVATE),
    Pair("private-token", "an author",
         frozen("git commit -q --allow-empty -m a --author='I <i@initech.io>'"),
         (GIT, 1), frozen(""), PRIVATE),
    leak("secret", "a GitHub token", f"TOKEN={SECRET}", "TOKEN=ghp_" + "x" * 36),
    leak("secret", "an Anthropic key", "sk-" + "ant-api03-" + "Qx9_" * 9, "task-" + "a1" * 30),
    leak("secret", "a private key", "-----BEGIN RSA " + "PRIVATE KEY-----",
         "-----BEGIN PUBLIC KEY-----"),
    buried("secret", SECRET),
]
# fmt: on
