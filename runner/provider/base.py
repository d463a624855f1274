"""What the runner needs to know of a provider."""

import enum
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar

from runner.provider.dialect import Dialect


class LoginKind(enum.StrEnum):
    API_KEY = "api-key"
    SUBSCRIPTION = "subscription"
    SCRIPTED = "scripted"


@dataclass(frozen=True)
class Login:
    """Who pays. Only a launcher ever sees the credential."""

    kind: LoginKind
    source: str
    """Where it was found, fit to print."""
    credential: str | None = field(default=None, repr=False)
    file: Path | None = None
    """A login file to link. A copy would log its owner out at the first refresh."""
    base_url: str | None = None


class ProviderErrorKind(enum.StrEnum):
    """A provider's failure, after the CLI has given up retrying."""

    LOGIN = "login"
    QUOTA = "quota"
    RATE_LIMIT = "rate-limit"
    BILLING = "billing"
    OUTAGE = "provider-outage"
    NO_SUCH_MODEL = "model-unavailable"


@dataclass(frozen=True)
class ProviderError:
    kind: ProviderErrorKind
    message: str
    resets_at: float | None = None


@dataclass(frozen=True)
class ModelCall:
    """One model request. The four kinds of input do not overlap; reasoning is part of output."""

    model: str
    at: float
    input: int = 0
    cache_read: int = 0
    cache_write: int = 0
    cache_write_1h: int = 0
    output: int = 0
    reasoning: int = 0


@dataclass(frozen=True)
class TokenCount:
    """The three kinds of input do not overlap."""

    input: float = 0
    cache_write: float = 0
    cache_read: float = 0
    output: float = 0


class Provider:
    name: ClassVar[str]
    """As genai-prices and receipts call it."""
    variables: ClassVar[str]
    """A glob for the operator's variables that must not reach a cell."""
    key_variables: ClassVar[tuple[str, ...]]
    url_variable: ClassVar[str]
    api_path: ClassVar[str] = ""
    """What a base URL ends in."""
    dialect: ClassVar[Dialect]

    def logins(
        self, environ: Mapping[str, str], variable: str = "", kind: LoginKind = LoginKind.API_KEY
    ) -> list[Login]:
        """Those in the provider's own variables, or else in a `variable` that one CLI reads."""
        names, url = [variable] if variable else self.key_variables, environ.get(self.url_variable)
        return [Login(kind, key, environ[key], base_url=url) for key in names if environ.get(key)]


def kind_for_status(status: object) -> ProviderErrorKind | None:
    return _STATUSES.get(status) if isinstance(status, int) else None


_STATUSES = {
    401: ProviderErrorKind.LOGIN,
    402: ProviderErrorKind.BILLING,
    403: ProviderErrorKind.LOGIN,
    404: ProviderErrorKind.NO_SUCH_MODEL,
    429: ProviderErrorKind.RATE_LIMIT,
}
