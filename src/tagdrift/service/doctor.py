"""Whether this machine can run this workspace, and what stands in the way if not."""

import os
import platform
import shutil
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from importlib.metadata import version
from typing import Literal

import httpx

from tagdrift.encoders.interface import load_encoder
from tagdrift.errors import DamagedFile, ServerError, SettingsError, TagdriftError, WorkspaceError
from tagdrift.ledger.manifest import ledger_manifest
from tagdrift.neural.devices import inference_dtype, resolve_device
from tagdrift.neural.gpu_fit import gpu_fault
from tagdrift.pipeline.pins import new_pin, saved_pin
from tagdrift.search.options import SearchOptions
from tagdrift.storage.damage import verify
from tagdrift.storage.workspace import Workspace
from tagdrift.tracking.servers import find_servers

_LIBRARIES = ("tagdrift", "prefect", "mlflow", "duckdb", "polars", "torch", "transformers")
_ENOUGH_DISK = 1e9
_TRIAL_POSTS = 64
_TRIAL_TEXTS = ["Vote!", "The Senate votes at 9:30 on the bill that the House passed last week."]
_LEAST_COSINE = 0.99  # rounding leaves far more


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

    setting = workspace.settings.device
    if setting != "cpu" and (fault := gpu_fault()):
        raise SettingsError(fault.cause, f'{fault.remedy} Or set device = "cpu".')
    if (device := resolve_device(setting)) == "cpu":
        _try_search(device)
        precision = _named(inference_dtype(device))
        return f"none in use; encoding on {torch.get_num_threads()} CPU threads in {precision}"
    from tagdrift.neural.pretrained import loading

    with loading("a matrix product", "a trial", "Install torch again."):
        ones = torch.ones(8, 8, dtype=inference_dtype(device)).to(device)
        (ones @ ones).cpu()
    search = "so does FAISS" if _try_search(device) else "FAISS cannot, and uses the CPU"
    return f"torch works on {torch.cuda.get_device_name()}; {search}"


def _try_search(device: Literal["cpu", "cuda"]) -> bool:
    """Returns whether that was on the GPU."""
    import numpy as np

    from tagdrift.search.building import build_shards
    from tagdrift.search.gpu import GpuFull, is_usable, knn
    from tagdrift.search.neighbours import Search

    vectors = np.eye(_TRIAL_POSTS, dtype=np.float32)
    if on_gpu := is_usable(device):
        try:
            _, found = knn(vectors, vectors, 1)
        except GpuFull:
            raise SettingsError(
                "The GPU has too little free memory for FAISS.",
                "See in `nvidia-smi` what holds it.",
            ) from None
    else:
        stored = vectors.astype(np.float16)
        shards = list(build_shards(stored, SearchOptions(), "cpu"))
        found = Search(shards, [stored], "cpu").nearest(stored, 1).posts
    if found.ravel().tolist() != list(range(_TRIAL_POSTS)):
        raise SettingsError(f"FAISS finds wrong neighbours on {device}.", "Install it again.")
    return on_gpu


def _named(dtype: object) -> str:
    return str(dtype).removeprefix("torch.")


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
    import numpy as np

    pin = saved_pin(workspace) or new_pin(workspace)
    # If `cuda` cannot be had, the check of the GPU has said so.
    encoder = load_encoder(pin, "cpu" if workspace.settings.device == "cpu" else "auto")
    vectors = encoder.encode(_TRIAL_TEXTS).astype(np.float32)
    if encoder.device == "cuda":
        expected = load_encoder(pin, "cpu").encode(_TRIAL_TEXTS)
        if np.vecdot(vectors, expected).min() < _LEAST_COSINE:
            raise SettingsError(
                f"{pin.model} gives other vectors on the GPU than on the CPU.",
                'Set device = "cpu", or choose another encoder.',
            )
    revision = f" at {pin.revision[:8]}" if pin.revision else ""
    precision = f" in {_named(encoder.dtype)}" if hasattr(encoder, "dtype") else ""
    place = "GPU" if encoder.device == "cuda" else "CPU"
    return f"{pin.model}{revision} gives {encoder.dimension} dimensions, on the {place}{precision}"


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
