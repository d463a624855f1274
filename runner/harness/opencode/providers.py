"""Who serves a model that is named `provider/model`."""

import re

from runner.provider.base import Provider
from runner.provider.table import PROVIDERS

CLOUDS = (
    *("amazon-bedrock", "azure", "azure-cognitive-services"),
    *("google-vertex", "google-vertex-anthropic"),
)
"""OpenCode would look for the machine's own credentials for these."""
COMPATIBLE = "@ai-sdk/openai-compatible"

_WELL_KNOWN = {
    "alibaba": ("DASHSCOPE_API_KEY", "dashscope-intl.aliyuncs.com"),
    "cerebras": ("CEREBRAS_API_KEY", "api.cerebras.ai"),
    "deepinfra": ("DEEPINFRA_API_KEY", "api.deepinfra.com"),
    "deepseek": ("DEEPSEEK_API_KEY", "api.deepseek.com"),
    "fireworks-ai": ("FIREWORKS_API_KEY", "api.fireworks.ai"),
    "groq": ("GROQ_API_KEY", "api.groq.com"),
    "minimax": ("MINIMAX_API_KEY", "api.minimax.io"),
    "mistral": ("MISTRAL_API_KEY", "api.mistral.ai"),
    "moonshotai": ("MOONSHOT_API_KEY", "api.moonshot.ai"),
    "nvidia": ("NVIDIA_API_KEY", "integrate.api.nvidia.com"),
    "ollama-cloud": ("OLLAMA_API_KEY", "ollama.com"),
    "opencode": ("OPENCODE_API_KEY", "opencode.ai"),
    "openrouter": ("OPENROUTER_API_KEY", "openrouter.ai"),
    "togetherai": ("TOGETHER_API_KEY", "api.together.xyz"),
    "xai": ("XAI_API_KEY", "api.x.ai"),
    "zai": ("ZHIPU_API_KEY", "api.z.ai"),
}
"""The key's variable and the host. OpenCode's own catalog has the rest."""
KNOWN = (*(provider.name for provider in PROVIDERS), *_WELL_KNOWN)


class OtherProvider(Provider):
    """One that only OpenCode reaches. It has no host unless it is well known."""

    api_path = "/v1"

    def __init__(self, name: str) -> None:
        variable, self.host = _WELL_KNOWN.get(name, ("", ""))
        self.name, self.key_variables = name, (variable,) if variable else ()


def provider_named(name: str) -> Provider:
    return next((it for it in PROVIDERS if it.name == name), None) or OtherProvider(name)


def own_variable(provider: str, what: str) -> str:
    """Such as OPENCODE_LOCAL_BASE_URL."""
    return f"OPENCODE_{re.sub('[^A-Z0-9]', '_', provider.upper())}_{what}"


def in_full(model: str, provider: Provider) -> str:
    """A bare name is taken to be served by its maker, or else by `provider`."""
    if "/" in model or "$" in model:
        return model
    return f"{next((it for it in PROVIDERS if it.makes(model)), provider).name}/{model}"
