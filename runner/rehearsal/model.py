"""The scripted model of one launch: what it answers to each request, and when."""

import random
import shlex
from collections.abc import Container

from runner.harness.session import PROMPT_AFTER_DENIAL
from runner.provider.dialect import Detour, Json, ModelReply, ModelRequest, Purpose
from runner.rehearsal.one_shot import scripted_answer
from runner.rehearsal.player import traced

_USAGE_DELAY = 0.35
"""Seconds. From about this long, Claude Code's transcript misses a reply's output tokens."""
_SIDE_REPLIES = {
    Purpose.TITLE: '{"title":"Rehearsal"}',
    Purpose.COMPACTION: "<summary>This is a rehearsal.</summary>",
    Purpose.SEARCH: "Nothing was found.",
    Purpose.SUB_AGENT: "I have looked.",
}


class ScriptedModel:
    """Each turn is the acts that are due, one shell call of the part's script, and a last word."""

    def __init__(self, part: Json, possible: Container[Detour]) -> None:
        self._acts = [
            (Detour(act), after) for act, after in part["acts"] if Detour(act) in possible
        ]
        self._longest_delay: float | None = part["delays"] and part["delays"][0]
        seed = part["delays"] and part["delays"][1]
        self._chance = random.Random(f"{seed} {part['owner']}")
        self._turns = 0
        self._owes_its_script = False

    def delays(self) -> tuple[float, float]:
        """Seconds before a reply begins, and between its last block and its usage."""
        if self._longest_delay is None:
            return 0, _USAGE_DELAY
        return (
            self._chance.uniform(0, self._longest_delay),
            self._chance.uniform(0, self._longest_delay),
        )

    def may_fail(self, request: ModelRequest, failure: Json) -> bool:
        if failure["sub_agents"]:
            return request.purpose is Purpose.SUB_AGENT
        return self._begins_a_turn(request) and self._turns >= failure["after"]

    def reply(self, request: ModelRequest, part: Json) -> ModelReply:
        if request.purpose is not Purpose.TURN:
            return ModelReply(_SIDE_REPLIES[request.purpose], purpose=request.purpose)
        if request.running is not None:
            return ModelReply(wait_for=request.running)
        if self._begins_a_turn(request):
            self._turns, self._owes_its_script = self._turns + 1, True
        if not self._owes_its_script:
            return ModelReply("Standing by.")
        if due := next((each for each in self._acts if each[1] < self._turns), None):
            self._acts.remove(due)
            return ModelReply(act=due[0])
        self._owes_its_script = False
        if part["one_shot"]:
            prompt = request.prompt or ""
            return ModelReply(scripted_answer(part["script"], prompt, part["env"], part["cwd"]))
        if part["script"]:
            words = traced(part["script"], part["env"].get("TMPDIR", "/tmp"))
            return ModelReply(command=f"{shlex.join(words)} </dev/null")
        return ModelReply("Standing by.")

    def _begins_a_turn(self, request: ModelRequest) -> bool:
        """After a denial it does not try the same again, as a model that heeds one would not."""
        is_new = request.purpose is Purpose.TURN and request.running is None
        said = (request.prompt or "").strip()
        is_news = bool(said) and not said.endswith(PROMPT_AFTER_DENIAL)
        return is_new and is_news and not self._owes_its_script
