"""Whether this machine can run this workspace, and what stands in the way if not."""

import os
import platform
import shutil
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from importlib.metadata import version

import httpx

from tagdrift.encoders.interface import load_encoder
from tagdrift.errors import ServerError, TagdriftError, WorkspaceError
from tagdrift.neural.devices import inference_dtype, resolve_device
from tagdrift.storage.pins import new_pin, saved_pin
from tagdrift.storage.servers import find_servers
from tagdrift.storage.workspace import Workspace

_LIBRARIES = ("tagdrift", "prefect", "mlflow", "duckdb", "polars", "torch", "transformers")
_ENOUGH_DISK = 1e9


@dataclass(frozen=True)
class Finding:
    check: str
    ok: bool
    detail: str


def examine(workspace: Workspace) -> Iterator[Finding]:
    checks: list[Callable[[Workspace], str]] = [versions, gpu, disk, model, prefect, mlflow]
    for check in checks:
        try:
            yield Finding(check.__name__, True, check(workspace))
        except TagdriftError as error:
            yield Finding(check.__name__, False, f"{error.cause} {error.remedy}")


def versions(_: Workspace) -> str:
    from tagdrift.search.shards import FAISS_VERSION

    libraries = (f"{name} {version(name)}" for name in _LIBRARIES)
    return ", ".join([f"Python {platform.python_version()}", *libraries, f"faiss {FAISS_VERSION}"])


def gpu(workspace: Workspace) -> str:
    import torch

    from tagdrift.search.gpu import gpu_count

    device = resolve_device(workspace.settings.device)
    precision = str(inference_dtype(device)).removeprefix("torch.")
    if device == "cpu":
        return f"none in use; encoding on {torch.get_num_threads()} CPU threads in {precision}"
    search = "search too" if gpu_count() else "FAISS does not see it, and searches on the CPU"
    return f"encoding on {torch.cuda.get_device_name()} in {precision}; {search}"


def disk(workspace: Workspace) -> str:
    nearest = next(path for path in (workspace.root, *workspace.root.parents) if path.exists())
    free = shutil.disk_usage(nearest).free
    if not os.access(nearest, os.W_OK):
        raise WorkspaceError(f"{nearest} is read-only.", "It can be served, but not built.")
    if free < _ENOUGH_DISK:
        raise WorkspaceError(f"Only {free / 1e6:,.0f} MB is free at {nearest}.", "Free some more.")
    return f"{free / 1e9:,.1f} GB free for {workspace.root}"


def model(workspace: Workspace) -> str:
    pin = saved_pin(workspace) or new_pin(workspace)
    encoder = load_encoder(pin, "cpu")
    revision = f" at {pin.revision[:8]}" if pin.revision else ""
    return f"{pin.model}{revision} loads, and gives {encoder.dimension} dimensions"


def prefect(workspace: Workspace) -> str:
    servers = find_servers(workspace)
    return _server(servers.prefect_api, servers.prefect_ui)


def mlflow(workspace: Workspace) -> str:
    servers = find_servers(workspace)
    return _server(servers.mlflow_api, servers.mlflow_ui)


def _server(api: str | None, name: str) -> str:
    if not api:
        return "embedded in the workspace"
    if not api.startswith("http"):
        return "a store named in the settings, which is not checked"
    try:
        httpx.get(f"{api.rstrip('/')}/health", timeout=5).raise_for_status()
    except (httpx.HTTPError, httpx.InvalidURL):
        raise ServerError(f"{name} does not answer.", "Start it, or mend its address.") from None
    return f"{name} answers"
