"""The small cell that several benchmarks share. Inspect AI is given the same job."""

from __future__ import annotations

import json

from tests.support import Lab

JOB = {
    "files": {"a.txt": "alpha\n", "b.txt": "beta\n", "c.txt": "gamma\n"},
    "command": "cat a.txt b.txt c.txt > all.txt",
    "judges": ["grep -q alpha all.txt", "grep -q gamma all.txt", "test -s all.txt"],
}

_JUDGES = "\n".join(
    f'    judge "check {number}" {{ exec #"cd "$CATALOG" && {script}"#; }}'
    for number, script in enumerate(JOB["judges"], 1)
)
_KDL = f"""\
eval {{
  copy "./fixture"
  run "join" {{ command "COMMAND"; }}
  max-timeout "60s"
  judges {{
{_JUDGES}
  }}
}}
"""


def add_small_cells(lab: Lab, count: int, command: str = str(JOB["command"])) -> list[str]:
    names = [f"small-{number:04}" for number in range(count)]
    for name in names:
        lab.write(f"cells/{name}/{name}.kdl", _KDL.replace("COMMAND", command))
        lab.write(f"cells/{name}/README.md", f"# {name}\n\nJoins three files.\n")
        for file, text in JOB["files"].items():
            lab.write(f"cells/{name}/fixture/{file}", text)
    return names


def write_job(lab: Lab, command: str) -> None:
    lab.write("job.json", json.dumps(JOB | {"command": command}))
