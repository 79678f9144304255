"""Prefect's server and UI as an ASGI application."""

import os

from starlette.types import ASGIApp

from tagdrift.flows.busy import retried_when_busy
from tagdrift.flows.runtime import BATCHED_EVENTS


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
