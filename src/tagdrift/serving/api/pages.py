"""The two pages. Neither loads anything from another host, which could then read the token."""

import base64
import hashlib
from collections.abc import Awaitable, Callable
from importlib.resources import files

from starlette.requests import Request
from starlette.responses import HTMLResponse

_DOCUMENT = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<link rel="icon" href="data:,">
<style>{style}</style>
{body}
<script type="module">{script}</script>
"""


def page(name: str) -> Callable[[Request], Awaitable[HTMLResponse]]:
    """An endpoint for html/`name`.html, where only its own script and style may run."""
    style, script = _read("common.css", f"{name}.css"), _read("common.js", f"{name}.js")
    html = _DOCUMENT.format(style=style, body=_read(f"{name}.html"), script=script)
    policy = (
        f"default-src 'none'; script-src {_digest(script)}; style-src {_digest(style)}; "
        "connect-src 'self'; img-src data:; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    )

    async def endpoint(_: Request) -> HTMLResponse:
        return HTMLResponse(html, headers={"Content-Security-Policy": policy})

    return endpoint


def _read(*names: str) -> str:
    return "\n".join((files(__package__) / "html" / name).read_text("utf-8") for name in names)


def _digest(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"
