"""The providers. A new one is a module and an entry here."""

from runner.provider.anthropic import Anthropic
from runner.provider.openai import OpenAI

PROVIDERS = (Anthropic(), OpenAI())
