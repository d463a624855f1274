"""One list of a CLI's requests from its two records of them: telemetry, and its transcripts."""

from collections import defaultdict, deque
from collections.abc import Sequence
from dataclasses import dataclass, replace

from runner.provider.base import ModelCall

_CLOCK_SLACK = 2.0


@dataclass(frozen=True)
class Merged:
    calls: list[ModelCall]
    disputed: int
    """How many of them the telemetry lacks, or shows as smaller than the transcript does."""


def merge_records(metered: Sequence[ModelCall], recorded: Sequence[ModelCall]) -> Merged:
    """Every request once. A transcript may lack a request, or the end of its output.

    The two share no request id behind a gateway, so a request is known by its input. Some gateways
    tell the input only at the end of a reply; those requests are paired in order of time.
    """
    calls, disputed = list(metered), 0
    by_input: defaultdict[tuple[str, int], deque[int]] = defaultdict(deque)
    for index, call in enumerate(calls):
        by_input[call.thread, call.prompt_tokens].append(index)
    pairs: list[tuple[int, ModelCall]] = []
    unpaired: list[ModelCall] = []
    for call in recorded:
        if same := by_input.get((call.thread, call.prompt_tokens)):
            pairs.append((same.popleft(), call))
        else:
            unpaired.append(call)
    by_time: defaultdict[str, deque[int]] = defaultdict(deque)
    for index in sorted(index for left in by_input.values() for index in left):
        by_time[calls[index].thread].append(index)
    for call in sorted(unpaired, key=lambda call: call.at):
        later = by_time[call.thread]
        while later and calls[later[0]].at < call.at - _CLOCK_SLACK:
            later.popleft()
        if later:
            pairs.append((later.popleft(), call))
        else:
            calls.append(call)
            disputed += 1
    for index, call in pairs:
        told = calls[index]
        if call.prompt_tokens > told.prompt_tokens:
            calls[index] = replace(call, tier=told.tier, cli_usd=told.cli_usd)
        if (output := max(call.output, told.output)) != calls[index].output:
            calls[index] = replace(calls[index], output=output)
        disputed += calls[index] is not told
    return Merged(calls, disputed)
