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
_MADE_UP = re.compile(
    r"(?i)example|fake|dummy|placeholder|invented|redacted|x{8}|[-_]your[-_]|[-_]here$|change-?me"
    r"|replace[-_]?(?:me|with)"
)
_KEY_BODY = re.compile(r"[A-Za-z0-9+/]{32,}+(?!\.\.\.|\u2026)")
_BODY_WITHIN = 400
"""Characters after a private key's first line, which leaves room for its headers."""


def find_keys(text: str) -> Iterator[tuple[str, re.Match[str]]]:
    """Each with its kind. One that says it is made up is left out."""
    for what, pattern in _SECRET_PATTERNS.items():
        for found in pattern.finditer(text):
            before = text[max(0, found.start() - 2) : found.start()]
            within_a_word = before[-1:].isalnum() and before[:1] != "\\"
            is_empty = found[0].startswith("-----") and not _has_a_body(text, found.end())
            if not (within_a_word or is_empty or _MADE_UP.search(found[0])):
                yield what, found


def without_secrets(text: str) -> str:
    """Findings and citations quote text, and end up in receipts and public logs."""
    for _, found in list(find_keys(text)):
        text = text.replace(found[0], f"{found[0][:4]}***")
    return text


def _has_a_body(text: str, start: int) -> bool:
    """A text that stops after the first line, as one line of a diff does, may have one."""
    rest = text[start : start + _BODY_WITHIN]
    if not re.sub(r"\\[nr]|[\s\"'+,\\]", "", rest):
        return True
    body = _KEY_BODY.search(rest.partition("-----")[0])
    return bool(body and not body[0].islower() and not _MADE_UP.search(body[0]))
