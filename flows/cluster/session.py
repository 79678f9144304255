"""This process's connection to Ray: to a cluster, or to one that it starts for itself."""

import logging
import secrets
import signal
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import patch
from urllib.parse import urlsplit

import ray

from tagdrift.errors import ServerError
from tagdrift.flows.cluster.node_check import LOOPBACK
from tagdrift.pipeline.options import LOCAL
from tagdrift.storage.workspace import Workspace
from tagdrift.tasks.policy import gpu_turn
from tagdrift.tracking.servers import with_variables

_CONSTANTS = "ray._private.ray_constants"  # read from the environment on import, which may be past
_OBJECT_STORE_BYTES = 100 * 2**20  # it holds no data, and Ray would set aside 30% of the memory


@contextmanager
def connected(workspace: Workspace) -> Iterator[None]:
    """A program that has connected to Ray itself keeps its connection."""
    if ray.is_initialized():
        yield
        return
    address = workspace.settings.cluster.address
    with ExitStack() as stack:
        options: dict[str, Any] = {}
        if address == LOCAL or urlsplit(f"//{address}").hostname in LOOPBACK:
            stack.enter_context(on_loopback())
        if address == LOCAL:
            stack.enter_context(gpu_turn(workspace))  # for all of them: Ray shares them out
            password = {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": secrets.token_hex()}
            stack.enter_context(with_variables(password))
            options = {
                "include_dashboard": False,
                "object_store_memory": _OBJECT_STORE_BYTES,
                # Its sockets are in there, and their paths may have only about 100 characters.
                "_temp_dir": stack.enter_context(
                    TemporaryDirectory(prefix="ray-", dir="/tmp", ignore_cleanup_errors=True)
                ),
            }
        stack.callback(ray.shutdown)
        _connect(address, options)
        yield


@contextmanager
def on_loopback() -> Iterator[None]:
    """Keeps a Ray that is started or joined in here from addressing any other machine.

    Left alone, it listens on every interface and asks for a route to 8.8.8.8 to learn its own
    address. With the dashboard and usage statistics off, it still starts a process that calls the
    clouds' metadata addresses, and has no setting against that.
    """
    with (
        with_variables({"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "RAY_USAGE_STATS_ENABLED": "0"}),
        patch(f"{_CONSTANTS}.ENABLE_RAY_CLUSTER", False),
        patch("ray._private.node.Node.start_api_server"),
    ):
        yield


def _connect(address: str | None, options: dict[str, Any]) -> None:
    on_terminate = signal.getsignal(signal.SIGTERM)
    try:
        # Under `uv run`, Ray would copy the current folder to every node, with any posts in it.
        with patch(f"{_CONSTANTS}.RAY_ENABLE_UV_RUN_RUNTIME_ENV", False):
            ray.init(address, logging_level=logging.ERROR, log_to_driver=False, **options)
    except (ConnectionError, RuntimeError, ValueError, ray.exceptions.RayError) as error:
        raise ServerError(
            f"Ray could not be {'started' if address == LOCAL else f'joined at {address}'} "
            f"({type(error).__name__}).",
            "Check `cluster.address`, and that `ray status` works on this machine.",
        ) from None
    finally:
        if threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGTERM, on_terminate)  # Prefect's, which cancels the run
