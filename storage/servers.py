"""Where a workspace's runs are recorded: in its own folder, or on servers."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout
from pydantic import BaseModel

from tagdrift.errors import ServerError
from tagdrift.storage.atomic import draft, put_in_place, remove
from tagdrift.storage.workspace import Workspace

PREFECT_PORT = 4200
MLFLOW_PORT = 5000


class Servers(BaseModel, frozen=True):
    """An API of None means the store in the workspace. Links use the UIs' addresses."""

    prefect_api: str | None
    prefect_ui: str
    mlflow_api: str | None
    mlflow_ui: str
    credentials: dict[str, str] = {}  # variables that the two clients need in the environment

    def flow_run_link(self, flow_run: object) -> str:
        return f"{self.prefect_ui}/runs/flow-run/{flow_run}"

    def sign_in(self) -> None:
        os.environ.update(self.credentials)


def find_servers(workspace: Workspace) -> Servers:
    """Those of a running `tagdrift up`, else those of the settings."""
    note = workspace.state("servers.json")
    if note.exists() and is_up(workspace):
        return Servers.model_validate_json(note.read_bytes())
    prefect, mlflow = workspace.settings.prefect, workspace.settings.mlflow
    prefect_root = prefect.api_url and prefect.api_url.rstrip("/").removesuffix("/api")
    mlflow_root = mlflow.tracking_uri if (mlflow.tracking_uri or "").startswith("http") else None
    return Servers(
        prefect_api=prefect.api_url,
        prefect_ui=prefect.ui_url or _public(prefect_root) or f"http://127.0.0.1:{PREFECT_PORT}",
        mlflow_api=mlflow.tracking_uri,
        mlflow_ui=mlflow.ui_url or _public(mlflow_root) or f"http://127.0.0.1:{MLFLOW_PORT}",
    )


@contextmanager
def announced(workspace: Workspace, servers: Servers) -> Iterator[None]:
    """Has every command on the workspace use `servers`, for as long as this process lives."""
    note = workspace.state("servers.json")
    try:
        held = workspace.lock("up").acquire(timeout=1)
    except Timeout:
        raise ServerError(
            f"`tagdrift up` is already running on {workspace.root}.", "Stop it first."
        ) from None
    with held:
        with draft(note.parent) as path:
            path.touch(mode=0o600)
            path.write_text(servers.model_dump_json())
            put_in_place(path, note)
        try:
            yield
        finally:
            note.unlink()


@contextmanager
def opening_store(workspace: Workspace, name: str) -> Iterator[Path]:
    """The folder of Prefect's or MLflow's own store, for a block that opens or migrates it.

    Neither survives two processes making it at once, nor a kill while it is being made.
    """
    folder = workspace.state(name)
    with workspace.lock(f"{name}-store"):
        if not (folder / "ready").exists():
            remove(folder)
            folder.mkdir(parents=True)
        yield folder
        (folder / "ready").touch()


def is_up(workspace: Workspace) -> bool:
    try:
        with FileLock(workspace.lock("up").lock_file, timeout=0.2):
            return False
    except Timeout:
        return True


def _public(url: str | None) -> str | None:
    """The address without any `user:password@`, as it goes into links."""
    if not url:
        return None
    scheme, _, rest = url.partition("://")
    return f"{scheme}://{rest.rpartition('@')[2]}".rstrip("/")
