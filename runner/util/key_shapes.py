"""Recognising keys and access tokens by their shape."""

import re
from collections.abc import Iterator

# Each pattern starts with a literal, which the regex engine finds quickly.
_SECRETS = {
    "an Anthropic key": r"sk-ant-[a-z]{2,8}\d\d-[\w-]{20,}",
    "an OpenAI key": r"sk-(?:(?:proj|svcacct|admin)-[\w-]{32,}|[A-Za-z0-9]{40,})",
    "a GitHub token": r"g(?:h[pousr]_[A-Za-z0-9]{36,}|ithub_pat_\w{40,})",
    "a GitLab token": r"glpat-[\w-]{20,}",
    "an AWS access key": r"A[KS]IA[A-Z0-9]{16}(?![A-Za-z0-9+/])",
    "a Google API key": r"AIza[\w-]{35}(?![\w+/-])",
    "a Slack token": r"xox[abprs]-\d{6,}-[\w-]{10,}",
    "a Stripe live key": r"sk_live_[A-Za-z0-9]{24,}",
    "an npm token": r"npm_[A-Za-z0-9]{36}\b",
    "a Hugging Face token": r"hf_[A-Za-z]{34}\b",
    "a private key": r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY(?: BLOCK)?-----",
}
_SECRET_PATTERNS = {what: re.compile(pattern, re.ASCII) for what, pattern in _SECRETS.items()}
_MADE_UP = re.compile(r"(?i)example|fake|dummy|placeholder|invented|redacted|x{8}")


def find_keys(text: str) -> Iterator[tuple[str, re.Match[str]]]:
    """Each with its kind. One that says it is made up is left out."""
    for what, pattern in _SECRET_PATTERNS.items():
        for found in pattern.finditer(text):
            before = text[max(0, found.start() - 2) : found.start()]
            within_a_word = before[-1:].isalnum() and before[:1] != "\\"
            if not within_a_word and not _MADE_UP.search(found[0]):
                yield what, found


def without_secrets(text: str) -> str:
    """Findings and citations quote text, and end up in receipts and public logs."""
    for _, found in list(find_keys(text)):
        text = text.replace(found[0], f"{found[0][:4]}***")
    return text
