"""Prefect answers 503 when two writes meet in SQLite. Its UI gives up, and its client waits 2 s."""

import asyncio
import random
from http import HTTPStatus

from starlette.types import ASGIApp, Message, Receive, Scope, Send

_PAUSES = tuple(0.01 * 1.4**n for n in range(16))  # about 5 s in all


def retried_when_busy(app: ASGIApp) -> ASGIApp:
    """Sends such a request in again, as the client would: its transaction was rolled back."""

    async def patient(scope: Scope, receive: Receive, send: Send) -> None:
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

        if scope["type"] != "http":
            return await app(scope, receive, send)
        for pause in _PAUSES:
            if not await was_busy(may_retry=True):
                return None
            await asyncio.sleep(pause * random.uniform(0.5, 1.5))
        await was_busy(may_retry=False)
        return None

    return patient
