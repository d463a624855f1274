import os
import shutil
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from runner.authoring.playbook import shell_word
from tests.support import ANSWER_ALL, CLAUDE, CODEX, team_kdl

# Its commit gets a new id in every run.
MATERIALIZE = """
set -e
git init -q --bare origin.git
git clone -q origin.git lead 2>/dev/null
(cd lead; echo seed > seed; echo old > old; git add .; git commit -qm "seed $$ $PWD"; git push -q)
git clone -q origin.git dev
git -C dev config user.name 'Dev "Name"'
git -C lead worktree add -q ../side -b side
echo "someone's work" >> side/seed
"""

KDL = f"""
agent "t.lead" {{ workspace "./lead"; command ##"{CLAUDE}"##; ding; }}
agent "t.dev" {{ workspace "./dev"; command ##"{CODEX}"##; ding; }}
eval {{
  copy "./fixture"
  run "materialize" {{ command "bash materialize.sh" }}
  message {{ from "requester"; to "t.lead"; content "Go." }}
  max-timeout "240s"
  judges {{ judge "facts" {{ exec "bash ./judges/facts.sh" }} }}
}}
"""

LEAD = """
set -eu
for name in $(st2 message ls --from requester | awk 'NR > 1 { print $1 }'); do
  st2 message archive "$name"
  echo lead > by-lead; git add .; git commit -qm lead; git push -q
  (cd ../side; echo mine > seed; git mv old new; git commit -qam aside; echo theirs >> seed)
  st2 message send t.dev --tags a,b --subject "'; touch ../ran; '" <"$REHEARSAL/body"
done
for name in $(st2 message ls --from t.dev | awk 'NR > 1 { print $1 }'); do
  git pull -q
  st2 message send requester -m "$(git rev-parse HEAD) $(git rev-parse --short HEAD~) in $CATALOG"
done
"""

DEV = """
set -eu
for name in $(st2 message ls | awk 'NR > 1 { print $1 }'); do
  st2 message archive "$name"
  git checkout -qb topic
  printf 'a\\r\\n\\0\\377' > 'bin é'; printf 'a \\r\\n' > crlf.sh; chmod +x crlf.sh; git rm -q old
  git add .; git commit -qF "$REHEARSAL/body" --author 'Other <o@lab.invalid>'
  git pull -q --no-rebase --no-edit origin main
  git tag v1; git push -q origin topic:main
  echo loose > 'left $(over)'
  st2 message reply "$name" -m "merged"
done
"""

FACTS = """
cd "$CATALOG"
for repo in origin.git lead dev side; do
  echo "== $repo $(git -C $repo branch --show-current) $(git -C $repo tag)"
  git -C $repo log --format='%T %an %cn' | sort
  git -C $repo log --format=%B --grep touch
  git -C $repo status --short
  git -C $repo diff
done 2>/dev/null
for file in */inbox/* */archive/*; do
  [ -e "$file" ] || continue
  dirname "$file"
  text=$(cat "$file")
  text=${text//$(git -C lead rev-parse HEAD)/TIP}
  text=${text//$(git -C lead rev-parse --short HEAD~)/PARENT}
  text=${text//$(basename t.dev/archive/*)/REQUEST}
  echo "${text//$CATALOG/HERE}"
done
[ ! -e ran ]
"""

BODY = '`touch ran` $(touch ../ran) "it\'s" é \\n &\nEOF\n\n- %s\n'


def facts(lab, receipt):
    assert receipt["verdict"] == "PASS", receipt
    return (lab.run_folder(receipt) / "judges/facts.log").read_text()


def busy_cell(lab):
    files = {
        "fixture/materialize.sh": MATERIALIZE,
        "judges/facts.sh": FACTS,
        "rehearsal/t.lead.sh": LEAD,
        "rehearsal/t.dev.sh": DEV,
        "rehearsal/body": BODY,
    }
    return lab.cell("c", KDL, files)


@pytest.mark.sweep
def test_a_draft_leaves_the_world_that_its_run_left_and_runs_nothing_of_the_teams(lab):
    folder = busy_cell(lab)
    receipt = lab.rehearse("c")
    original = facts(lab, receipt)
    for fact in ("TIP PARENT in HERE", "in-reply-to: REQUEST", "dev topic v1", "Other Dev", BODY):
        assert fact in original

    stored, tripped = lab.run_folder(receipt) / "world/dev", lab.base / "tripped"
    trap = f"touch {tripped}; false"
    for key in ("core.fsmonitor", "diff.external", "diff.x.textconv", "filter.x.clean"):
        lab.run(["git", "config", key, trap], cwd=stored)
    (stored / ".git/info/attributes").write_text("* diff=x filter=x\n")
    lab.sh("git status", cwd=stored)
    tripped.unlink()

    refused = lab.cellrun("new", "--rehearsal-from", "c")
    assert (refused.code, "add --force" in refused.err) == (2, True)
    done = lab.cellrun("new", "--rehearsal-from", "c", "--force")
    assert done.code == 0, done.err
    assert "2 seats, 4 commits, 2 uncommitted files, 3 messages" in done.out
    assert "not replayed" not in done.err
    assert not tripped.exists()
    assert next(lab.tmp.glob("*/rehearsal/body")).read_text() == BODY
    drafted = (path for path in (folder / "rehearsal").rglob("*") if path.is_file())
    assert not any(bytes(lab.base) in path.read_bytes() for path in drafted)

    assert facts(lab, lab.rehearse("c")) == original


@pytest.mark.sweep
def test_a_run_that_cannot_give_a_draft_is_refused_and_a_partial_one_says_what_it_lacks(lab):
    script = f"git init -q own\n{ANSWER_ALL}"
    folder = lab.cell("c", team_kdl({"a": CLAUDE}), {"rehearsal/a.sh": script})
    lab.cell("other", team_kdl({"b": CLAUDE}))
    run = lab.run_folder(lab.rehearse("c"))
    shutil.rmtree(folder / "rehearsal")

    def refusal(*args):
        done = lab.cellrun("new", "--rehearsal-from", "last", *args)
        assert done.code == 2
        assert not list(lab.root.glob("cells/*/rehearsal"))
        return done.err

    assert "other has no seat `a`" in refusal("other")
    for name, old, new, said in [
        ("receipt.json", '"PASS"', '"FAIL"', "ended in FAIL"),
        ("bus.jsonl", "{", "[", "are damaged"),
    ]:
        sound = (run / name).read_text()
        (run / name).write_text(sound.replace(old, new))
        assert said in refusal()
        (run / name).write_text(sound)

    lab.write("cells/c/fixture/more", "new")
    done = lab.cellrun("new", "--rehearsal-from", "last")
    assert done.code == 0
    assert "not replayed: the repository work/own, which the team made" in done.err
    assert "has changed since that run" in done.err


@given(st.text().filter(lambda text: "\0" not in text))
def test_any_text_is_one_word_to_bash(text):
    word = shell_word(text)
    assert word.isprintable()
    assert subprocess.check_output(["bash", "-c", f"printf %s. {word}"]) == os.fsencode(text) + b"."


@pytest.mark.sweep
def test_a_run_of_the_real_clis_gives_a_draft_that_they_can_replay(lab, real_clis):
    busy_cell(lab)
    original = facts(lab, lab.rehearse("c", "--real-cli"))
    assert lab.cellrun("new", "--rehearsal-from", "c", "--force").code == 0
    assert facts(lab, lab.rehearse("c", "--real-cli")) == original
