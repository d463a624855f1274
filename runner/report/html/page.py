"""Rendering a page that holds all that it needs, and in which text stays text."""

import base64
import functools
import hashlib
from pathlib import Path

import jinja2
from markupsafe import Markup

from runner import __version__
from runner.terminal.escapes import without_colours
from runner.util.durations import clock, span
from runner.util.text import dollars, one_line, plural

_FILES = Path(__file__).with_name("assets")
_PLAYER_LICENCES = ("player/LICENSE", "player/LICENSE.solid-js")


def render(template: str, *, player: bool = False, **values: object) -> str:
    """Escaping keeps markup out. Should it ever fail, the policy runs no script but ours."""
    scripts = [_read(name) for name in [*["player/asciinema-player.min.js"] * player, "page.js"]]
    hashes = " ".join(f"'sha256-{_sha256(script)}'" for script in scripts)
    return (
        _environment()
        .get_template(template)
        .render(
            policy=(
                f"default-src 'none'; script-src {hashes} 'wasm-unsafe-eval'; "
                "style-src 'unsafe-inline'; img-src data:; base-uri 'none'; form-action 'none'"
            ),
            scripts=scripts,
            styles=[
                _read(name) for name in [*["player/asciinema-player.css"] * player, "page.css"]
            ],
            licences=[str(_read(name)) for name in _PLAYER_LICENCES if player],
            version=__version__,
            **values,
        )
    )


@functools.cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_FILES),
        autoescape=True,
        finalize=_as_text,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "dollars": dollars,
        "duration": lambda seconds: f"{seconds:.1f}s" if seconds < 60 else clock(seconds),
        "line": one_line,
        "number": "{:,}".format,
        "percent": "{:.0%}".format,
        "plural": plural,
        "span": span,
        "when": lambda iso: f"{iso[:16].replace('T', ' ')} UTC",
    }
    return environment


def _as_text(value: object) -> object:
    return without_colours(value) if isinstance(value, str) and type(value) is not Markup else value


def _read(name: str) -> Markup:
    return Markup((_FILES / name).read_text(encoding="utf-8"))


def _sha256(script: str) -> str:
    return base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
