"""The turns of a stand-in, and its journal of them."""

from __future__ import annotations

import os
import signal
import time

from runner.util import quickjson
from runner.util.text import printable

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any
# xtrace would leave out redirections. The last argument keeps the script's own `$_`.
_TRACED = (
    "cellrun_trace=$1; shift; set -T; "
    """trap '{ printf "%s %s %s\\n%s\\0%.0s" "${EPOCHREALTIME-}" "${#BASH_SOURCE[@]}" "${PWD-}" """
    """"$BASH_COMMAND" "$_" >>"$cellrun_trace" || : "$_"; } 2>/dev/null' DEBUG; """
    '. "$0"'
)


class Player:
    def __init__(self, part: dict[str, Any]) -> None:
        self.part = part
        self._turns = 0

    def note(self, kind: str, /, **fields: object) -> None:
        row = {"type": kind, "at": time.time(), **fields}
        with open(self.part["journal"], "a", encoding="utf-8") as journal:
            journal.write(quickjson.dumps(row) + "\n")

    def begin_turn(self, prompt: str) -> bool:
        """False if the scripted provider refuses it. A refusal that passes is only a retry."""
        self.note("prompt", text=prompt)
        self._turns += 1
        failure = self.part["failure"]
        lasts = failure and failure["times"] is None and not failure["sub_agents"]
        if lasts and self._turns > failure["after"]:
            self.note("refused", kind=failure["kind"], until=failure["until"])
            return False
        if self.part["tokens"]:
            self.note("usage", model=self.part["model"], **self.part["tokens"])
        return True

    def take_turn(self, prompt: str) -> None:
        """Each note is followed by output, which is the supervisor's cue to read the journal."""
        accepted = self.begin_turn(prompt)
        print(f"> {printable(prompt)}", flush=True)
        code = _run(self.part["script"]) if accepted and self.part["script"] else None
        self.note("end", script=self.part["script"], exit=code)
        print(f"[the script exited {code}]" if code else "[idle]", flush=True)


def _run(script: str) -> int:
    pid = os.posix_spawnp(
        "bash",
        traced(script, os.environ.get("TMPDIR", "/tmp")),
        os.environ,
        file_actions=[(os.POSIX_SPAWN_OPEN, 0, os.devnull, os.O_RDONLY, 0)],
        setsigdef=(signal.SIGPIPE, signal.SIGXFSZ),
    )
    return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])


def trace_file(folder: str, seat: str) -> str:
    return os.path.join(folder, f".{seat}.trace")


def traced(script: str, temporary: str) -> list[str]:
    """The command line of one turn. A script is named after its seat."""
    seat = os.path.basename(script).removesuffix(".sh")
    return ["bash", "-c", _TRACED, script, trace_file(temporary, seat)]
