"""A ChatGPT login. Its refresh token works once, so only the operator's own file ever holds it."""

import base64
import contextlib
import json
import subprocess
import tempfile
import threading
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

from runner.harness.session import Row, row_in
from runner.util.clock import iso_time
from runner.util.errors import UserError
from runner.util.files import read_or_empty
from runner.util.locks import lock_folder

_TIME_TO_REFRESH = 60
_CODEX_REFRESHES_WITHIN = 300
_QUIET_SETTINGS = """\
cli_auth_credentials_store = "file"
analytics.enabled = false
features.plugins = false
features.apps = false
"""
_REFRESH: tuple[Row, ...] = (
    {
        "id": 1,
        "method": "initialize",
        "params": {"clientInfo": {"name": "cellrun", "version": "1"}},
    },
    {"method": "initialized"},
    {"id": 2, "method": "account/read", "params": {"refreshToken": True}},
)


def copy_for_a_seat(file: Path) -> str:
    tokens = _tokens(file) | {"refresh_token": ""}
    return json.dumps({"auth_mode": "chatgpt", "tokens": tokens, "last_refresh": iso_time()})


def secrets_of(file: Path) -> list[str]:
    """The tokens, and what they say of whose they are."""
    tokens = _tokens(file)
    claims = _claims(tokens.get("id_token"))
    account = claims.get("https://api.openai.com/auth")
    claims |= account if isinstance(account, dict) else {}
    known = (claims.get(name) for name in ("email", "chatgpt_user_id", "chatgpt_account_id"))
    return [value for value in (*tokens.values(), *known) if isinstance(value, str)]


def renew(file: Path, cli: Path, env: Mapping[str, str], seconds: float) -> None:
    """Have Codex refresh the file if its access token would not last. Runs take turns."""
    with lock_folder(file.parent):
        # Codex refreshes a nearly spent token unasked, so forcing it would make two refreshes.
        if not _lasts(file, 0):
            _run_on(file, [str(cli), "debug", "models"], env, ())
        if not _lasts(file, seconds):
            _run_on(file, [str(cli), "app-server"], env, _REFRESH)
        if not _lasts(file, seconds):
            raise UserError(
                f"the Codex login in {file} would expire during the run, and was not refreshed",
                "check the network, or log in again with `codex login`",
            )


def _lasts(file: Path, seconds: float) -> bool:
    expires = _claims(_tokens(file).get("access_token")).get("exp")
    needed_until = time.time() + seconds + _CODEX_REFRESHES_WITHIN
    return not isinstance(expires, int | float) or expires > needed_until


def _run_on(file: Path, argv: list[str], env: Mapping[str, str], requests: Sequence[Row]) -> None:
    """Codex saves a linked file at the link's target, and leaves all else in a home of ours."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as home:
        Path(home, "auth.json").symlink_to(file)
        Path(home, "config.toml").write_text(_QUIET_SETTINGS, encoding="utf-8")
        with subprocess.Popen(
            argv,
            cwd=home,
            env={**env, "HOME": home, "CODEX_HOME": home},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            bufsize=0,
            start_new_session=True,  # Ctrl-C between the refresh and the save would lose the login.
        ) as codex:
            assert codex.stdin is not None
            assert codex.stdout is not None
            patience = threading.Timer(_TIME_TO_REFRESH, codex.terminate)
            patience.start()
            with contextlib.suppress(BrokenPipeError):
                codex.stdin.write("".join(f"{json.dumps(it)}\n" for it in requests).encode())
            for line in codex.stdout:  # The server ends when its input does.
                if row_in(line).get("id") == _REFRESH[-1]["id"]:
                    codex.stdin.close()
            patience.cancel()


def _tokens(file: Path) -> Row:
    tokens = row_in(read_or_empty(file.resolve(), 1 << 20)).get("tokens")
    return tokens if isinstance(tokens, dict) else {}


def _claims(token: object) -> Row:
    try:
        return row_in(base64.urlsafe_b64decode(f"{str(token).split('.')[1]}=="))
    except (IndexError, ValueError):
        return {}
