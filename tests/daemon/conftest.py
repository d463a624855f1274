import os
import textwrap

import pytest

from runner.tools import st2
from tests.support import Result


@pytest.fixture
def net(bus, monkeypatch, capfd):
    """A lab whose catalog has the host `lab`. `here` runs `st2` in this process, to save time."""

    def declare(name, body, file="agent.kdl", host="lab"):
        path = bus.catalog / "agents" / host / name / file
        path.parent.mkdir(parents=True, exist_ok=True)
        text = textwrap.dedent(body)
        path.write_text(f'agent "{name}" {{\n{text}\n}}\n' if file.endswith(".kdl") else text)
        return path

    def here(*args):
        with monkeypatch.context() as patch:
            patch.setattr(os, "environ", dict(bus.env))
            code = st2.main([str(each) for each in args])
        return Result(code, *capfd.readouterr())

    bus.declare, bus.here = declare, here
    bus.st2 = lambda *args, **options: bus.run(["st2", *args, "--host", "lab"], **options)
    bus.record = lambda task: bus.home / ".local/state/st2/lab/exec" / f"{task}.pid"
    return bus
