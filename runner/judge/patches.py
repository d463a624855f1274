"""Reading patches: the lines that they add, and the secrets among those."""

from __future__ import annotations

import re
from collections.abc import Iterator

_SECRETS = {
    "a private key": r"-----BEGIN (?:[A-Z]+ ){0,3}PRIVATE KEY",
    "an AWS access key": r"\b(?:AKIA|ASIA)[0-9A-Z]{16}\b(?<!EXAMPLE)",
    "a GitHub token": r"\b(?:gh[pousr]_[A-Za-z0-9]{36,}|github_pat_\w{40,})",
    "a model provider's key": r"(?<![\w-])sk-(?=[\w-]{0,40}\d)(?:ant-|proj-)?[\w-]{32,}",
    "a Slack token": r"\bxox[abprs]-\d[\w-]{12,}",
    "a Google API key": r"\bAIza[\w-]{35}",
    "a Stripe key": r"\b[sr]k_live_[A-Za-z0-9]{20,}",
}
_ANY_SECRET = re.compile("|".join(f"({each})" for each in _SECRETS.values()))


def added_lines(patch: str) -> Iterator[tuple[str, str]]:
    """Each with its file."""
    path, in_header = "", False
    for line in patch.split("\n"):
        if line.startswith(("diff ", "@@")):
            in_header = line.startswith("diff ")
        elif in_header and line.startswith("+++ "):
            path = line[4:].rstrip("\t").strip('"').removeprefix("b/")
        elif not in_header and line.startswith("+"):
            yield path, line[1:]


def secrets_in(patch: str) -> list[str]:
    kinds = list(_SECRETS)
    found = (
        f"{kinds[(secret.lastindex or 1) - 1]} in {path}"
        for path, line in added_lines(patch)
        for secret in _ANY_SECRET.finditer(line)
    )
    return list(dict.fromkeys(found))


def without_secrets(text: str) -> str:
    """Receipts get committed, so a citation must not repeat a key that the team let slip."""
    return _ANY_SECRET.sub("[a secret]", text)
