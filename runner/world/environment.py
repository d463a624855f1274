"""What a cell's children inherit: an allow-list of the operator's variables, and a private home."""

import os
import re
from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from runner.bus.directory import ROSTER
from runner.cell.owner import Owner
from runner.harness.table import HARNESSES
from runner.provider.table import PROVIDERS
from runner.sandbox.jobs import Command
from runner.spec.expand import expand
from runner.world.scratch import Scratch

OWNER = "CELLRUN_OWNER"
"""Names the seat, task, step or judge that a process belongs to, for the launchers' accounts."""

OWN_IN_VALUES = ("CATALOG", "PATH", "HOME", "TMPDIR")
"""In a value of `env`, these names mean the cell's own, and any other the operator's."""

PROXY_VARIABLES = tuple(
    spelling
    for name in ("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY")
    for spelling in (name, name.lower())
)
CERTIFICATES = (
    *("SSL_CERT_FILE", "SSL_CERT_DIR", "NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE"),
    *("CURL_CA_BUNDLE", "GIT_SSL_CAINFO"),
)
_VERSION_MANAGERS = (
    *("MISE_*", "ASDF_*", "RUSTUP_*", "PYENV_*", "RBENV_*", "NVM_*", "FNM_*", "VOLTA_HOME"),
    *("JAVA_HOME", "GOROOT", "BUN_INSTALL"),
)
_ALLOWED = ("PATH", "USER", "LOGNAME", "TZ", *PROXY_VARIABLES, *CERTIFICATES, *_VERSION_MANAGERS)
_LOOKS_SECRET = ("*TOKEN*", "*SECRET*", "*PASSWORD*", "*_KEY")
_PROVIDERS = [
    *(it for harness in HARNESSES.values() for it in harness.variables),
    *(it for provider in PROVIDERS for it in provider.variables),
]
_ALWAYS_SET = (
    *("HOME", "LANG", "TMPDIR", "XDG_STATE_HOME", "GIT_CONFIG_NOSYSTEM", "GIT_TERMINAL_PROMPT"),
    *("CATALOG", "PTY_ROOT", "ST_HOOKS", ROSTER, OWNER),
)

# A version manager looks below $HOME unless told otherwise, and a cell's home is empty.
_MANAGER_FOLDERS = {
    "RUSTUP_HOME": ("HOME", "", ".rustup"),
    "ASDF_DATA_DIR": ("HOME", "", ".asdf"),
    "PYENV_ROOT": ("HOME", "", ".pyenv"),
    "RBENV_ROOT": ("HOME", "", ".rbenv"),
    "VOLTA_HOME": ("HOME", "", ".volta"),
    "MISE_DATA_DIR": ("XDG_DATA_HOME", ".local/share", "mise"),
    "MISE_CONFIG_DIR": ("XDG_CONFIG_HOME", ".config", "mise"),
}

_GIT_CONFIG = """\
[user]
	name = {name}
	email = {name}@cellrun.invalid
[init]
	defaultBranch = main
[gc]
	auto = 0
[maintenance]
	auto = false
"""


class Environment:
    def __init__(
        self,
        scratch: Scratch,
        operator: Mapping[str, str],
        more: Sequence[str],
        withheld: Sequence[str] = (),
    ) -> None:
        """`more` and `withheld` are globs: for what to pass on, and for what to keep even so."""
        self.catalog = scratch.catalog
        self.scratch = scratch
        self.tools = scratch.supplied / "bin"
        self.hooks = scratch.supplied / "hooks"
        self.roster = scratch.supplied / "roster.json"
        usable = without_providers(operator)
        self._operator = {name: it for name, it in usable.items() if not _matches(name, withheld)}
        kept_back = usable.keys() - self._operator.keys()
        self.withheld = {name: usable[name] for name in kept_back if _matches(name, more)}
        passed = {name: value for name, value in self._operator.items() if _matches(name, more)}
        self.secrets = [value for name, value in passed.items() if _matches(name, _LOOKS_SECRET)]
        self.secrets += self.withheld.values()
        passed = for_a_tool(operator) | passed
        self.secrets += re.findall(r"://[^/:@\s]*:([^/@\s]+)@", " ".join(passed.values()))
        search = [os.path.abspath(at) for at in passed.get("PATH", os.defpath).split(":") if at]
        self.common = passed | {
            "PATH": ":".join([str(self.tools), *search]),
            "LANG": "C.UTF-8",
            "GIT_CONFIG_NOSYSTEM": "1",
            "GIT_TERMINAL_PROMPT": "0",
            "CATALOG": str(scratch.catalog),
            "PTY_ROOT": str(scratch.catalog / "pty"),
            "XDG_STATE_HOME": str(scratch.catalog / "state"),
            "ST_HOOKS": str(self.hooks),
            "TMPDIR": str(scratch.temporary),
            ROSTER: str(self.roster),
        }

    def command(
        self,
        script: str,
        owner: Owner,
        home: Path,
        *,
        cwd: Path | None = None,
        given: Mapping[str, str] | None = None,
        declared: Mapping[str, str] | None = None,
    ) -> Command:
        """It gets the common variables, those `given` to its kind, then the cell's `declared`."""
        env = self.common | {"HOME": str(home)} | dict(given or {})
        known = self._operator | {name: env[name] for name in OWN_IN_VALUES}
        env |= {name: expand(value, known) for name, value in (declared or {}).items()}
        if str(self.tools) not in env["PATH"].split(":"):
            env["PATH"] = f"{self.tools}:{env['PATH']}"
        env |= {"PTY_ROOT": self.common["PTY_ROOT"], OWNER: str(owner)}
        return Command([str(self.tools / "sh"), "-c", script], env, cwd or self.catalog)

    def home(self, name: str = ".steps") -> Path:
        """A private home that the team can write to. Make each one before any seat starts."""
        folder = self.scratch.homes / name
        return folder if folder.exists() else make_home(folder, name.lstrip("."), self._operator)

    def close_the_network(self) -> None:
        """Where no network namespace can be had, a proxy that is not there does most of its job."""
        self.use_proxy(9)

    def use_proxy(self, port: int) -> None:
        for name in PROXY_VARIABLES:
            direct = name.upper() == "NO_PROXY"
            self.common[name] = "127.0.0.1,localhost" if direct else f"http://127.0.0.1:{port}"


def make_home(home: Path, author: str, operator: Mapping[str, str]) -> Path:
    """Git's identity comes from config, so that a repository's own can override it."""
    home.mkdir(parents=True, exist_ok=True)
    (home / ".gitconfig").write_text(_GIT_CONFIG.format(name=author), encoding="utf-8")
    for name, text in (file for each in HARNESSES.values() for file in each.home_files):
        (home / name).write_text(text, encoding="utf-8")
    if (versions := Path(operator.get("HOME", "/"), ".tool-versions")).is_file():
        (home / versions.name).write_bytes(versions.read_bytes())
    return home


def without_providers(operator: Mapping[str, str]) -> dict[str, str]:
    return {name: value for name, value in operator.items() if not _matches(name, _PROVIDERS)}


def for_a_tool(operator: Mapping[str, str]) -> dict[str, str]:
    """What any program needs of the operator's variables to start, and to reach the network."""
    allowed = (name for name in operator if _matches(name, _ALLOWED))
    plain = {name: operator[name] for name in allowed if not _matches(name, _LOOKS_SECRET)}
    return manager_folders(operator) | plain


def why_not_passed(pattern: str) -> str | None:
    """Why naming this in `pass-env` has no effect, if it has none."""
    if _matches(pattern, _PROVIDERS):
        return "a CLI's own variables reach that CLI alone, and only its login and gateway settings"
    return "cellrun sets it for each cell" if pattern in _ALWAYS_SET else None


def _matches(name: str, globs: Sequence[str]) -> bool:
    return any(fnmatchcase(name, glob) for glob in globs)


def manager_folders(operator: Mapping[str, str]) -> dict[str, str]:
    home = Path(operator.get("HOME", "/"))
    folders = {
        name: Path(operator.get(base) or home / default, folder)
        for name, (base, default, folder) in _MANAGER_FOLDERS.items()
    }
    return {name: str(folder) for name, folder in folders.items() if os.path.isdir(folder)}
