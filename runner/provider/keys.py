"""The variables in which tools look for the key of some model provider."""

_SELLERS = (
    *("AI_GATEWAY", "ANTHROPIC", "AZURE", "AZURE_OPENAI", "BASETEN", "CEREBRAS", "CODESTRAL"),
    *("COHERE", "DASHSCOPE", "DEEPINFRA", "DEEPSEEK", "FIREWORKS", "FIREWORKS_AI", "GEMINI"),
    *("GOOGLE", "GOOGLE_GENERATIVE_AI", "GROK", "GROQ", "HUGGINGFACE", "KIMI", "LITELLM", "LLM"),
    *("MINIMAX", "MISTRAL", "MOONSHOT", "NEBIUS", "NVIDIA", "NVIDIA_NIM", "OLLAMA", "OPENAI"),
    *("OPENCODE", "OPENROUTER", "PERPLEXITY", "PERPLEXITYAI", "SAMBANOVA", "TOGETHER"),
    *("TOGETHERAI", "XAI", "ZAI", "ZHIPU", "AMP", "CURSOR", "FACTORY"),
)
MODEL_KEYS = (
    *(f"{seller}_API_KEY" for seller in _SELLERS),
    *("AIDER_*API_KEY", "AWS_BEARER_TOKEN_BEDROCK", "CO_API_KEY", "COPILOT_GITHUB_TOKEN"),
)
"""Globs. A rehearsal is free, so it gives none of these to a cell, whatever `pass-env` says."""
