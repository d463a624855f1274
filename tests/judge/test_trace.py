import subprocess
from pathlib import Path

from runner.harness.scripted_transcript import traced_steps
from runner.rehearsal.player import trace_file, traced

SCRIPT = """
set -u
greet() { echo "$1" >said; }
greet hello
: kept; echo "$_ $# ${0##*/}"
false | true; echo "${PIPESTATUS[*]}"
if false; then git push; fi
(exit 3); exit $?
"""


def test_a_traced_script_behaves_as_it_would_and_only_what_ran_is_on_record(tmp_path):
    (script := tmp_path / "a seat.sh").write_text(SCRIPT)
    plain, watched = (
        subprocess.run(argv, cwd=tmp_path, capture_output=True, check=False)
        for argv in (["bash", script], traced(str(script), str(tmp_path)))
    )
    assert (watched.returncode, watched.stdout, watched.stderr) == (3, plain.stdout, b"")
    ran = [step.tool.commands[0] for step in traced_steps(Path(trace_file(tmp_path, "a seat")))]
    assert ran[:3] == ["set -u", "greet hello", 'echo "$1" > said']
    assert "git push" not in ran
