"""What the runner needs to know of a provider."""

import enum
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path


class LoginKind(enum.StrEnum):
    API_KEY = "api-key"
    SUBSCRIPTION = "subscription"
    GATEWAY = "gateway"
    """A server that the CLI's own settings name, with its own way to log in."""
    CLOUD = "cloud"
    SCRIPTED = "scripted"


@dataclass(frozen=True)
class Login:
    """Who pays. Only a launcher ever sees the credential."""

    kind: LoginKind
    source: str
    """Where it was found, fit to print."""
    credential: str | None = field(default=None, repr=False)
    file: Path | None = None
    """The operator's login file. A seat gets a copy that cannot be refreshed."""
    base_url: str | None = field(default=None, repr=False)
    env: Mapping[str, str] = field(default_factory=dict, repr=False)
    """More variables for the CLI: a gateway's settings, or a cloud's credentials."""
    settings: Mapping[str, object] = field(default_factory=dict, repr=False)
    """What the CLI's own configuration says of the server."""
    secrets: tuple[str, ...] = field(default=(), repr=False)
    """What else must be kept out of the evidence."""
    reads: tuple[Path, ...] = ()
    """Files that the CLI must be able to read, such as a client certificate."""
    hosts: tuple[str, ...] = ()
    """The servers that it needs, besides that of `base_url` and in place of the provider's."""
    configured: bool = False
    """The CLI itself would use it, whatever keys are set."""
    obstacle: str | None = None
    """Why it cannot be passed on to a seat."""

    @property
    def description(self) -> str:
        named = self.base_url and re.match(r"\w+://(?:[^/]*@)?([^/?#]+)", self.base_url)
        return f"{self.source}, through {named[1]}" if named else self.source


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

    @property
    def may_pass(self) -> bool:
        return self.kind in (ProviderErrorKind.RATE_LIMIT, ProviderErrorKind.OUTAGE)

    @property
    def is_about_the_account(self) -> bool:
        """Every later request would get it too, whoever made this one."""
        return not self.may_pass and self.kind is not ProviderErrorKind.NO_SUCH_MODEL


@dataclass(frozen=True)
class PlanWindow:
    """How much of a subscription's allowance is used, in one of its periods."""

    minutes: int
    used_percent: float
    resets_at: float | None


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
    tier: str | None = None
    """The service tier or speed that was asked for, if not the standard one."""
    cli_usd: float | None = None
    """What the CLI itself says that it cost."""
    thread: str = ""
    """The conversation that it belongs to, or `SIDE`."""

    @property
    def prompt_tokens(self) -> int:
        return self.input + self.cache_read + self.cache_write + self.cache_write_1h

    @property
    def is_blank(self) -> bool:
        """A model answered, and nobody said what that used."""
        return not (self.prompt_tokens or self.output or self.cli_usd)


SIDE = "side"
"""The thread of a request that is in no transcript, such as for a title or a compaction."""


@dataclass(frozen=True)
class TokenCount:
    """The three kinds of input do not overlap."""

    input: float = 0
    cache_write: float = 0
    cache_read: float = 0
    output: float = 0


class Provider:
    name: str
    """As genai-prices and receipts call it."""
    variables: tuple[str, ...] = ()
    """Globs for the operator's variables that must not reach a cell."""
    host: str
    own_models: str | None = None
    """What the ids of its own models hold, wherever they are served."""
    resells: bool = False
    """Its price list also has other makers' models, which we look up elsewhere."""
    key_variables: tuple[str, ...] = ()
    url_variable: str = ""
    api_path: str = ""
    """What a base URL ends in."""

    def makes(self, model: str) -> bool:
        return self.own_models is not None and self.own_models in model

    def url_in(self, environ: Mapping[str, str]) -> str | None:
        return environ.get(self.url_variable, "").strip() or None

    def logins(
        self, environ: Mapping[str, str], variable: str = "", kind: LoginKind = LoginKind.API_KEY
    ) -> list[Login]:
        """Those in the provider's own variables, or else in a `variable` that one CLI reads."""
        names, url = [variable] if variable else self.key_variables, self.url_in(environ)
        keys = {name: environ.get(name, "").strip() for name in names}  # As from a CRLF file.
        return [Login(kind, name, key, base_url=url) for name, key in keys.items() if key]


def kind_for_message(message: str) -> ProviderErrorKind | None:
    """For the errors that providers and gateways send with a status that says less, such as 400."""
    return next((kind for kind, words in _MESSAGES.items() if re.search(words, message)), None)


_MESSAGES = {
    ProviderErrorKind.BILLING: r"reached your specified (workspace )?API usage limits"
    r"|budget_exceeded|Budget has been exceeded|ExceededBudget",
    ProviderErrorKind.NO_SUCH_MODEL: r"model is not supported|model_not_found|Invalid model name",
}


def kind_for_status(status: object) -> ProviderErrorKind | None:
    return _STATUSES.get(status) if isinstance(status, int) else None


_STATUSES = {
    401: ProviderErrorKind.LOGIN,
    402: ProviderErrorKind.BILLING,
    403: ProviderErrorKind.LOGIN,
    404: ProviderErrorKind.NO_SUCH_MODEL,
    429: ProviderErrorKind.RATE_LIMIT,
}


def special_tier(tier: object) -> str | None:
    return None if tier in (None, "", "default", "auto", "standard", "normal") else str(tier)
