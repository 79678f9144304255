"""Whether another machine can work on a workspace, asked before it is given any work."""

import secrets
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from urllib.parse import urlsplit

import httpx

from tagdrift.digests import digest
from tagdrift.errors import ServerError, TagdriftError, WorkspaceError
from tagdrift.pipeline.state import WorkspaceState
from tagdrift.storage.locks import is_held
from tagdrift.storage.workspace import Workspace

LOOPBACK = ("127.0.0.1", "localhost", "::1")
STAGE_SETTINGS = ("device", "filter", "encoder", "search")  # all that a worker's stages read


@dataclass(frozen=True)
class Driver:
    """The process that runs the flow, as a node should find it."""

    host: str
    root: Path
    held_lock: Path
    recipe: str
    prefect_api: str


@contextmanager
def as_driver(workspace: Workspace, prefect_api: str) -> Iterator[Driver]:
    with workspace.lock(f"cluster-{secrets.token_hex(8)}") as lock:
        host, held = socket.gethostname(), Path(lock.lock_file)
        try:
            yield Driver(host, workspace.root, held, _recipe(workspace), prefect_api)
        finally:
            held.unlink()


def objection(driver: Driver) -> TagdriftError | None:
    """Run on a node: why it cannot work for `driver`, if it cannot."""
    host = socket.gethostname()
    if not driver.held_lock.exists():
        return WorkspaceError(
            f"The Ray node {host} does not see the workspace at {driver.root}.",
            "Keep it on a shared file system, mounted at the same path on every node.",
        )
    if not is_held(driver.held_lock):
        return WorkspaceError(
            f"The Ray node {host} does not see this machine's locks in {driver.root}.",
            "Mount it with locks that hold across machines: on NFS, without nolock or local_lock.",
        )
    if _recipe(Workspace.open(driver.root)) != driver.recipe:
        return WorkspaceError(
            f"The Ray node {host} has another release of tagdrift, encoder or TAGDRIFT_ variable.",
            "Install the same release on every node, and keep a model's folder on the shared disk.",
        )
    is_hidden = host != driver.host and urlsplit(driver.prefect_api).hostname in LOOPBACK
    if is_hidden or not _answers(driver.prefect_api):
        return ServerError(
            f"The Ray node {host} cannot reach the Prefect server, which its tasks report to.",
            "Run `tagdrift up` with this machine's address as `up.host`, or set `prefect.api_url`.",
        )
    return None


def _recipe(workspace: Workspace) -> str:
    settings = workspace.settings.model_dump(include=set(STAGE_SETTINGS))
    return digest(version("tagdrift"), WorkspaceState(workspace).encoder, settings)


def _answers(api: str) -> bool:
    try:
        httpx.get(f"{api.rstrip('/')}/health", timeout=30)
    except httpx.TransportError:
        return False
    return True
