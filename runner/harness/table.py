"""The harnesses."""

from collections.abc import Iterable, Mapping

from runner.harness.base import Harness, Launch
from runner.harness.claude.harness import Claude
from runner.harness.codex.harness import Codex
from runner.harness.gemini.harness import Gemini
from runner.harness.opencode.harness import OpenCode
from runner.provider.base import TokenCount
from runner.provider.prices import Price, Prices, is_dearer

HARNESSES: dict[str, Harness] = {
    harness.name: harness for harness in (Claude(), Codex(), Gemini(), OpenCode())
}


MODEL_FREE = "model-free"


def harness_label(harnesses: Iterable[str]) -> str:
    """One that cellrun.kdl declares goes by its name."""
    labels = {HARNESSES[it].label.split()[0] if it in HARNESSES else it for it in harnesses}
    return "mixed" if len(labels) > 1 else next(iter(labels), MODEL_FREE)


def launch_usd(launch: Launch, tokens: TokenCount, prices: Prices) -> float | None:
    """What these tokens would cost today, with the model and the tier that a launch asks for."""
    model = launch.cli.price_model(launch.model, prices)
    return prices.today(tokens, model, launch.tier)


def tier_warning(launch: Launch) -> str | None:
    if not (launch.tier_is_default and is_dearer(launch.tier)):
        return None
    return (
        f"{launch.model} asks for the dearer {launch.tier} tier by default, and is priced so; "
        f"for the standard price, add {launch.cli.standard_tier}"
    )


def with_served_names(prices: Mapping[str, Price], launches: Iterable[Launch]) -> dict[str, Price]:
    """A price for `sonnet` or `name[1m]` holds for the model that such a launch is served by."""
    pinned, given = ((it.cli, it.model) for it in launches if it.model), Prices(prices)
    served = {
        name: price
        for harness, model in pinned
        if (price := given.override(model))
        for name in harness.priced_names(model)
    }
    return served | dict(prices)
