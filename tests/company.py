"""The scripted server as a company's network shows it, as a program: `FOLDER`.

It notes the headers of each request in FOLDER/requests. As a proxy it forwards nothing: it ends the
TLS itself, with the authority that it writes to FOLDER/authority.pem, and plays ChatGPT's hosts.
A refresh token works once, and only the newest access token is accepted.
"""

import base64
import contextlib
import json
import os
import ssl
import sys
import threading
import time
from pathlib import Path

import trustme
import zstandard

from runner.rehearsal.server import ModelHandler, Server

ACCOUNT, USER, EMAIL = "acct-5c1e77d09b42", "user-b83f20a6d91c", "operator@lab.invalid"


def chatgpt_login(generation, seconds_left):
    """The content of an auth.json. Its tokens can be told from those of another generation."""
    account = {"chatgpt_account_id": ACCOUNT, "chatgpt_user_id": USER, "chatgpt_plan_type": "plus"}
    claims = {"generation": generation, "exp": int(time.time() + seconds_left), "email": EMAIL}
    payload = json.dumps(claims | {"https://api.openai.com/auth": account}).encode()
    token = f"e30.{base64.urlsafe_b64encode(payload).decode().rstrip('=')}.{os.urandom(9).hex()}"
    tokens = {"id_token": token, "access_token": token, "account_id": ACCOUNT}
    tokens["refresh_token"] = f"works-once-{generation}-q7c2m9x4"
    return {"auth_mode": "chatgpt", "tokens": tokens, "last_refresh": "2026-01-01T00:00:00Z"}


class Company(Server):
    def __init__(self, folder):
        super().__init__(folder / "parts", folder / "served", Handler)
        self.folder, self.generation, self.turn = folder, 0, threading.Lock()
        authority, self.tls = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        authority.cert_pem.write_to_path(folder / "authority.pem")
        authority.issue_cert("chatgpt.com", "*.chatgpt.com", "*.openai.com").configure_cert(
            self.tls
        )


class Handler(ModelHandler):
    def do_CONNECT(self):  # noqa: N802
        self.send_response(200)
        self.end_headers()
        with contextlib.suppress(OSError):
            inner = self.server.tls.wrap_socket(self.connection, server_side=True)
            with inner:
                Handler(inner, self.client_address, self.server)
                inner.unwrap()

    def do_GET(self):  # noqa: N802
        if "/accounts/check" not in self.path:
            return super().do_GET()
        free = dict.fromkeys(
            ("workspace_backend_origin", "account_routing_override"), "NO_CONSTRAINT"
        )
        account = {"id": ACCOUNT, "plan_type": "plus", "structure": "personal", **free}
        listing = {"accounts": [account], "account_ordering": [ACCOUNT]}
        return self.respond(200, json.dumps(listing | {"default_account_id": ACCOUNT}))

    def answer(self, name, route, raw):
        if self.headers.get("Content-Encoding") == "zstd":
            raw = zstandard.ZstdDecompressor().decompressobj().decompress(raw)
        headers = {key.lower(): value for key, value in self.headers.items()}
        with self.server.turn, (self.server.folder / "requests.jsonl").open("a") as log:
            log.write(json.dumps({"path": self.path, "headers": headers}) + "\n")
        if self.path.endswith("/oauth/token"):
            self.refresh(raw.decode())
        elif name != "backend-api":
            super().answer(name, route, raw)
        elif not self.is_logged_in(headers.get("authorization", "")):
            self.respond(401, '{"error": {"code": "token_expired"}}')
        else:
            super().answer("codex", route.replace("codex", "v1"), raw)

    def refresh(self, request):
        with self.server.turn:
            if f"works-once-{self.server.generation}-" not in request:
                return self.respond(401, '{"error": {"code": "refresh_token_reused"}}')
            self.server.generation += 1
            tokens = chatgpt_login(self.server.generation, 10 * 86_400)["tokens"]
            return self.respond(200, json.dumps(tokens))

    def is_logged_in(self, header):
        claims = json.loads(base64.urlsafe_b64decode(f"{[*header.split('.'), 'e30'][1]}=="))
        return claims.get("generation") == self.server.generation and claims["exp"] > time.time()


if __name__ == "__main__":
    Company(Path(sys.argv[1])).announce_and_serve()
