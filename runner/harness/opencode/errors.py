"""What an error in OpenCode's journal means, whichever provider sent it."""

import re

from runner.harness.session import Row, row_in
from runner.provider.base import ProviderError, ProviderErrorKind, kind_for_message, kind_for_status

_WORDS = {
    ProviderErrorKind.QUOTA: r"usage_limit_reached|UsageLimitError|PerDay",
    ProviderErrorKind.BILLING: r"insufficient_quota|spend_limit_exceeded|credit balance is too low",
    ProviderErrorKind.LOGIN: r"API_KEY_INVALID|ProviderAuthError",
    ProviderErrorKind.NO_SUCH_MODEL: r"Model not found|not a valid model",
}
_REFUSALS = r"ContentFilterError|invalid_prompt|(cyber|bio)_policy|policy_violation"
_THE_TEAMS_OWN = ("ContextOverflowError", "MessageOutputLengthError", "StructuredOutputError")
_BAD_REQUESTS = (400, 413, 422)


def message_of(row: Row) -> str:
    body = str(row.get("body") or "")
    error = row_in(body.encode()).get("error")
    said = error.get("message") if isinstance(error, dict) else error
    return str(said or row.get("message") or body or row.get("name") or row.get("status"))[:500]


def is_a_refusal(row: Row) -> bool:
    """The model declined, or a filter did so for it."""
    return bool(re.search(_REFUSALS, _all_of(row)))


def provider_error(row: Row) -> ProviderError | None:
    """None for one that comes of what the team did. Any that is not known to is the rig's."""
    text = _all_of(row)
    named = next((kind for kind, words in _WORDS.items() if re.search(words, text)), None)
    full = ProviderErrorKind.QUOTA if row.get("plan") == "rejected" else None
    kind = full or named or kind_for_message(text) or kind_for_status(row.get("status"))
    if not kind and (row.get("name") in _THE_TEAMS_OWN or row.get("status") in _BAD_REQUESTS):
        return None
    return ProviderError(kind or ProviderErrorKind.OUTAGE, message_of(row))


def _all_of(row: Row) -> str:
    return " ".join(str(row.get(field) or "") for field in ("name", "message", "body"))
