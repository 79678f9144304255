"""Who may ask, and how much. All of it is decided before a body is parsed."""

import hmac
import ipaddress
import re

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from tagdrift.serving.api.messages import MAX_BODY_BYTES, MAX_REQUESTS_AT_ONCE
from tagdrift.serving.options import ApiOptions

ERASURES, POSTS, TRENDS = "/erasures", "/posts", "/trends"

_TOO_LARGE = f"The body is over {MAX_BODY_BYTES:,} bytes. Send less at a time."


def is_authorised(headers: Headers, options: ApiOptions) -> bool:
    if options.token is None:
        return True
    scheme, _, given = headers.get("authorization", "").partition(" ")
    wanted = options.token.get_secret_value()
    is_right = hmac.compare_digest(given.strip().encode(), wanted.encode())
    return is_right and scheme.lower() == "bearer"


def may_be_rebound(headers: Headers) -> bool:
    """Whether it asked for a name. Another site can point its own name at this machine."""
    name = re.sub(r":[0-9]*$", "", headers.get("host", "")).strip("[]").lower()
    try:
        ipaddress.ip_address(name)
    except ValueError:
        return name != "localhost"
    return False


class Guard:
    """Trends and every method but GET need the token, if one is set. Writing always does."""

    def __init__(self, app: ASGIApp, options: ApiOptions) -> None:
        self._app = app
        self._options = options
        self._in_flight = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        if refusal := self._refuse(scope):
            return await refusal(scope, receive, send)
        self._in_flight += 1
        try:
            await self._app(scope, _limited(receive), send)
        finally:
            self._in_flight -= 1

    def _refuse(self, scope: Scope) -> JSONResponse | None:
        headers, options = Headers(scope=scope), self._options
        is_private = scope["path"].startswith((ERASURES, POSTS))
        only_reads = scope["method"] in ("GET", "HEAD")
        if options.token is None and may_be_rebound(headers):
            return _refusal(403, "Ask for localhost or 127.0.0.1. Any other name needs a token.")
        if not _is_allowed_origin(headers, options):
            cause = "This origin is not allowed. Add it to `allowed_origins` in [api]."
            return _refusal(403, cause)
        if is_private and options.token is None:
            return _refusal(403, "This needs a token, and none is set. Set TAGDRIFT_API__TOKEN.")
        needs_token = is_private or not only_reads or scope["path"].startswith(TRENDS)
        if needs_token and not is_authorised(headers, options):
            cause = "The token is missing or wrong. Send `Authorization: Bearer TOKEN`."
            return _refusal(401, cause, {"WWW-Authenticate": "Bearer"})
        return None if only_reads else self._refuse_work(headers)

    def _refuse_work(self, headers: Headers) -> JSONResponse | None:
        if int(headers.get("content-length", 0)) > MAX_BODY_BYTES:
            return _refusal(413, _TOO_LARGE)
        # Any page may post a form or plain text unasked. For JSON, a browser asks first.
        if headers.get("content-type", "").partition(";")[0].strip().lower() != "application/json":
            return _refusal(415, "Send JSON, with `Content-Type: application/json`.")
        if self._in_flight >= MAX_REQUESTS_AT_ONCE:
            cause = f"{MAX_REQUESTS_AT_ONCE} requests are waiting already. Try again in a second."
            return _refusal(429, cause, {"Retry-After": "1"})
        return None


def _is_allowed_origin(headers: Headers, options: ApiOptions) -> bool:
    origin = headers.get("origin")
    if origin is None or origin in options.allowed_origins:
        return True
    # A proxy may rewrite Host, so the browser's own word counts too.
    is_ours = origin.partition("://")[2] == headers.get("host")
    return is_ours or headers.get("sec-fetch-site") == "same-origin"


def _refusal(status: int, detail: str, headers: dict[str, str] | None = None) -> JSONResponse:
    return JSONResponse({"detail": detail}, status, headers)


def _limited(receive: Receive) -> Receive:
    """A chunked body states no length, so it is counted as it comes."""
    size = 0

    async def counting() -> Message:
        nonlocal size
        message = await receive()
        size += len(message.get("body", b""))
        if size > MAX_BODY_BYTES:
            raise HTTPException(413, _TOO_LARGE)
        return message

    return counting
