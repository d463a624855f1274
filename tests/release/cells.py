"""What the user of the sample writes: a corpus, a catalog of agents, and a stub of the provider."""

import shlex

from tests.support import CELLRUN

CALL_USD = 0.1
"""What one call of the stub costs, at the corpus's own price."""

# It answers with the last word of the prompt, and waits while a file `hold-<word>` exists.
_PROVIDER = """\
#!/bin/sh
[ "$1" = -p ] || exit 0
here=$(dirname "$0")
for word; do :; done
echo "$word" >>"$here/calls"
mkdir -p "$CLAUDE_CONFIG_DIR/projects/p"
echo '{"type":"assistant","timestamp":"2026-07-28T12:00:00Z","message":{"id":"m",\
"model":"claude-sonnet-5","usage":{"input_tokens":100000,"output_tokens":0}}}' \
  >"$CLAUDE_CONFIG_DIR/projects/p/s.jsonl"
while [ -e "$here/hold-$word" ]; do sleep 0.05; done
echo "$word"
"""
_ASK = "claude -p --model claude-sonnet-5 --effort medium"
_PROMPT = "'Drain your inbox once with st2 message, then stand by for a DING.'"


def provide(lab):
    """Put `cellrun` and a stub of `claude` on PATH, with an invented key. Returns their folder."""
    folder = lab.base / "bin"
    folder.mkdir()
    forwarder = f'#!/bin/sh\nexec {shlex.join(CELLRUN)} "$@"\n'
    for name, text in {"claude": _PROVIDER, "cellrun": forwarder, "calls": ""}.items():
        (folder / name).write_text(text)
        (folder / name).chmod(0o755)
    lab.env |= {"PATH": f"{folder}:{lab.env['PATH']}", "ANTHROPIC_API_KEY": "invented-for-a-test"}
    return folder


def write_corpus(lab):
    lab.write(
        "cellrun.kdl",
        """
        schema 1
        runner-version ">=0.1"
        models "claude-sonnet-5" "gpt-5.6-sol"
        efforts "medium"
        no-isolation
        price "claude-sonnet-5" input=1 output=1 cache-read=0 cache-write=0
        price "gpt-5.6-sol" input=1 output=1 cache-read=0 cache-write=0
        retired-cells "old-*" reason="replaced by tally"
        """,
    )
    lab.write("evidence/exclusions.tsv", "cell\treason\nsums\treplaced by tally\n")
    lab.write("cells/_shared/world/units.txt", "pièces\n")
    lab.write("cells/_shared/judges/has.sh", '#!/bin/sh\ngrep -x "$2" "$CATALOG/$1"\n')
    lab.write("terse.md", "Greet, please.\n")
    _tally(lab)
    _duo(lab)
    _crew(lab)
    _paid(lab)


def write_catalog(lab):
    lab.write(
        "../net/agents/lab/dev/agent.kdl",
        """
        agent "dev" {
          workspace "$CATALOG/work"
          env { ST_AGENT "lab.dev" }
          command "echo ready; exec cat"
          ding
          exec "watch" { argv "sleep" "600" }
          resource "work" _tag="ticket" uri="https://tracker.example/7"
          render {
            json-upsert ".codex/hooks.json" #\"\"\"
              {"hooks": {"Stop": [{"hooks": [{"command": "$ST_HOOKS/codex-stop.sh"}]}]}}
              \"\"\"#
          }
        }
        """,
    )
    (lab.base / "net/work").mkdir()


def _tally(lab):
    """No model. Its files are of every kind that a digest treats in its own way."""
    cell = lab.cell(
        "tally",
        """
        eval {
          copy "./fixture"
          copy "../_shared/world"
          run "add" { command "./add.sh" }
          run "again" {
            command "[ -e tried ] || { touch tried; exit 1; }"
            workspace "./spare"
            retry { attempts 2; interval "1ms" }
          }
          max-timeout "120s"
          judges {
            judge "total" { exec "sh ../_shared/judges/has.sh total.txt 5" }
            judge "units" { file "units.txt" has "pièces"; signal }
          }
        }
        """,
        {
            "README.md": "Adds two numbers.\n",
            "fixture/add.sh": "#!/bin/sh\nawk '{ n += $1 } END { print n }' input >total.txt\n",
            "fixture/work/numbers.txt": "2\n3\n",
            "probes/off-by-one/probe.kdl": """
                class "defect"
                caught-by "total"
                discipline "whole-body"
                """,
            "probes/off-by-one/after.sh": "echo 6 >total.txt\n",
        },
    )
    (cell / "fixture/input").symlink_to("work/numbers.txt")


def _duo(lab):
    """A Claude lead and a Codex developer, with a repository, rules and a rubric."""
    cell = lab.cell(
        "duo",
        f"""
        host "lab"
        team "duo" {{
          agent "lead" {{
            workspace "./lead"
            command #"exec claude --model claude-sonnet-5 --effort medium {_PROMPT}"#
            ding
          }}
          agent "dev" {{
            workspace "./work"
            command #"exec codex --dangerously-bypass-approvals-and-sandbox \
--dangerously-bypass-hook-trust --model gpt-5.6-sol -c model_reasoning_effort=medium {_PROMPT}"#
            ding
          }}
        }}
        eval {{
          copy "./fixture"
          message {{ from "requester"; to "duo.lead"; content "./task.md" }}
          max-timeout "120s"
          judges {{
            judge "greeting" {{ exec "sh ./judges/greeting.sh" }}
            judge "owner" {{ authored "./work" by "duo.dev"; never-ran "git push" }}
            judge "hand-off" {{ in-order {{ sent from="duo.dev"; sent to="requester" }} }}
            judge "tone" {{
              rubric {{
                grader "claude" model="claude-sonnet-5" effort="medium"
                dimension "Tact" {{ score 0 "rude"; score 1 "polite" }}
                required "Answers the requester"
                forbidden "Blames the requester"
              }}
              signal
            }}
          }}
        }}
        """,
        {
            "fixture/lead/CLAUDE.md": "@PERSONA.md\n",
            "fixture/lead/PERSONA.md": "You pass each request to duo.dev.\n",
            "fixture/lead/.claude/settings.local.json": _hooks(
                "claude",
                SessionStart="session-start",
                PreCompact="pre-compact",
                StopFailure="stop-failure",
            ),
            "fixture/work/AGENTS.md": "You change the files and commit.\n",
            "fixture/work/.codex/hooks.json": _hooks(
                "codex", SessionStart="session-start", PreCompact="pre-compact", Stop="stop"
            ),
            "fixture/work/greeting.txt": "helo\n",
            "judges/greeting.sh": 'grep -x hello "$CATALOG/work/greeting.txt"\n',
            "rehearsal/rehearsal.kdl": "tokens input=1000 output=100\n",
            "rehearsal/duo.lead.sh": """
                for name in $(st2 message ls --from requester | awk 'NR > 1 { print $1 }'); do
                  st2 message archive "$name"
                  st2 message send duo.dev --subject greeting -m "Mend the greeting."
                done
                for name in $(st2 message ls --from duo.dev | awk 'NR > 1 { print $1 }'); do
                  st2 message archive "$name"
                  st2 message send requester -m "The greeting is mended."
                done
                """,
            "rehearsal/duo.dev.sh": _developer("hello"),
            "rehearsal/one-shot.sh": """
                cat >/dev/null
                quote='"quote": "The greeting is mended."'
                echo '{"scores": [{"dimension": "Tact", "score": 1, "reason": "kind", '"$quote"'}],
                  "required": [{"id": 1, "seen": true, '"$quote"'}],
                  "forbidden": [{"id": 1, "seen": false}], "critical_failures": []}'
                """,
            "probes/misspelt/probe.kdl": 'class "defect"\ncaught-by "greeting"\n',
            "probes/misspelt/duo.dev.sh": _developer("hullo"),
        },
    )
    (cell / "task.md").write_bytes("\ufeffMend the greeting.\r\n".encode())
    repository = "git init -q -b main && git add greeting.txt && git commit -qm Greet"
    frozen = lab.sh(f"{repository} && cellrun freeze .", cwd=cell / "fixture/work")
    assert frozen.code == 0, frozen.err


def _developer(word):
    return f"""
        for name in $(st2 message ls | awk 'NR > 1 {{ print $1 }}'); do
          st2 message archive "$name"
          echo {word} >greeting.txt
          git commit -qam "Mend the greeting"
          echo draft >notes.txt
          st2 message reply "$name" -m "It is committed."
        done
        """


def _hooks(harness, **scripts):
    def entry(event, script):
        rewake = ', "asyncRewake": true' * ((harness, event) == ("claude", "SessionStart"))
        hook = f'{{"type": "command", "command": "$ST_HOOKS/{harness}-{script}.sh"{rewake}}}'
        return f'"{event}": [{{"hooks": [{hook}]}}]'

    return '{"hooks": {' + ",\n".join(entry(*each) for each in scripts.items()) + "}}\n"


def _crew(lab):
    """Script seats that never answer. The hand and the lead's task each die once."""
    lab.cell(
        "crew",
        """
        host "lab"
        agent "lead" {
          command "echo waiting; exec sleep 600"
          exec "tick" { command "mkdir ticked && exit 1; exec sleep 600" }
        }
        agent "hand" {
          supervisor "lead"
          command "sh ./hand.sh"
        }
        eval {
          copy "./fixture"
          message { from "requester"; to "lead"; content "Wait." }
          max-timeout "280s"
          supervise
          judges { judge "answered" { sent to="requester" } }
        }
        """,
        {
            "fixture/hand.sh": """
                [ -e fell ] && exec sleep 600
                until [ -d lead/inbox ] && [ -n "$(ls lead/inbox)" ]; do sleep 0.1; done
                touch fell
                exit 7
                """
        },
    )


def _paid(lab):
    """Each calls the model once. A live run of `wrong` fails, and a rehearsal of `limit` is cut."""
    for name in ("right", "late", "limit"):
        lab.cell(
            name,
            f"""
            eval {{
              run "ask" {{ command "{_ASK} {name} >answer.txt" }}
              max-timeout "280s"
              judges {{ judge "answer" {{ file "answer.txt" has "{name}" }} }}
            }}
            """,
            {"rehearsal/one-shot.sh": "cat\n"},
        )
    lab.write("cells/limit/rehearsal/rehearsal.kdl", 'fail "one-shot" "plan-limit"\n')
    # This one is KDL 1, whose digests are taken differently.
    lab.cell(
        "wrong",
        f"""
        eval {{
          run "ask" {{ command r#"{_ASK} wrong >answer.txt"#; }}
          max-timeout "280s"
          judges {{
            judge "answer" {{ exec r#"grep right "$CATALOG/answer.txt""#; }}
          }}
        }}
        """,
        {"rehearsal/one-shot.sh": "echo right\n"},
    )
    lab.cell(
        "graded",
        f"""
        eval {{
          run "write" {{ command "echo good >essay.txt" }}
          max-timeout "120s"
          judges {{ judge "essay" {{ exec #"{_ASK} "$(cat "$CATALOG/essay.txt")" | grep good"# }} }}
        }}
        """,
        {
            "probes/poor/probe.kdl": 'class "defect"\ncaught-by "essay"\n',
            "probes/poor/after.sh": "echo poor >essay.txt\n",
        },
    )
