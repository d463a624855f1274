"""The providers, and the dialects that the scripted server speaks."""

from runner.provider.anthropic import Anthropic, Messages
from runner.provider.chat import ChatCompletions
from runner.provider.openai import OpenAI, Responses

PROVIDERS = (Anthropic(), OpenAI())
DIALECTS = (Messages(), Responses(), ChatCompletions())
