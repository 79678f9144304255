"""What stands in front of Prefect and MLflow. Left alone, both obey pages of other origins."""

import base64
import hmac

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send


def same_origin_only(app: ASGIApp) -> ASGIApp:
    """Serves its own pages, links to them, and clients that are not browsers.

    A site that points its own name at this machine passes, and is stopped by the password.
    """

    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        async def unframeable(message: Message) -> None:
            if message["type"] == "http.response.start":
                message.setdefault("headers", [])
                MutableHeaders(scope=message).update(
                    {"X-Frame-Options": "SAMEORIGIN", "X-Content-Type-Options": "nosniff"}
                )
            await send(message)

        if scope["type"] == "lifespan":
            await app(scope, receive, send)
        elif _is_foreign(scope):
            refusal = PlainTextResponse("Pages of other origins are refused.", 403)
            await _refuse(refusal, scope, receive, send)
        else:
            await app(scope, receive, unframeable)

    return guarded


def signed_in_only(app: ASGIApp, credentials: str) -> ASGIApp:
    """HTTP basic authentication as `user:password`, for all but the health check."""
    wanted = b"Basic " + base64.b64encode(credentials.encode())

    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        is_open = scope["type"] == "lifespan" or scope["path"] == "/health"
        if is_open or hmac.compare_digest(
            dict(scope["headers"]).get(b"authorization", b""), wanted
        ):
            await app(scope, receive, send)
        else:
            challenge = {"WWW-Authenticate": 'Basic realm="tagdrift", charset="UTF-8"'}
            await _refuse(PlainTextResponse("Sign in.", 401, challenge), scope, receive, send)

    return guarded


def _is_foreign(scope: Scope) -> bool:
    headers = Headers(scope=scope)
    if site := headers.get("sec-fetch-site"):  # the browser's own word, which no proxy rewrites
        is_link = scope.get("method") == "GET" and headers.get("sec-fetch-dest") == "document"
        return site not in ("same-origin", "none") and not is_link
    origin = headers.get("origin")
    return origin is not None and origin.partition("://")[2] != headers.get("host")


async def _refuse(refusal: PlainTextResponse, scope: Scope, receive: Receive, send: Send) -> None:
    if scope["type"] == "websocket":
        await send({"type": "websocket.close"})
    else:
        await refusal(scope, receive, send)
