. ./common.sh
declare_agent warned 'command "cat"; supervisor "nobody"; workspace "'"$PWD/work"'"'
mkdir -p work/.claude/rules
echo "@../missing.md" >work/.claude/rules/team.md
exits 0 st2 validate --catalog net --host lab --json
cp out lenient
exits 1 st2 validate --catalog net --host lab --json --strict
cmp out lenient
jq -e '[.issues[] | .severity + " " + .code] == ["warn dangling-supervisor", "warn dangling-import"]' out

declare_agent nameless 'pty { command "cat"; }'
declare_agent paths 'workspace "relative"; exec "job" { command "cat"; cwd "$CATALOG/gone"; }'
declare_agent render 'command "cat"; workspace "$CATALOG"; render { file "../up" "x"; }'
cp net/agents/lab/paths/agent.kdl net/agents/lab/paths.kdl
exits 1 st2 validate --catalog net --host lab --json
jq -se 'length == 1 and (.[0] | .agents == 5 and .errors >= 6
  and .errors == ([.issues[] | select(.severity == "error")] | length)
  and .warnings == ([.issues[] | select(.severity == "warn")] | length)
  and all(.issues[]; (.path | startswith("agents/")) and keys == ["agent", "code", "message", "path", "severity"])
  and (["unknown-task-kind", "dup-id", "bad-path", "render-error"] - [.issues[].code] == []))' out
