"""Prefect's server and UI as an ASGI application."""

import asyncio
import os
import random
from http import HTTPStatus

from starlette.types import ASGIApp, Message, Receive, Scope, Send

# Written one by one, events keep SQLite locked, and each call that is refused waits two seconds.
BATCHED_EVENTS = {
    "PREFECT_SERVER_SERVICES_TASK_RUN_RECORDER_BATCH_SIZE": "1000",
    "PREFECT_SERVER_SERVICES_EVENT_PERSISTER_BATCH_SIZE": "1000",
}
_PAUSES = tuple(0.01 * 1.4**n for n in range(16))  # about 5 s in all


def prefect_app(credentials: str) -> ASGIApp:
    """On the database that PREFECT_ variables name. Call it before anything imports Prefect."""
    os.environ.update(
        BATCHED_EVENTS,
        PREFECT_SERVER_UI_API_URL="/api",  # so the UI works under any name, and through a tunnel
        PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT="false",
        PREFECT_SERVER_API_CORS_ALLOWED_ORIGINS="",
        # Leases kept in memory are forgotten by a restart, and their slots are then never freed.
        PREFECT_SERVER_CONCURRENCY_LEASE_STORAGE=(
            "prefect.server.concurrency.lease_storage.filesystem"
        ),
        PREFECT_SERVER_API_AUTH_STRING=credentials,
    )
    from prefect.server.api.server import create_app

    return retried_when_busy(create_app(final=True))


def retried_when_busy(app: ASGIApp) -> ASGIApp:
    """Repeats a request that found SQLite locked (503), whose transaction was rolled back."""

    async def retrying(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await app(scope, receive, send)
            return
        body: list[Message] = []

        async def was_busy(may_retry: bool) -> bool:
            read_before, is_busy = iter(body.copy()), False

            async def replay() -> Message:
                if not (message := next(read_before, None)):
                    body.append(message := await receive())
                return message

            async def unless_busy(message: Message) -> None:
                nonlocal is_busy
                is_busy |= may_retry and message.get("status") == HTTPStatus.SERVICE_UNAVAILABLE
                if not is_busy:
                    await send(message)

            try:
                await app(dict(scope), replay, unless_busy)
            except Exception:
                if not is_busy:  # Starlette raises again what it has already answered
                    raise
            return is_busy

        pauses = list(_PAUSES)
        while await was_busy(may_retry=bool(pauses)):
            await asyncio.sleep(pauses.pop(0) * random.uniform(0.5, 1.5))

    return retrying
