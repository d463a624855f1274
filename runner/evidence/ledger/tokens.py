"""The token counts of `usage_json`. As in st2's rows: flat for one harness, or an object each."""

from collections.abc import Sequence
from typing import Annotated, Any

import msgspec

from runner.evidence.usage import SeatUsage
from runner.harness.table import HARNESSES, harness_label
from runner.provider.base import TokenCount

Amount = Annotated[float, msgspec.Meta(ge=0, lt=1e15)]

_WRITTEN = (
    *("calls", "input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens"),
    "output_tokens",
)


class StoredTokens(msgspec.Struct, frozen=True, gc=False):
    """A subclass may add a field for each harness, which holds that harness's counts."""

    input_tokens: Amount | None = None
    cached_input_tokens: Amount | None = None
    """st2 wrote Codex's usage in OpenAI's terms, where these are a part of the input."""
    cache_creation_input_tokens: Amount | None = None
    cache_read_input_tokens: Amount | None = None
    output_tokens: Amount | None = None

    def by_harness(self, label: str) -> dict[str, TokenCount]:
        """`label` is the row's `harness`, which says whose the flat counts are."""
        parts = {name: part for name in HARNESSES if (part := getattr(self, name, None))}
        alone = {name: self for name in HARNESSES if harness_label([name]) == label}
        return {name: part.count() for name, part in (parts or alone).items()}

    def count(self) -> TokenCount:
        cached = self.cached_input_tokens or 0
        return TokenCount(
            input=max(0, (self.input_tokens or 0) - cached),
            cache_write=self.cache_creation_input_tokens or 0,
            cache_read=(self.cache_read_input_tokens or 0) + cached,
            output=self.output_tokens or 0,
        )


def token_fields(harnesses: Sequence[str], spenders: Sequence[SeatUsage]) -> dict[str, Any]:
    def total(chosen: Sequence[SeatUsage]) -> dict[str, int]:
        return {name: sum(getattr(each, name) for each in chosen) for name in _WRITTEN}

    if len(harnesses) < 2:
        return total(spenders)
    counted = filter(HARNESSES.__contains__, harnesses)
    return {name: total([each for each in spenders if each.harness == name]) for name in counted}
