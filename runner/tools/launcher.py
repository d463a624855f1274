"""Each agent CLI on a cell's PATH: `BROKER HARNESS [ARGS...]`.

It asks the run's supervisor what to become. The answer is the real CLI with a private home and a
credential for this process alone, or the stand-in. Files are written from here, inside the sandbox,
so a link planted in a home cannot make the supervisor write outside it.
"""

import os
import sys

from runner.util.files import write_atomic
from runner.util.python import replace_process
from runner.util.wire import Wire


def main(args: list[str]) -> int:
    broker, harness, *arguments = args
    request = {"harness": harness, "args": arguments, "cwd": os.getcwd(), "tty": os.isatty(0)}
    try:
        wire = Wire.connect(broker)
        wire.send(request | {"env": dict(os.environ)})
        answer, _ = wire.receive()
        wire.close()
    except (OSError, EOFError):
        answer = {"error": "the run that this launcher belongs to is over"}
    if "error" in answer:
        print(f"cellrun: cannot start {harness}: {answer['error']}", file=sys.stderr)
        return 127
    os.makedirs(answer["config"], exist_ok=True)
    for path, content in answer["files"].items():
        os.makedirs(os.path.dirname(path), exist_ok=True)
        write_atomic(path, content, mode=0o600)
    try:
        return replace_process(answer["argv"], answer["env"])
    except OSError as error:
        print(f"cellrun: cannot start {answer['argv'][0]}: {error.strerror}", file=sys.stderr)
        return 127
