"""`cellrun up` and `cellrun down`, in a lab that has no `st2` or `pty` on PATH."""

import pytest

from tests.support import finish, wait_for

CELL = """
team "t" {
  agent "dev" {
    workspace "./work"
    command #"read -r notice; st2 message ls >draft; ls "$ST_HOOKS" >>draft; mv draft seen; cat"#
    ding
  }
}
eval {
  copy "./fixture"
  agent "judge" { command "cat"; }
  message { from "requester"; to "t.dev"; content "Go."; }
  max-timeout "60s"
  judges { judge "ok" { exec "true"; } }
}
"""


@pytest.mark.sweep
def test_a_cells_team_runs_without_its_eval_until_down_and_keeps_its_work(lab):
    cell = lab.cell("pair", CELL, {"fixture/work/seed": "seed"})
    before = sorted(cell.rglob("*"))
    daemon = lab.start("up", "pair")
    teams = lab.home / ".local/state/cellrun/teams"
    catalog = wait_for(lambda: next(teams.glob("pair-*/t.dev/status"), None)).parents[1]
    send = ["st2", "message", "send", "t.dev", "--catalog", catalog, "--as", "me", "-m", "hello"]
    assert lab.cellrun(*send).code == 0
    wait_for((catalog / "work/seen").exists, "the DING")
    seen = (catalog / "work/seen").read_text()
    assert "# 1 message in t.dev inbox" in seen
    assert "codex-stop.sh" in seen

    rival = lab.cellrun("up", cell, "--once")
    assert (rival.code, "already running" in rival.err) == (2, True)
    done = lab.cellrun("down", "pair")
    assert (done.code, done.out.splitlines()[1]) == (0, "  torn down (2): t.dev, t.dev.ding")
    assert "  launched (2): t.dev, t.dev.ding\n" in finish(daemon).out
    assert daemon.returncode == 0
    wait_for(lambda: not lab.processes(), "the end of every process")
    assert (catalog / "work/seen").exists()
    assert sorted(cell.rglob("*")) == before


@pytest.mark.sweep
def test_a_catalogs_tasks_outlive_up_and_down_signals_no_stranger(lab):
    lab.write("net/lab/dev/agent.kdl", 'agent { exec "job" { command "st2 -V; exec sleep 600"; } }')
    assert lab.cellrun("up", "net", "--once", "--host", "lab").code == 0
    wait_for(lambda: "cellrun" in (lab.root / "net/logs/lab.dev.job.log").read_text())

    stranger = lab.popen(["sleep", "600"])
    lock = lab.write("net/.st2.lab.lock", str(stranger.pid))
    assert "not a supervisor" in lab.cellrun("down", "net", "--host", "lab").err
    lock.unlink()
    assert lab.cellrun("down", "net", "--host", "lab").code == 0
    assert [process.pid for process in lab.processes()] == [stranger.pid]


@pytest.mark.sweep
def test_the_seats_of_a_team_file_have_flat_boxes_beside_it(bus):
    team = bus.write("team/team.kdl", 'agent "a" { command "st2 message send b -m hi; cat"; }')
    team.write_text(team.read_text() + '\nagent "b" { command "cat"; }')
    assert "  launched (2): a, b\n" in bus.run(["st2", "up", team, "--once"]).out
    wait_for(lambda: list(team.parent.glob("b/inbox/*.md")))


@pytest.mark.parametrize(
    ("name", "cause"), [("pari", "did you mean `pair`?"), ("cells/broken", "not valid KDL")]
)
def test_a_wrong_name_or_a_broken_cell_is_refused(lab, name, cause):
    lab.cell("pair", CELL)
    lab.cell("broken", CELL[:40])
    done = lab.cellrun("up", name)
    assert (done.code, cause in done.err) == (2, True)
    assert not (lab.home / ".local").exists()
