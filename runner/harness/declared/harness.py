"""A declared CLI as a harness. It gets its secrets, and is otherwise started as written."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from runner.harness import base
from runner.harness.arguments import Syntax, last
from runner.harness.declared.session import LAST_WORDS, ScreenSession, Signs
from runner.harness.intent import Brief, Intent
from runner.harness.session import Row, Session
from runner.provider.base import Login, LoginKind, Provider, TokenCount
from runner.provider.prices import Prices
from runner.util.errors import UserError

_ABOUT_ITSELF = ("--version", "--help", "-h")
_KEEPING_ERRORS = (
    '{ "$@" 2>&1 >&3 3>&- | tee "$0.all" >&2; code=${PIPESTATUS[0]}; } 3>&1; '
    '[ "$code" = 0 ] || { tail -c 4000 "$0.all" >"$0.end" && mv "$0.end" "$0"; }; exit "$code"'
)


@dataclass(frozen=True)
class DeclaredCli:
    name: str
    secrets: tuple[str, ...]
    signs: Signs
    model_flags: tuple[str, ...]
    one_shot: tuple[str, ...]
    """Any of these arguments makes a launch answer once and exit."""
    hosts: tuple[str, ...]


class DeclaredHarness(base.Harness):
    is_built_in = False
    tested_version = "0"
    efforts = ()
    pin_flags = ("its model flag", "")
    aliases = "(?!)"
    prior = TokenCount()
    contract = base.Contract(loaders=(), hook_file=None, events=())
    config_name = ".cellrun-harness"
    variables = ()

    def __init__(self, declared: DeclaredCli) -> None:
        self.declared = declared
        self.name = self.label = declared.name
        self.how_to_log_in = f"export {' and '.join(declared.secrets)}"
        self.provider = Provider()
        self.provider.name = declared.name
        self._syntax = Syntax(takes_one=declared.model_flags)

    def new_session(self, config: Path) -> Session:
        return ScreenSession(config, self.declared.signs)

    def read_launch(self, args: Sequence[str]) -> base.Launch:
        """Which options take a value is not known, so a prompt is known by being a sentence."""
        options, _ = self._syntax.split(args)
        return base.Launch(
            cli=self,
            args=tuple(args),
            model=last(options, *self.declared.model_flags),
            prompt=next((word for word in reversed(args) if " " in word), None),
            one_shot=any(word.partition("=")[0] in self.declared.one_shot for word in args),
            utility=any(word in _ABOUT_ITSELF for word in args),
        )

    def pinned(self, args: Sequence[str], model: str | None, effort: str | None) -> list[str]:
        flags = self.declared.model_flags
        if not model:
            return list(args)
        return self._syntax.replacing(args, lambda it: it.name in flags, (flags[0], model), 0)

    def read_intent(self, launch: base.Launch) -> Intent:
        return Intent(lost=("the command line of a declared CLI",))

    def args_for(self, intent: Intent) -> list[str]:
        raise UserError(f"cellrun cannot write a command line for `{self.name}`")

    def grader_command(self, model: str, effort: str | None) -> str:
        raise UserError(f"`{self.name}` cannot be a grader")

    def logins(self, environ: Mapping[str, str]) -> list[Login]:
        values = {name: environ.get(name, "").strip() for name in self.declared.secrets}
        source = ", ".join(values) or "no secret"
        login = Login(LoginKind.API_KEY, source, env=values, secrets=tuple(values.values()))
        return [login] if all(values.values()) else []

    def login_check(self, login: Login) -> tuple[str, ...] | None:
        return None

    def operator_paths(self, environ: Mapping[str, str]) -> list[Path]:
        """Where most CLIs keep their login and their history."""
        usual = (f".{self.name}", f".config/{self.name}")
        return [Path(environ.get("HOME", "/"), each) for each in usual]

    def setup(self, launch: base.Launch, site: base.Site) -> base.Setup:
        is_watched = launch.one_shot and self.declared.signs.error
        wrapper = ("bash", "-c", _KEEPING_ERRORS, str(site.config / LAST_WORDS))
        return base.Setup(launch.args, site.login.env, {}, wrapper if is_watched else ())

    def hook_table(self, brief: Brief) -> dict[str, list[Row]]:
        return {}

    def hosts(self, login: Login) -> list[str]:
        return list(self.declared.hosts)

    def price_model(self, model: str | None, prices: Prices) -> str | None:
        return None

    def json_answer(self, answer: str) -> str:
        return answer

    def describe_tools(self, launch: base.Launch) -> str:
        return "unknown"

    def how_to_install(self) -> str:
        return f"put `{self.name}` on PATH"
