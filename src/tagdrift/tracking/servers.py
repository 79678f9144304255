"""Where a workspace's runs are recorded: in its own folder, or on servers."""

import os
import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Literal

from filelock import Timeout
from pydantic import BaseModel

from tagdrift.errors import ServerError
from tagdrift.storage.atomic import remove, write_private
from tagdrift.storage.locks import is_held
from tagdrift.storage.workspace import Workspace


class Servers(BaseModel, frozen=True):
    """An API of None means the store in the workspace. Links use the UIs' addresses."""

    prefect_api: str | None
    prefect_ui: str
    mlflow_api: str | None
    mlflow_ui: str
    credentials: dict[str, str] = {}  # variables that the two clients need in the environment

    def flow_run_link(self, flow_run: object) -> str:
        return f"{self.prefect_ui}/runs/flow-run/{flow_run}"

    def credentials_of(self, client: Literal["PREFECT", "MLFLOW"]) -> dict[str, str]:
        return {name: value for name, value in self.credentials.items() if name.startswith(client)}

    def login_at(self, api: str) -> str | None:
        """Prefect's `user:password` if `api` is the server that it is for, and no other."""
        spellings = (api.rstrip("/"), api.rstrip("/").replace("//localhost:", "//127.0.0.1:"))
        is_ours = self.prefect_api in spellings
        return self.credentials.get("PREFECT_API_AUTH_STRING") if is_ours else None


def bypass_proxy() -> None:
    """Or both clients would send their calls, and the password, to a proxy meant for the web."""
    listed = ",".join(os.environ.get(name, "") for name in ("no_proxy", "NO_PROXY")).split(",")
    hosts = dict.fromkeys(filter(None, [*listed, "127.0.0.1", "localhost"]))
    direct = "*" if "*" in hosts else ",".join(hosts)
    os.environ.update(no_proxy=direct, NO_PROXY=direct)


@contextmanager
def with_variables(values: Mapping[str, str]) -> Iterator[None]:
    before = {name: os.environ[name] for name in values if name in os.environ}
    os.environ.update(values)
    try:
        yield
    finally:
        for name in values:
            os.environ.pop(name, None)
        os.environ.update(before)


def find_servers(workspace: Workspace) -> Servers:
    """Those of a running `tagdrift up`, else those of the settings."""
    note = workspace.state("servers.json")
    if note.exists() and is_up(workspace):
        return Servers.model_validate_json(note.read_bytes())
    return servers_in_settings(workspace)


def servers_in_settings(workspace: Workspace) -> Servers:
    prefect, mlflow = workspace.settings.prefect, workspace.settings.mlflow
    up = workspace.settings.up
    prefect_root = prefect.api_url and prefect.api_url.rstrip("/").removesuffix("/api")
    mlflow_root = mlflow.tracking_uri if (mlflow.tracking_uri or "").startswith("http") else None
    return Servers(
        prefect_api=prefect.api_url,
        prefect_ui=prefect.ui_url or _public(prefect_root) or web_address(up.host, up.prefect_port),
        mlflow_api=mlflow.tracking_uri,
        mlflow_ui=mlflow.ui_url or _public(mlflow_root) or web_address(up.host, up.mlflow_port),
    )


@contextmanager
def announced(workspace: Workspace, servers: Servers) -> Iterator[None]:
    """Has every command on the workspace use `servers`, for as long as this process lives."""
    note = workspace.state("servers.json")
    with single_instance(workspace, "up"):
        write_private(note, servers.model_dump_json())
        try:
            yield
        finally:
            note.unlink()


@contextmanager
def single_instance(workspace: Workspace, command: str) -> Iterator[None]:
    try:
        held = workspace.lock(command).acquire(timeout=1)
    except Timeout:
        raise ServerError(
            f"`tagdrift {command}` is already running on {workspace.root}.", "Stop it first."
        ) from None
    with held:
        yield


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
            _load_schema(name, folder / f"{name}.db")
        folder.chmod(0o700)  # Prefect's holds Secret blocks beside their key
        yield folder
        (folder / "ready").touch()


def schema_file(library: str) -> Path:
    """A dump of the empty database that the installed version's migrations make."""
    return Path(__file__).with_name("schemas") / f"{library}-{version(library)}.sql"


def _load_schema(library: str, database: Path) -> None:
    """The migrations take seconds. They are left to run for a version that has no dump."""
    if (schema := schema_file(library)).exists():
        with closing(sqlite3.connect(database)) as connection:
            connection.executescript(schema.read_text(encoding="utf-8"))


@contextmanager
def mlflow_session(workspace: Workspace) -> Iterator[Servers]:
    """Lets one writer at a time at a workspace's MLflow.

    It is signed in for the block alone: MLflow sends the password to any server that it calls.
    """
    with workspace.lock("tracking"):
        servers = find_servers(workspace)
        bypass_proxy()
        with with_variables(servers.credentials_of("MLFLOW")):
            yield servers


def is_up(workspace: Workspace) -> bool:
    return is_held(Path(workspace.lock("up").lock_file))


def _public(url: str | None) -> str | None:
    """The address without any `user:password@`, as it goes into links."""
    if not url:
        return None
    scheme, _, rest = url.partition("://")
    return f"{scheme}://{rest.rpartition('@')[2]}".rstrip("/")


def web_address(host: str, port: int) -> str:
    """Where this machine reaches a server that listens on `host`."""
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
