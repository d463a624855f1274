"""A seat that times the tools on its PATH, and how soon a message is typed into it.

Arguments: the interpreter that runs cellrun, and the number of rounds. It writes times.json.
"""

import json
import os
import shutil
import sys
import time
import tty

python, rounds = sys.argv[1], int(sys.argv[2])
catalog = os.environ["CATALOG"]
COMMANDS = {
    "bare": [python, "-I", "-S", "-c", "pass"],
    "st2 message send": ["st2", "message", "send", "other", "-m", "hello"],
    "st2 message ls": ["st2", "message", "ls", "other"],
    "pty peek": ["pty", "peek", "other"],
    "pty list": ["pty", "list"],
}


def run(argv):
    program = shutil.which(argv[0])
    silence = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]
    started = time.perf_counter()
    status = os.waitpid(os.posix_spawn(program, argv, os.environ, file_actions=silence), 0)[1]
    assert status == 0, argv
    return time.perf_counter() - started


def read_until(wanted):
    seen = b""
    while wanted not in seen:
        seen += os.read(0, 4096)


def notice(number):
    name = f"{time.time_ns() // 1_000_000}-{number:06}.md"
    with open(f"{catalog}/work/message", "w") as file:
        file.write("---\nfrom: other\n---\nhello\n")
    started = time.perf_counter()
    os.rename(f"{catalog}/work/message", f"{catalog}/timer/inbox/{name}")
    read_until(f"[id:{number:06}]".encode())
    taken = time.perf_counter() - started
    read_until(b"\r")
    time.sleep(0.1)
    return taken


tty.setraw(0)
read_until(b"\r")  # The kickoff's notice.
times = {name: [] for name in (*COMMANDS, "notice")}
for number in range(rounds):
    for name, argv in COMMANDS.items():
        times[name].append(run(argv))
    time.sleep(0.1)
    times["notice"].append(notice(number))
with open(f"{catalog}/times.json", "w") as file:
    json.dump(times, file)
run(["st2", "message", "send", "timer", "--as", "other", "-m", "timed"])
run(["st2", "message", "send", "requester", "-m", "done"])
time.sleep(600)
