"""Whether this machine can run this workspace, and what stands in the way if not."""

import os
import platform
import shutil
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from importlib.metadata import version

import httpx

from tagdrift.encoders.interface import load_encoder
from tagdrift.errors import DamagedFile, ServerError, TagdriftError, WorkspaceError
from tagdrift.ledger.manifest import ledger_manifest
from tagdrift.neural.devices import driver_fault, inference_dtype, resolve_device
from tagdrift.pipeline.pins import new_pin, saved_pin
from tagdrift.storage.damage import verify
from tagdrift.storage.workspace import Workspace
from tagdrift.tracking.servers import find_servers

_LIBRARIES = ("tagdrift", "prefect", "mlflow", "duckdb", "polars", "torch", "transformers")
_ENOUGH_DISK = 1e9


@dataclass(frozen=True)
class CheckResult:
    check: str
    ok: bool
    detail: str


def examine(workspace: Workspace, every_file: bool = False) -> Iterator[CheckResult]:
    servers = find_servers(workspace)
    checks: dict[str, Callable[[], str]] = {
        "versions": versions,
        "gpu": partial(gpu, workspace),
        "disk": partial(disk, workspace),
        "ledger": partial(ledger, workspace),
        "files": partial(files, workspace, every_file),
        "model": partial(model, workspace),
        "prefect": partial(server, servers.prefect_api, servers.prefect_ui),
        "mlflow": partial(server, servers.mlflow_api, servers.mlflow_ui),
    }
    for name, check in checks.items():
        try:
            yield CheckResult(name, True, check())
        except TagdriftError as error:
            yield CheckResult(name, False, f"{error.cause} {error.remedy}")


def versions() -> str:
    from tagdrift.search.shards import FAISS_VERSION

    libraries = (f"{name} {version(name)}" for name in _LIBRARIES)
    return ", ".join([f"Python {platform.python_version()}", *libraries, f"faiss {FAISS_VERSION}"])


def gpu(workspace: Workspace) -> str:
    import torch

    from tagdrift.search.gpu import gpu_count

    device = resolve_device(workspace.settings.device)
    precision = str(inference_dtype(device)).removeprefix("torch.")
    if device == "cpu":
        fault = f" ({driver_fault()})" if driver_fault() else ""
        threads = torch.get_num_threads()
        return f"none in use{fault}; encoding on {threads} CPU threads in {precision}"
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


def ledger(workspace: Workspace) -> str:
    waiting = len(ledger_manifest(Workspace.at(workspace.root)).pending)
    return f"sound; erasures waiting: {waiting}" if waiting else "sound"


def files(workspace: Workspace, everything: bool) -> str:
    found = verify(workspace, everything)
    if paths := [*(damage.path for damage in found.damage), *found.bad_spares]:
        raise DamagedFile(
            f"Missing or damaged: {', '.join(map(workspace.portable, paths))}.",
            "The next `tagdrift run` makes them again, or names the backup that has them.",
        )
    if everything:
        return f"all {found.files:,} match their digests"
    return f"no change to any of {found.files:,} has damaged it; --verify reads them all"


def model(workspace: Workspace) -> str:
    pin = saved_pin(workspace) or new_pin(workspace)
    encoder = load_encoder(pin, "cpu")
    revision = f" at {pin.revision[:8]}" if pin.revision else ""
    return f"{pin.model}{revision} loads, and gives {encoder.dimension} dimensions"


def server(api: str | None, name: str) -> str:
    if not api:
        return "embedded in the workspace"
    if not api.startswith("http"):
        return "a store named in the settings, which is not checked"
    try:
        httpx.get(f"{api.rstrip('/')}/health", timeout=5).raise_for_status()
    except (httpx.HTTPError, httpx.InvalidURL):
        raise ServerError(f"{name} does not answer.", "Start it, or fix its address.") from None
    return f"{name} answers"
