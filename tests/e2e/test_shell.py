from pathlib import Path

from tests.screens import Window
from tests.support import finish

CELL = """
eval {
  copy "./fixture"
  run "make" { command "echo made > thing"; }
  max-timeout "60s"
  judges {
    judge "notes its world" { exec #"env > "$CATALOG/judged"; cat "$CATALOG/judged""#; }
  }
}
"""


def variables(text):
    return dict(line.split("=", 1) for line in text.splitlines() if "=" in line)


def test_a_shell_has_the_judges_environment_and_leaves_nothing_behind(lab):
    lab.cell("job", CELL)
    receipt = lab.eval("job")
    run = lab.run_folder(receipt)
    judged = variables(next((run / "judges").iterdir()).read_text())
    script = "env; cat thing; ls judged; echo changed > thing; claude --version; sleep 600 & exit 7"
    result = lab.cellrun("shell", "job", "-c", script, env={"ANTHROPIC_API_KEY": "sk-invented"})
    seen = variables(result.out)
    for name in ("CATALOG", "SPEC_DIR", "ST_ROOT", "RUNS_DIR", "RUN_make_EXIT", "HOME", "PATH"):
        assert seen[name] == judged[name]
    assert seen["PWD"] == judged["CATALOG"]
    assert "\nmade\n" in result.out
    assert "judged" in result.err, "the world is the one from before the first judge"
    assert "(stand-in)" in result.out
    assert "sk-invented" not in result.out
    assert result.code == 7
    assert (run / "world/thing").read_text() == "made\n"
    assert [path.name for path in run.parent.glob("*Z-*")] == [receipt["run_id"]]
    assert not list(lab.tmp.iterdir())
    assert not lab.processes()
    assert "no kept catalog" in lab.cellrun("shell", "job", "--kept").err


def test_an_interactive_shell_has_job_control_and_a_kept_catalog_survives_it(lab):
    lab.cell("job", CELL)
    kept = Path(lab.eval("job", "--keep")["catalog"])
    (kept / "thing").write_text("edited\n")
    window = Window(lab, "shell", "last", "--kept")
    window.shows("A copy of the kept catalog", "(job) catalog")
    window.type("cat thing; rm thing; stty size; sh -c 'echo asl''eep; exec sleep 600'\r")
    window.shows("edited", "45 130", "asleep")
    assert "is in use" in lab.cellrun("shell", "last").err
    window.type("\x03")
    window.shows("^C")
    window.type("exit $?\r")
    assert window.exit_code() == 130
    assert "job control" not in window.text()
    assert window.is_cooked
    assert (kept / "thing").read_text() == "edited\n"


def test_a_signal_ends_the_shell_and_all_that_it_started(lab):
    lab.cell("job", CELL)
    lab.eval("job")
    shell = lab.start("shell", "last", "-c", "sleep 600 & echo started; wait")
    assert shell.stdout.readline() == b"started\n"
    assert lab.cellrun("ps", "--json").json["runs"][0]["phase"] == "shell"
    assert lab.cellrun("clean", "--all", "--json").json["runs"] == []
    shell.terminate()
    assert finish(shell).code == 143
    assert not lab.processes()
    assert not list(lab.tmp.iterdir())
