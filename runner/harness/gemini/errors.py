"""What an error of Google's means. Its status says little: 429 is also a quota, and no credit."""

import re

from runner.provider.base import (
    ProviderError,
    ProviderErrorKind,
    kind_for_message,
    kind_for_status,
)

_LONGEST_RETRY = 300
"""Seconds. Told to wait for longer, the CLI stops at its dialog about the quota."""
_WORDS = {
    ProviderErrorKind.LOGIN: r"API_KEY_INVALID|API key (not valid|expired)"
    r"|location is not supported",
    ProviderErrorKind.BILLING: r"(?i)spend(ing)?\s+cap\b|credits are depleted|BILLING_DISABLED"
    r"|enable billing",
    ProviderErrorKind.QUOTA: r"quotaId\W+\w*(PerDay|Daily)|daily quota|limit:\s*0(?!\.?\d)",
}
_STATUS = re.compile(r'"code\\*":\s*(\d{3})\b')
_RETRY_AFTER = re.compile(r"(?:retryDelay\W+|retry in )(\d+(?:\.\d+)?)s")
_MESSAGE = re.compile(r'"message":\s*"((?:[^"\\]|\\.)+)"')
_ADVICE_ON_429 = "To increase your limits"


def provider_error(said: str, status: int, at: float) -> ProviderError | None:
    """None if the request itself was at fault. With a status of 0, the text must tell it."""
    if not status and (found := _STATUS.search(said)):
        status = int(found[1])
    status = status or (429 if _ADVICE_ON_429 in said else 0)
    kind = next((kind for kind, words in _WORDS.items() if re.search(words, said)), None)
    kind = kind or kind_for_message(said)
    wait = float(found[1]) if (found := _RETRY_AFTER.search(said)) else 0
    if wait > _LONGEST_RETRY:
        return ProviderError(kind or ProviderErrorKind.QUOTA, message_in(said), at + wait)
    if kind is None and status in (400, 413):
        return None
    kind = kind or kind_for_status(status) or ProviderErrorKind.OUTAGE
    return ProviderError(kind, message_in(said))


def message_in(said: str) -> str:
    return found[1] if (found := _MESSAGE.search(said)) else said
