"""The two pages. Neither loads anything from another host, which could then read the token."""

import base64
import hashlib
import re
from collections.abc import Awaitable, Callable
from importlib.resources import files

from starlette.requests import Request
from starlette.responses import HTMLResponse


def page(name: str) -> Callable[[Request], Awaitable[HTMLResponse]]:
    """An endpoint for html/`name`.html, where only its own script and style may run."""
    folder = files(__package__) / "html"
    html = "".join((folder / f"{part}.html").read_text("utf-8") for part in ("head", name))
    policy = (
        f"default-src 'none'; script-src {_digest('script', html)}; "
        f"style-src {_digest('style', html)}; connect-src 'self'; img-src data:; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    )

    async def endpoint(_: Request) -> HTMLResponse:
        return HTMLResponse(html, headers={"Content-Security-Policy": policy})

    return endpoint


def _digest(tag: str, html: str) -> str:
    (source,) = re.findall(rf"<{tag}[^>]*>(.*?)</{tag}>", html, re.DOTALL)
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"
