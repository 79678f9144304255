"""Runs the Prefect or the MLflow server, guarded. `tagdrift up` and Compose both start this.

    python -m tagdrift.service.hosting {prefect,mlflow} --host HOST --port PORT

It needs no workspace: each server finds its store through its own variables.
"""

import argparse
import base64
import gc
import hmac
import os
import sys

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from tagdrift.errors import SettingsError, TagdriftError
from tagdrift.service.mlflow_server import mlflow_app
from tagdrift.service.prefect_server import prefect_app
from tagdrift.serving.listening import listen

USER = "tagdrift"
PASSWORD_VARIABLE = "TAGDRIFT_UP__PASSWORD"

_HEADERS = {"X-Frame-Options": "SAMEORIGIN", "X-Content-Type-Options": "nosniff"}


def main() -> None:
    gc.set_threshold(200_000, 20, 100)  # these imports make millions of objects, all kept
    parser = argparse.ArgumentParser(description="Run a server for tagdrift's runs.")
    parser.add_argument("name", choices=["prefect", "mlflow"])
    parser.add_argument("--host", default="127.0.0.1")
    parser.add_argument("--port", type=int, required=True)
    try:
        run_server(**vars(parser.parse_args()), password=os.environ.get(PASSWORD_VARIABLE))
    except TagdriftError as error:
        sys.exit(str(error))


def run_server(name: str, host: str, port: int, password: str | None) -> None:
    if not password:
        raise SettingsError(
            "With no password, whoever can reach the server could use it as you.",
            f"Set {PASSWORD_VARIABLE} to a long random string.",
        )
    listener = listen(host, port, "--port", missing_secret=None)

    import uvicorn

    credentials = f"{USER}:{password}"
    is_prefect = name == "prefect"
    app = prefect_app(credentials) if is_prefect else signed_in_only(mlflow_app(), credentials)
    config = uvicorn.Config(
        same_origin_only(app),
        access_log=False,
        # MLflow's start-up serves only its assistant, and removes Docker containers.
        lifespan="on" if is_prefect else "off",
        timeout_graceful_shutdown=2,
    )
    uvicorn.Server(config).run([listener])


def same_origin_only(app: ASGIApp) -> ASGIApp:
    """Serves its own pages, links to them, and clients that are not browsers.

    Left alone, Prefect and MLflow both obey pages of other origins. A site that points its own
    name at this machine passes, and is stopped by the password.
    """

    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        async def unframeable(message: Message) -> None:
            if message["type"] == "http.response.start":
                message.setdefault("headers", [])
                MutableHeaders(scope=message).update(_HEADERS)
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
        given = dict(scope.get("headers", ())).get(b"authorization", b"")
        if is_open or hmac.compare_digest(given, wanted):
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


if __name__ == "__main__":
    main()
