"""The harnesses."""

from collections.abc import Iterable

from runner.harness.base import Harness
from runner.harness.claude.harness import Claude
from runner.harness.codex.harness import Codex

HARNESSES: dict[str, Harness] = {harness.name: harness for harness in (Claude(), Codex())}


MODEL_FREE = "model-free"


def harness_label(harnesses: Iterable[str]) -> str:
    labels = {HARNESSES[name].label.split()[0] for name in harnesses}
    return "mixed" if len(labels) > 1 else next(iter(labels), MODEL_FREE)
