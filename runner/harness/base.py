"""What the runner needs to know of a harness."""

from __future__ import annotations

import abc
import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar

from runner.harness.intent import Brief, HookTerms, Intent
from runner.harness.session import Row, Session
from runner.harness.transcript import Transcript
from runner.provider.base import Login, LoginKind, Provider, TokenCount
from runner.provider.prices import Prices
from runner.util.errors import UserError, suggestion


@dataclass(frozen=True)
class Launch:
    """A harness's command line, understood."""

    cli: Harness
    """As it is with this model: see `Harness.for_model`."""
    args: tuple[str, ...]
    model: str | None = None
    effort: str | None = None
    prompt: str | None = None
    one_shot: bool = False
    utility: bool = False
    """It calls no model, like `--version` or `login status`."""
    own_sandbox: bool = False
    """The CLI will confine its commands itself, and may ask for approval."""
    folder: str | None = None
    """Where it works, if not where it was started."""
    json_output: bool = False
    answer_file: str | None = None
    tier: str | None = None
    """The service tier or speed that it asks for, if not the standard one."""
    tier_is_default: bool = False
    """Nothing in the command line asks for that tier: the model comes with it."""

    @property
    def harness(self) -> str:
        return self.cli.name


@dataclass(frozen=True)
class Setup:
    """What a launcher does before it becomes the CLI."""

    args: Sequence[str]
    env: Mapping[str, str]
    files: Mapping[Path, str]
    wrapper: Sequence[str] = ()
    """A command to run the CLI through."""


@dataclass(frozen=True)
class Site:
    """Where and how a launch runs."""

    config: Path
    """The private folder that replaces the CLI's own."""
    trusted: Sequence[Path]
    """The folder that it works in, those above it, and any main worktree."""
    login: Login
    facts: str
    """What the CLI printed for `facts_args`."""
    meter_url: str | None = None
    """Where to export its requests. None for a launch that calls no model."""
    first_life: bool = False
    """It is a seat's first launch, so nothing that is broken can be the team's doing."""
    instructions: str = ""
    hooks: Mapping[str, list[Row]] = field(default_factory=dict)
    """Both go into the private folder, and add to what the workspace holds."""
    env: Mapping[str, str] = field(default_factory=dict)
    """What the launch has from its seat. `Setup.env` goes over it."""
    program: Path | None = None
    """The real CLI."""


@dataclass(frozen=True)
class Contract:
    """What a workspace must hold for a seat to know its persona and the bus."""

    loaders: tuple[str, ...]
    """The files that the CLI reads unasked, the usual one first."""
    hook_file: str | None
    events: tuple[str, ...]
    """Those that need a hook. The harness's `hooks` module is what their scripts run."""
    persona: str | None = None
    """The file that a loader must import, if the CLI follows imports."""
    reads_above_repository: bool = False
    rules_folder: str | None = None
    """A folder of further instructions, which may import files."""
    waking_hooks: tuple[str, ...] = ()
    """The events whose hook must be marked as able to wake the model."""
    trust_flag: str | None = None
    """Without this flag, the CLI asks before it runs any hook."""
    reads_one_loader: bool = False
    """Of those in one folder, it reads only the last."""
    shared_hook_file: str | None = None
    """A second file that may hold hooks."""
    project_variable: str | None = None
    """It tells a hook which folder the CLI works in."""
    plain_settings: tuple[str, ...] = ("$schema", "description", "hooks")
    """The keys of a hook file that a swap to another harness can do without."""
    extras: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """By kind, the other files of a workspace that the CLI reads unasked."""
    mcp_files: tuple[str, ...] = ()
    mcp_key: str = ""
    """One of those files declares MCP servers if it holds this text."""
    in_st2s_set: bool = False
    """Its hook scripts are among those that st2 installs. Cells count on just that set."""
    hook_terms: HookTerms = field(default_factory=HookTerms)


SETTINGS = "settings"
"""The kind, among `Contract.extras`, of the files that may hold nothing but MCP servers."""
ANSWER = "answer.txt"
EXPORT_EVERY_MS = "50"
"""How long a CLI may hold back a request's telemetry. A budget can act no sooner."""

_KINDS = {
    LoginKind.API_KEY: "an API key",
    LoginKind.SUBSCRIPTION: "a subscription",
    LoginKind.GATEWAY: "a gateway",
    LoginKind.CLOUD: "a cloud login",
}


class NoLoginError(UserError):
    """The operator has none at all for this CLI."""


class Harness(abc.ABC):
    """Two are equal if one login serves both."""

    name: str
    """The command."""
    label: str
    provider: Provider
    is_built_in: ClassVar[bool] = True
    """If not, cellrun.kdl declares it, and cellrun can neither script its model nor price it."""
    package: ClassVar[str]
    tested_version: ClassVar[str]
    usual_model: ClassVar[str]
    efforts: ClassVar[tuple[str, ...]]
    trial_args: ClassVar[tuple[str, ...]]
    """With a model, the cheapest launch that can run a command."""
    trial_model: ClassVar[str]
    trial_tokens: ClassVar[TokenCount]
    """What `doctor --live` uses with these, at most."""
    pin_flags: ClassVar[tuple[str, str]]
    """How to pin the model and the effort, as a hint shows it."""
    added_options: ClassVar[tuple[str, ...]] = ()
    """The options that are cellrun's own: `setup` takes them off the command line."""
    aliases: ClassVar[str] = r"default|best|.*-latest"
    """A pattern for the model names that mean another model with each release."""
    prior: ClassVar[TokenCount] = TokenCount(
        (12_690_369 - 11_815_168) / 17, 0, 11_815_168 / 17, 101_864 / 17
    )
    """What a seat is expected to use, until the ledger knows better.

    This is Codex's mean seat in the public compoundingtech/evals run of 2026-07-28.
    """
    contract: ClassVar[Contract]
    how_to_log_in: str
    session: ClassVar[type[Session]]
    transcript: ClassVar[type[Transcript]]
    home_files: ClassVar[tuple[tuple[str, str], ...]] = ()
    """The name and text of each file that every private home holds, for scripts that edit it."""
    shown_to_judges: ClassVar[tuple[str, ...]] = ()
    """Folders of a seat's home whose entries appear in the judges' home too."""
    config_name: ClassVar[str]
    """The CLI's folder in a home."""
    variables: ClassVar[tuple[str, ...]]
    """Patterns for the operator's variables that must not reach a cell."""
    subscription_variable: ClassVar[str] = ""
    """Where the CLI takes a subscription's token from, if it does."""
    unconfined_flag: ClassVar[str] = ""
    """What turns the CLI's own sandbox off."""
    sandbox_check: ClassVar[tuple[str, ...]] = ()
    """A free command that exits 0 if the CLI's own sandbox works."""
    facts_args: ClassVar[tuple[str, ...]] = ()
    """A free command whose output `setup` needs, if any."""
    install_marker: ClassVar[str] = ""
    """A file that stands beside its `bin` folder, if it needs more than that folder."""
    start_up_hosts: ClassVar[tuple[str, ...]] = ()
    """What it calls as it starts, can do without, and cannot be told not to call."""
    standard_tier: ClassVar[str] = ""
    """What turns off a dearer tier that a model comes with."""
    time_to_boot: ClassVar[float] = 60.0
    """Seconds in which a seat must become ready, even on a loaded machine."""

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Harness) and hash(self) == hash(other)

    def __hash__(self) -> int:
        return hash((self.name, self.provider.name))

    def for_model(self, model: str | None) -> Harness:
        """A CLI that has many providers gives a copy of itself with that model's."""
        return self

    def for_each_provider(self, environ: Mapping[str, str]) -> list[Harness]:
        """A CLI that has many providers gives a copy for each that the operator has set up."""
        return [self]

    def chooses_a_provider(self, model: str) -> bool:
        """Whether this name says who is to serve the model, so that any launch can take it."""
        return False

    def new_session(self, config: Path) -> Session:
        return self.session(config)

    @abc.abstractmethod
    def read_launch(self, args: Sequence[str]) -> Launch: ...

    def without_terminal(self, args: Sequence[str]) -> Sequence[str]:
        """What a command line amounts to when its input is a pipe or a file."""
        return args

    @abc.abstractmethod
    def pinned(self, args: Sequence[str], model: str | None, effort: str | None) -> list[str]:
        """The same command line with this model and this effort. None leaves one as it is."""

    @abc.abstractmethod
    def read_intent(self, launch: Launch) -> Intent: ...

    @abc.abstractmethod
    def args_for(self, intent: Intent) -> list[str]:
        """All but its `instructions`, which go into a `Brief`."""

    @abc.abstractmethod
    def logins(self, environ: Mapping[str, str]) -> list[Login]:
        """The operator's logins, best first."""

    @abc.abstractmethod
    def login_check(self, login: Login) -> tuple[str, ...] | None:
        """Arguments that exit 0 when the CLI sees `login`, if it can be asked."""

    @abc.abstractmethod
    def operator_paths(self, environ: Mapping[str, str]) -> list[Path]:
        """The operator's own settings and history."""

    @abc.abstractmethod
    def setup(self, launch: Launch, site: Site) -> Setup: ...

    @abc.abstractmethod
    def grader_command(self, model: str, effort: str | None) -> str:
        """One line of shell that reads a prompt, uses no tool, and leaves its reply in `ANSWER`."""

    @abc.abstractmethod
    def json_answer(self, answer: str) -> str:
        """What a one-shot launch prints when it is asked for JSON."""

    @abc.abstractmethod
    def describe_tools(self, launch: Launch) -> str: ...

    def served_name(self, model: str) -> str:
        """A pinned model, as its provider's replies name it."""
        return model

    def priced_names(self, model: str) -> list[str]:
        """The names under which to look for a pinned model's price, best first."""
        return [model, self.served_name(model)]

    def price_model(self, model: str | None, prices: Prices) -> str | None:
        """The model whose price stands for a pinned one before the run. None if it has none."""
        return next(filter(prices.knows, self.priced_names(model)), None) if model else None

    def hosts(self, login: Login) -> list[str]:
        """The hosts, or URLs, that the CLI must reach with this login."""
        return [*([login.base_url] if login.base_url else ()), *login.hosts] or [self.provider.host]

    def renew(self, login: Login, cli: Path, environ: Mapping[str, str], seconds: float) -> None:  # noqa: B027
        """Make the login last that long, or raise a `UserError`. This blocks."""

    def hook_table(self, brief: Brief) -> dict[str, list[Row]]:
        """The `hooks` of a settings file."""
        own = json.loads(Path(__file__).with_name(self.name).joinpath("hooks.json").read_bytes())
        table = {event: own["hooks"][event] for event in brief.bus_events}
        for hook in filter(None, map(self.contract.hook_terms.from_common, brief.hooks)):
            entry: Row = {"type": "command", "command": hook.command}
            group: Row = {"hooks": [entry | ({"timeout": hook.timeout} if hook.timeout else {})]}
            group |= {"matcher": hook.matcher} if hook.matcher else {}
            table.setdefault(hook.event, []).append(group)
        return table

    @property
    def hook_scripts(self) -> dict[str, str]:
        """The script in $ST_HOOKS for each event, such as `claude-session-start.sh`."""
        events = self.contract.events
        return {at: self.name + re.sub("(?=[A-Z])", "-", at).lower() + ".sh" for at in events}

    def how_to_install(self) -> str:
        return f"npm install -g {self.package}@{self.tested_version}"

    def secrets(self, login: Login) -> list[str]:
        in_the_url = re.findall(
            r"(?:(?<=://)[^/:@]*:|[?&][^=&]+=)([^@&/]{12,})", login.base_url or ""
        )
        return [*filter(None, [login.credential]), *login.secrets, *in_the_url]

    def reset_banner(self, screen: str) -> str | None:
        """A notice on the screen that usage limit resets are available. It stops nothing."""
        return None

    def choose_login(self, environ: Mapping[str, str], chosen: str | None) -> Login:
        """Refuses to guess who pays."""
        chosen = environ.get(self.login_variable, "").strip() or chosen
        if chosen and chosen not in _KINDS:
            hint = suggestion(chosen, [*map(str, _KINDS)])
            raise UserError(f"{self.login_variable} names no kind of login: `{chosen}`", hint)
        if not (every := self.logins(environ)):
            raise NoLoginError(
                f"{self.label} has no {f'{chosen} ' if chosen else ''}login", self.how_to_log_in
            )
        if not (found := [login for login in every if chosen in (None, login.kind)]):
            kinds = ", ".join(f"{login.kind} ({login.description})" for login in every)
            raise UserError(f"{self.label} has no {chosen} login, only {kinds}", self.how_to_log_in)
        best, *others = [login for login in found if login.configured] or found
        if other := next((login for login in others if login.kind != best.kind), None):
            raise UserError(
                f"{self.label} has both {_KINDS[best.kind]} and {_KINDS[other.kind]} "
                f"({best.source}, and {other.source}), and cellrun will not guess which should pay",
                f"set {self.login_variable} to {best.kind} or {other.kind}, or put "
                f'login {self.name}="{other.kind}" in cellrun.kdl',
            )
        if best.obstacle:
            raise UserError(
                f"the {self.label} login ({best.source}) cannot be passed on to a seat",
                best.obstacle,
            )
        if best.base_url and not re.match(r"(?i)https?://[^/]", best.base_url):
            message = f"the server of the {self.label} login ({best.source}) is not a URL"
            raise UserError(message, "begin it with https:// or http://")
        return best

    @property
    def login_variable(self) -> str:
        return f"CELLRUN_{self.name.upper().replace('-', '_')}_LOGIN"
