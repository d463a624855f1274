"""The operator's own files: those that no team may see, and those that its tools need."""

import os
import pwd
import shutil
from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import Path

from runner.harness.table import HARNESSES
from runner.run.plan import Plan
from runner.world.environment import CERTIFICATES, for_a_tool, manager_folders

_IN_A_HOME = (
    *(".ssh", ".gnupg", ".password-store", ".netrc", ".git-credentials", ".pgpass", ".my.cnf"),
    *(".aws", ".azure", ".kube", ".docker", ".oci", ".vault-token", ".terraform.d", ".terraformrc"),
    *(".npmrc", ".yarnrc.yml", ".pypirc", ".gem/credentials", ".m2/settings.xml", ".1password"),
    *(".cargo/credentials", ".cargo/credentials.toml", ".gradle/gradle.properties", ".gemini"),
    *(".cache/huggingface/token", ".local/share/keyrings", "Library/Keychains"),
    *(".bash_history", ".zsh_history", ".local/share/fish/fish_history"),
)
_IN_A_CONFIG_FOLDER = (
    *("gh", "glab-cli", "hub", "gcloud", "git/credentials", "op", "rclone", "doctl", "anthropic"),
    *("github-copilot", "containers/auth.json", "sops"),
)
_NAMED_BY = (
    *("SSH_AUTH_SOCK", "GNUPGHOME", "KUBECONFIG", "AWS_SHARED_CREDENTIALS_FILE", "NETRC"),
    *("AWS_WEB_IDENTITY_TOKEN_FILE", "GOOGLE_APPLICATION_CREDENTIALS", "CLOUDSDK_CONFIG"),
    *("AZURE_CONFIG_DIR", "DOCKER_CONFIG", "GH_CONFIG_DIR", "XDG_RUNTIME_DIR"),
)
_PROGRAM_FOLDERS = ("bin", "sbin", "shims", ".bin")
_SIGNS_OF_A_PROJECT = (".env", ".envrc")
_FIXED = ("/run/user", "/run/secrets", "/var/run/secrets")
_DAEMONS = ("/run", "/var/run", "/var/snap/lxd/common", "/var/lib/lxd", "/var/lib/incus")


def private_paths(plan: Plan, catalog: Path) -> list[Path]:
    """What is hidden from the team, and from the judges who run its code."""
    exposed = exposed_paths(plan)
    paths = [*_credential_stores(), *(_whole_home() if plan.hermetic else ())]
    kept = [path for path in paths if not any(path.is_relative_to(each) for each in exposed)]
    # The CLIs' own folders may well hold the judges: cells are often written with these tools.
    clis = [path for it in plan.cell.harnesses.values() for path in it.operator_paths(os.environ)]
    always = (*clis, *plan.workplace.private, *_instructions_above(catalog))
    return [path for path in (*kept, *always) if path != Path("/")]


def exposed_paths(plan: Plan) -> list[Path]:
    return [Path(os.path.expanduser(path)) for path in plan.policy.exposed]


def tool_paths(plan: Plan) -> Iterator[Path]:
    """What the cell's programs need, wherever it is installed."""
    for folder in (Path(os.path.abspath(it)) for it in os.environ.get("PATH", "").split(":") if it):
        yield folder
        yield from _toolchain_of(folder) if plan.hermetic else ()
    yield from map(Path, manager_folders(os.environ).values())
    yield from (Path(os.environ[name]).absolute() for name in CERTIFICATES if os.environ.get(name))
    for name, cli in plan.clis.items():
        yield from (cli, cli.parent, install_folder(cli, name)) if cli else ()
    if plan.clis and (node := shutil.which("node")):
        yield Path(node).absolute()
    if plan.hermetic:
        patterns = plan.policy.pass_env
        named = (
            it for name, it in os.environ.items() if any(fnmatchcase(name, p) for p in patterns)
        )
        parts = (
            part for it in (*named, *for_a_tool(os.environ).values()) for part in it.split(":")
        )
        yield from (Path(part) for part in parts if part.startswith("/"))


def install_folder(program: Path, harness: str | None = None) -> Path:
    real, marker = (
        program.resolve(),
        HARNESSES[harness].install_marker if harness in HARNESSES else "",
    )
    if packages := [parent for parent in real.parents if parent.name == "node_modules"]:
        return packages[-1]
    in_a_package = marker and (real.parent.parent / marker).exists()
    return real.parent.parent if in_a_package else real.parent


def _homes() -> set[Path]:
    homes = {Path(os.environ["HOME"])} if os.environ.get("HOME") else set()
    try:
        return homes | {Path(pwd.getpwuid(os.getuid()).pw_dir)}
    except KeyError:  # A container may run as a user that it does not know.
        return homes


def _credential_stores() -> Iterator[Path]:
    configs = {home / ".config" for home in _homes()}
    configs |= {Path(it)} if (it := os.environ.get("XDG_CONFIG_HOME")) else set()
    yield from (home / name for home in _homes() for name in _IN_A_HOME)
    yield from (config / name for config in configs for name in _IN_A_CONFIG_FOLDER)
    named = (part for name in _NAMED_BY for part in os.environ.get(name, "").split(":"))
    yield from (Path(part) for part in (*named, *_FIXED) if part.startswith("/"))


def _whole_home() -> Iterator[Path]:
    yield from (*_homes(), *map(Path, _DAEMONS))
    for name in ("DOCKER_HOST", "CONTAINER_HOST"):
        if (address := os.environ.get(name, "")).startswith("unix:///"):
            yield Path(address.removeprefix("unix://"))


def _instructions_above(catalog: Path) -> Iterator[Path]:
    """A CLI reads these from every folder above its workspace."""
    names = {name for it in HARNESSES.values() for name in (*it.contract.loaders, it.config_name)}
    names |= {".mcp.json", ".agents"}
    return (folder / name for folder in catalog.parent.parents for name in names if "/" not in name)


def _toolchain_of(folder: Path) -> Iterator[Path]:
    """For a folder on PATH that is in a home: its prefix, and that of each program linked in it."""
    homes = {home.resolve() for home in _homes()}
    if homes.isdisjoint(folder.resolve().parents) or not os.path.isdir(folder):
        return
    links = [path for path in folder.iterdir() if path.is_symlink() and os.path.exists(path)]
    yield from links
    installed = (place for place in map(install_folder, links) if _is_an_installation(place))
    for place in (folder.resolve(), *installed):
        prefix = place.parent if place.name in _PROGRAM_FOLDERS else place
        if prefix in homes or (prefix.name == ".local" and prefix.parent in homes):
            yield prefix / "lib"
        elif not any(os.path.lexists(prefix / name) for name in _SIGNS_OF_A_PROJECT):
            yield prefix
            yield from _base_of_environment(prefix)


def _is_an_installation(folder: Path) -> bool:
    """A script may as well be linked from among the operator's documents."""
    return folder.name in (*_PROGRAM_FOLDERS, "node_modules") or ".local" in folder.parts


def _base_of_environment(prefix: Path) -> Iterator[Path]:
    """A Python virtual environment needs the Python that made it."""
    if os.path.exists(python := prefix / "bin/python"):
        yield from (python, python.resolve().parent.parent)
