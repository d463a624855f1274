"""Rehearsed teams written as moves: a seat makes its next move for each message that it gets."""

import json
import shlex

from tests.support import CLAUDE

TRACE = "3f2b8c1e-7a4d-4e9b-9c55-0d6f1a2b3c4d"

SEED = """
run "seed" { command #"mkdir -p dev/src dev/docs; cd dev; git init -q; echo one >src/a; echo notes >docs/n; git add -A; git commit -qm seed; echo 'a draft of mine' >>docs/n; git init -q --bare ../origin.git; git remote add origin ../origin.git"#; }
"""  # noqa: E501


def block(payload):
    return f"Some words first.\n\n```json\n{json.dumps(payload)}\n```\n"


def send(to, subject, **payload):
    body = block(payload) if payload else subject
    return f"st2 message send {to} --subject {shlex.quote(subject)} -m {shlex.quote(body)}"


def reply(subject, **payload):
    body = shlex.quote(block(payload))
    return f'st2 message reply "$name" --subject {shlex.quote(subject)} -m {body}'


def task(to, subject, phase, wave=1, **more):
    return send(
        to, subject, **{"type": "task", "phase": phase, "wave": wave, "trace_id": TRACE} | more
    )


def report(subject, status, **more):
    return reply(subject, **{"status": status, "confidence": 0.9} | more)


def team_cell(lab, name, moves, judges, *, more="", files=None, launch=CLAUDE):
    """The first seat gets the kickoff. `judges` maps names to what they check."""
    scripts = {}
    for seat, turns in moves.items():
        cases = "".join(f"{number})\n{turn}\n;;\n" for number, turn in enumerate(turns, 1))
        scripts[f"rehearsal/{seat}.sh"] = (
            "set -e\nfor name in $(st2 message ls | awk 'NR > 1 { print $1 }'); do\n"
            'st2 message archive "$name"\n'
            f"case $(st2 message ls --archive --count) in\n{cases}esac\ndone\n"
        )
    agents = "".join(
        f'agent "{seat}" {{ workspace "./{seat}"; command ##"{launch}"##; ding; }}\n'
        for seat in moves
    )
    kickoff = f'message {{ from "requester"; to "{next(iter(moves))}"; content "Change src/a."; }}'
    checks = "".join(f'judge "{judge}" {{\n{body}\n}}\n' for judge, body in judges.items())
    body = f'copy "./fixture"\n{kickoff}\nmax-timeout "240s"\n{SEED}{more}\njudges {{\n{checks}}}'
    return lab.cell(name, f"{agents}eval {{\n{body}\n}}\n", scripts | (files or {}))


def results(receipt):
    return {
        judge["name"]: judge for judge in receipt["judges"] if not judge["id"].startswith("step:")
    }
