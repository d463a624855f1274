"""The providers, and the dialects that the scripted server speaks."""

from runner.provider.anthropic import Anthropic, Messages
from runner.provider.chat import ChatCompletions
from runner.provider.google import GenerateContent, Google
from runner.provider.openai import OpenAI, Responses

PROVIDERS = (Anthropic(), OpenAI(), Google())
DIALECTS = (Messages(), Responses(), GenerateContent(), ChatCompletions())
