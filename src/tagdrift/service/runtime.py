"""Pointing this process's flows at a Prefect server: a real one, or one in a thread.

Prefect reads its settings on import, so import the flows inside `prefect_for`.
"""

import os
import secrets
import shutil
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tagdrift.errors import ServerError, WorkspaceError
from tagdrift.service.prefect_server import BATCHED_EVENTS, retried_when_busy
from tagdrift.serving.listening import listen
from tagdrift.storage.workspace import VARIABLE, Workspace
from tagdrift.tracking.servers import bypass_proxy, find_servers, is_up, opening_store

SECONDS_TO_START = 300  # how long a server may take on a very busy machine
_WORKING_SPACE = 10e6


def store_environment(folder: Path) -> dict[str, str]:
    """The settings of any Prefect server that keeps its state in the workspace's `folder`."""
    return {
        "PREFECT_HOME": str(folder),
        "PREFECT_SERVER_DATABASE_CONNECTION_URL": f"sqlite+aiosqlite:///{folder / 'prefect.db'}",
        **BATCHED_EVENTS,
    }


@contextmanager
def prefect_for(workspace: Workspace, console_level: str = "CRITICAL") -> Iterator[None]:
    servers = find_servers(workspace)
    bypass_proxy()
    os.environ.update(servers.credentials_of("PREFECT"))
    os.environ[VARIABLE] = str(workspace.root)
    # Commands report errors themselves, in a line or two. The UI has the whole log.
    os.environ.setdefault("PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL", console_level)
    _require_space(workspace)
    try:
        if servers.prefect_api:
            os.environ["PREFECT_API_URL"] = servers.prefect_api
            _require_answer(workspace, servers.prefect_ui)
            yield
        else:
            with _embedded_server(workspace):
                yield
    except Exception:
        _require_space(workspace)
        raise


def _require_space(workspace: Workspace) -> None:
    """Prefect reports a full disk as a fault of its own, and only after many tries."""
    if (free := shutil.disk_usage(workspace.root).free) < _WORKING_SPACE:
        raise WorkspaceError(
            f"The disk is full: {free / 1e6:.0f} MB is left for {workspace.root}.",
            "Free some space and run again: what was built is kept.",
        )


def _require_answer(workspace: Workspace, name: str) -> None:
    import httpx
    from prefect import get_client

    is_ours = not workspace.settings.prefect.api_url
    deadline = time.monotonic() + SECONDS_TO_START
    while True:
        try:
            with get_client(sync_client=True) as client:
                client.read_flows(limit=1)  # it takes credentials, on a server and on Cloud alike
            return
        except (httpx.HTTPError, RuntimeError) as error:
            status = isinstance(error, httpx.HTTPStatusError) and error.response.status_code
            if not is_ours and status in (401, 403):
                raise ServerError(
                    f"The Prefect server at {name} refused the credentials (HTTP {status}).",
                    "Set PREFECT_API_AUTH_STRING, or PREFECT_API_KEY for Prefect Cloud.",
                ) from None
            if not (is_ours and is_up(workspace) and time.monotonic() < deadline):
                raise ServerError(
                    f"The Prefect server at {name} does not answer ({type(error).__name__}).",
                    "Run the command again."
                    if is_ours
                    else "Start it, or fix or remove `api_url` under [prefect].",
                ) from None
        time.sleep(0.5)  # `tagdrift up` is still starting it


@contextmanager
def _embedded_server(workspace: Workspace) -> Iterator[None]:
    """Prefect's own temporary server is a child process: slower to start, and left by a kill."""
    with listen("127.0.0.1", 0, "--port", missing_secret=None) as listener:
        password = f"tagdrift:{secrets.token_urlsafe()}"
        with opening_store(workspace, "prefect") as folder:
            for name in [name for name in os.environ if name.startswith("PREFECT_API_")]:
                del os.environ[name]  # they are meant for the user's other work
            os.environ.update(
                store_environment(folder),
                PREFECT_API_URL=f"http://127.0.0.1:{listener.getsockname()[1]}/api",
                PREFECT_API_AUTH_STRING=password,
                PREFECT_SERVER_API_AUTH_STRING=password,
                PREFECT_SERVER_REGISTER_BLOCKS_ON_START="false",
                # Or it would note them as registered, and `up` would have no Secret blocks.
                PREFECT_SERVER_MEMOIZE_BLOCK_AUTO_REGISTRATION="false",
            )
            import uvicorn
            from prefect.server.api.server import create_app

            app = retried_when_busy(create_app(ephemeral=True))
            server = uvicorn.Server(uvicorn.Config(app, log_config=None))
            thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
            thread.start()
            while not server.started:
                if not thread.is_alive():
                    raise ServerError(
                        f"Prefect could not open its store in {folder}.",
                        "Check the disk. Deleting that folder loses only the history of runs.",
                    )
                time.sleep(0.02)
        try:
            yield
        finally:
            _send_what_is_queued()
            server.should_exit = True
            thread.join(timeout=30)


def _send_what_is_queued() -> None:
    from prefect.events.worker import EventsWorker
    from prefect.logging.handlers import APILogWorker

    EventsWorker.drain_all(timeout=10)
    APILogWorker.drain_all(timeout=10)
