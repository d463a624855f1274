"""The move from st2: its page, the corpus's own checks, and what st2's runs say of the next."""

import re
import shlex

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from runner.authoring.adoption import planned_changes
from runner.authoring.old_checks import old_checks
from runner.cell.corpus import Corpus
from runner.cell.policy import read_policy
from runner.spec.kdl import parse_kdl
from runner.util.errors import UserError
from tests.schedule import st2_corpus
from tests.schedule.nights import directly, night, rehearsed, solo, started
from tests.support import CELLRUN, CLAUDE, ROOT, team_kdl

PAGE = (ROOT / "docs/moving-from-st2.md").read_text()


def commands(lab):
    return [each.command for each in read_policy(lab.root / "cellrun.kdl").own_checks]


def test_the_commands_of_the_page_move_a_corpus_and_change_only_the_files_that_it_names(lab):
    st2_corpus.write_corpus(lab)
    tool = lab.write("../tool/cellrun", f'#!/bin/sh\nexec {shlex.join(CELLRUN)} "$@"\n')
    lab.env["PATH"] += f":{tool.parent}"
    lines = re.findall(r"(?s)```sh\n(.*?)```", PAGE)[0].splitlines()
    *before, last = [lab.sh(line) for line in lines]
    assert [done.code for done in before] == [0] * len(before), [it.out + it.err for it in before]

    assert (last.code, "NIGHT: 1 PASS / 2 FAIL / 0 INVALID" in last.out) == (1, True), last.out
    assert "judge 'dev' gave no verdict: there is no rehearsal/dev.sh" in last.out
    assert (lab.base / "checked").read_text() == "ran\n"
    assert re.findall(r"(?s)```kdl\n(.*?)```", PAGE)[0] in (lab.root / "cellrun.kdl").read_text()
    changed = {line[3:] for line in lab.sh("git status --porcelain -uall").out.splitlines()}
    table = PAGE.partition("| File | Change |")[2].partition("\n\n")[0]
    named = re.findall("`([^`]+)`", " ".join(row.split("|")[1] for row in table.split("\n")[1:]))
    assert changed == {*named, "CATALOG.md"}
    assert "| asked-b | **PASS** 2026-07-26" in (lab.root / "CATALOG.md").read_text()


GATE = """\
#!/usr/bin/env bash
here=$(dirname "$0")
. "$here/library.sh"
step() { echo "$1"; shift; "$@"; }
# bin/commented.sh
echo "see bin/library.sh"
"$here/plain.sh" --strict "two words"
step "spelling" bash ./bin/späß\\ it.sh
node "${ROOT}/tools/links.mjs" | tail
for name in one \\
  two; do bash "bin/loop-$name.sh"; done
for each in "$here"/glob-*.sh; do "$each" || exit; done
listed=(bin/listed.sh)
for each in "${listed[@]}"; do $each; done
bin/plain.sh --strict "two words"
bin/computed.sh "$(date)"
if bin/mutant.sh; then exit 1; fi
bin/outer.sh
bin/check-gone.sh
/usr/bin/env true
"""


@pytest.mark.parametrize(("encoding", "end"), [("utf-8", "\n"), ("utf-8-sig", "\r\n")])
def test_init_keeps_each_check_that_can_go_on_and_names_the_others(lab, encoding, end):
    names = ("library", "commented", "plain", "späß it", "loop-one", "loop-two", "glob-a", "listed")
    for name in (*names, "computed", "mutant", "inventory", "check-queue"):
        lab.write(f"bin/{name}.sh", "#!/bin/sh\n# Called by check-corpus.sh.\n")
    lab.write("tools/links.mjs", "")
    lab.write("bin/outer.sh", "bash bin/inner.sh")
    lab.write("bin/inner.sh", "bin/overnight.sh --run --all")
    lab.write("bin/overnight.sh", "bin/check-corpus.sh\nbin/inventory.sh\nbin/check-queue.sh\n")
    (lab.root / "bin/check-corpus.sh").write_text(GATE, encoding, newline=end)
    (lab.root / "cellrun.kdl").write_text('// mine\nmodels "m"', "utf-16", newline=end)

    shown = directly(lab, "init", "--write").out
    assert commands(lab) == [
        "bin/check-queue.sh",
        "bin/plain.sh --strict 'two words'",
        "bash 'bin/späß it.sh'",
        "node tools/links.mjs",
        *("bash bin/loop-one.sh", "bash bin/loop-two.sh", "bin/glob-a.sh", "bin/listed.sh"),
    ]
    assert read_policy(lab.root / "cellrun.kdl").models == ("m",)
    assert re.findall(
        r'// own-check "(\S+).*" // from bin/check-corpus.sh:(\d+).*off: (.*)', shown
    ) == [
        ("bin/computed.sh", "16", "its arguments are computed"),
        ("bin/mutant.sh", "17", "it may be meant to fail"),
        ("bin/outer.sh", "18", "it uses bin/overnight.sh, which is replaced"),
        ("bin/check-gone.sh", "19", "the corpus has no file bin/check-gone.sh"),
    ]
    assert directly(lab, "init", "--write").out.endswith("Nothing to do.\n")


def test_an_earlier_releases_forwarder_is_renewed_and_not_taken_for_a_check(lab):
    assert directly(lab, "init", "--write").code == 0
    gate, policy = lab.root / "bin/check-corpus.sh", (lab.root / "cellrun.kdl").read_text()
    gate.write_text((current := gate.read_text()).replace(" --own-checks", ""))
    assert directly(lab, "init", "--write").code == 0
    assert (gate.read_text(), (lab.root / "cellrun.kdl").read_text()) == (current, policy)


SOMETIMES, MAY_FAIL = "it ran only in some cases", "it may be meant to fail"


@pytest.mark.parametrize(
    ("lines", "command", "obstacle"),
    [
        ('cd "$(dirname "$0")/.."\nbin/x.sh >/dev/null', "bin/x.sh", None),
        ('root="$(cd "$(dirname "$0")/.." && pwd)"\ncd "$root"\nbin/x.sh', "bin/x.sh", None),
        ("if ! bin/x.sh; then exit 1; fi", "bin/x.sh", None),
        ("bin/x.sh || failed=1", "bin/x.sh", None),
        ("bin/x.sh && bin/x.sh", "bin/x.sh", None),
        ("(cd evidence)\ntimeout 60 bin/x.sh", "bin/x.sh", None),
        ('main() { bin/x.sh; }\nmain "$@"', "bin/x.sh", None),
        ("A='b c' env D=e bin/x.sh", "A='b c' D=e bin/x.sh", None),
        ("unused() { bin/x.sh; unused; }", "bin/x.sh", SOMETIMES),
        ('f() { bin/x.sh; }\nif [ "$1" ]; then f; fi', "bin/x.sh", SOMETIMES),
        ('case "$1" in --fix) bin/x.sh ;; esac', "bin/x.sh", SOMETIMES),
        ('[ -z "$UPLOAD" ] || bin/x.sh', "bin/x.sh", SOMETIMES),
        ('[ "$UPLOAD" ] && bin/x.sh', "bin/x.sh", SOMETIMES),
        ('if [ "$A" ]; then if ! bin/x.sh; then exit; fi; fi', "bin/x.sh", SOMETIMES),
        (
            'for c in a; do :; done\nwhile read c; do bin/x.sh "$c"; done',
            "bin/x.sh '$c'",
            SOMETIMES,
        ),
        ("bin/x.sh || true", "bin/x.sh", MAY_FAIL),
        ("bin/x.sh && exit 1", "bin/x.sh", MAY_FAIL),
        ("! bin/x.sh", "bin/x.sh", MAY_FAIL),
        ("export MODE=ci\nbin/x.sh", "bin/x.sh", "the caller exported MODE for it"),
        ("(cd evidence && ../bin/x.sh)", "bin/x.sh", "it ran in another folder"),
        ('cd "$root/evidence"\n"$root/bin/x.sh"', "bin/x.sh", "it ran in another folder"),
        ("bin/x.sh <list", "bin/x.sh", "the caller gave it input"),
        ("ls | bin/x.sh", "bin/x.sh", "the caller gave it input"),
        ("bin/x.sh | grep -q ok", "bin/x.sh", "the caller used its output"),
        ("out=$(bin/x.sh)", "bin/x.sh", "the caller used its output"),
        ("ls | xargs bin/x.sh", "bin/x.sh", "its arguments are computed"),
        ("A=$b bin/x.sh", "A='$b' bin/x.sh", "its arguments are computed"),
        ("make lint", "make lint", "it is no script of the corpus"),
        ("shellcheck bin/*.sh", "shellcheck bin/*.sh", "it is no script of the corpus"),
    ],
)
def test_a_check_stays_on_only_if_it_would_run_as_it_did(tmp_path, lines, command, obstacle):
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/x.sh").write_text('test "$MODE"\n')
    (gate := tmp_path / "bin/check-corpus.sh").write_text(f"{lines}\n")
    found = {(each.command, each.obstacle) for each in old_checks(tmp_path, gate, [gate])}
    assert found == {(command, obstacle)}


def test_any_argument_of_a_check_reaches_the_policy_as_it_was(lab):
    lab.write("bin/own.sh", "")

    @settings(max_examples=20)
    @given(st.text(st.characters(codec="utf-8", exclude_characters="\0\r'"), max_size=12))
    def holds(word):
        lab.write("bin/check-corpus.sh", "").write_text(f"bin/own.sh '{word}'\n")
        change = planned_changes(Corpus(lab.root), [])[0]
        nodes = parse_kdl(change.content.decode(), change.path).all("own-check")
        expected = [] if re.search(r"[$`]|<\(", word) else [["bin/own.sh", word]]
        assert [shlex.split(node.text()) for node in nodes] == expected

    holds()


def test_a_failing_check_refuses_a_live_night_and_only_warns_a_rehearsal(lab):
    solo(lab, "a")
    policy = """
    own-check "st2 --help && test -z \\"$ANTHROPIC_API_KEY\\""
    own-check "echo no licence; exit 3"
    own-check "setsid sleep 3001 & sleep 3002" timeout="200ms"
    """
    lab.write("cellrun.kdl", policy)
    lab.commit()
    lab.env["ANTHROPIC_API_KEY"] = "invented-for-this-test"
    refused = night(lab, "--all")
    assert (refused.code, started(lab), lab.processes()) == (2, [], [])
    assert "own checks find 2 errors" in refused.err
    assert "cellrun.kdl:2: own-check: `echo no licence; exit 3` exited 3: no licence" in refused.err
    assert "sleep 3002` timed out after" in refused.err

    done = rehearsed(lab, "--all")
    assert (done.code, started(lab)) == (0, ["a"])
    assert "a live night would be refused: cellrun.kdl:2:" in done.err


def test_no_command_that_only_looks_runs_a_repositorys_checks(lab):
    solo(lab, "a")
    lab.write("cellrun.kdl", 'own-check "touch ran"')
    for command in ("check", "status", "catalog", "overnight", "init"):
        assert directly(lab, command).code == 0
    assert not (lab.root / "ran").exists()

    lab.write("cellrun.kdl", 'own-check "bin/check-corpus.sh && touch ran && false"')
    assert directly(lab, "init", "--write").code == 0
    tool = lab.write("../cellrun", f'#!/bin/sh\nexec {shlex.join(CELLRUN)} "$@"\n')
    asked = lab.sh("bin/check-corpus.sh", env={"CELLRUN": str(tool)})
    assert (asked.code, "cellrun.kdl:1: own-check:" in asked.out) == (1, True)
    assert (lab.root / "ran").exists()


@pytest.mark.parametrize("node", ['" "', '"x" timeout="soon"', '"x" timeout="0s"', '"x" "y"'])
def test_a_malformed_check_is_refused_at_its_line(lab, node):
    with pytest.raises(UserError, match=r"cellrun\.kdl:2"):
        read_policy(lab.write("cellrun.kdl", f"schema 1\nown-check {node}"))


def test_a_run_that_st2_waited_out_tells_its_cost_and_not_its_duration(lab):
    lab.cell("lone", team_kdl({"a": CLAUDE}, timeout="900s"))
    lab.cell("pair", team_kdl({"a": CLAUDE, "b": CLAUDE}, timeout="600s"))
    waited = [st2_corpus.st2_row("lone", 604, usd=2.0), st2_corpus.st2_row("pair", 603)]

    def estimates(*rows):
        st2_corpus.write_ledger(lab, *rows)
        cells = directly(lab, "overnight", "--json").json["cells"]
        assert cells[0]["estimate_usd"]["expected"] == 2.0
        return [cell["estimate_minutes"]["expected"] for cell in cells]

    assert estimates(*waited) == [7.5, 5.0]
    assert estimates(*waited, st2_corpus.st2_row("pair", 120)) == [2.0, 2.0]


def test_a_rehearsal_that_goes_quiet_over_a_running_script_points_to_quiet_time(lab):
    kdl = team_kdl({"slow": "exec sleep 3000"}, 'judge "made" { exec "false"; }')
    lab.cell("c", kdl, {"rehearsal/rehearsal.kdl": 'quiet-time "300ms"'})
    said = " ".join(rehearsed(lab, "--all").out.split())
    assert "with slow still running; if a script needs longer, raise `quiet-time`" in said
    assert len(lab.events("notice")) == 1
