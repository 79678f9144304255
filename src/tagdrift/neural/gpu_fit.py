"""Whether there is a GPU that the installed torch can use, and if it cannot, why not.

The driver is asked first, since loading torch takes seconds. Nothing here takes GPU memory.
"""

import ctypes
import re
import warnings
from functools import cache
from pathlib import Path

from tagdrift.errors import SettingsError

_AMD_DRIVER = Path("/dev/kfd")  # torch calls its GPUs cuda too
_CUDA_SUCCESS, _CUDA_ERROR_NO_DEVICE = 0, 100
_FIRST_DRIVERS = {12: 525, 13: 580}  # that run each major version of CUDA
_FIRST_OF_CUDA_13 = 7, 5  # the lowest compute capability that it has kernels for
_OLDEST_BACKEND = "cu126"  # from driver 525 and capability 5.0; `auto` goes by the driver alone


def has_gpu() -> bool:
    """Even one that does not work."""
    return _cuda_status() not in (None, _CUDA_ERROR_NO_DEVICE) or _AMD_DRIVER.exists()


def cuda_works() -> bool:
    return _cuda_status() == _CUDA_SUCCESS


@cache
def gpu_fault() -> SettingsError | None:
    """What keeps torch from NVIDIA's GPU. To have none is no fault."""
    if (status := _cuda_status()) in (None, _CUDA_ERROR_NO_DEVICE):
        return None
    if status != _CUDA_SUCCESS:
        return SettingsError(
            f"NVIDIA's driver does not start (CUDA error {status}).",
            "See what `nvidia-smi` says. After an update of the driver, restart the machine.",
        )
    with warnings.catch_warnings(action="ignore"):  # torch's own, of the same faults
        return _torch_fault()


def _torch_fault() -> SettingsError | None:
    import torch

    name, driver = f"torch {torch.__version__}", _driver_cuda()
    needed = int((torch.version.cuda or "0").partition(".")[0])
    if torch.version.hip:  # it works on another maker's GPU
        return None
    if not torch.cuda.is_available():
        if driver >= needed:
            cause = f"{name} cannot start CUDA." if needed else f"{name} is built without CUDA."
            return SettingsError(cause, f"Install a torch that fits: {_reinstall('auto')}")
        update = f"Update the driver to {_FIRST_DRIVERS.get(needed, 'the latest')} or later"
        other = f", or install a torch that fits: {_reinstall(_OLDEST_BACKEND)}"
        return SettingsError(
            f"{name} needs CUDA {needed}, and NVIDIA's driver runs only CUDA {driver}.",
            update + (other if driver in _FIRST_DRIVERS else "."),
        )
    major, minor = torch.cuda.get_device_capability()
    if any(_runs_on(target, major, minor) for target in torch.cuda.get_arch_list()):
        return None
    backend = _OLDEST_BACKEND if (major, minor) < _FIRST_OF_CUDA_13 else "auto"
    return SettingsError(
        f"{name} has no kernels for {torch.cuda.get_device_name()}, "
        f"whose compute capability is {major}.{minor}.",
        f"Install a torch that fits: {_reinstall(backend)}",
    )


def _runs_on(target: str, major: int, minor: int) -> bool:
    """Machine code (`sm_86`) runs on later GPUs of its major version, and PTX on all later ones."""
    built_for = divmod(int(re.sub(r"\D", "", target)), 10)
    return built_for <= (major, minor) and (target.startswith("compute") or built_for[0] == major)


def _reinstall(backend: str) -> str:
    return (
        f"`./uvw venv --clear && ./uvw pip install --torch-backend {backend} -e .`, "
        "and set UV_NO_SYNC=1 so that it stays."
    )


def _driver_cuda() -> int:
    """The latest major version of CUDA that the driver runs."""
    version = ctypes.c_int()
    ctypes.CDLL("libcuda.so.1").cuDriverGetVersion(ctypes.pointer(version))
    return version.value // 1000


@cache
def _cuda_status() -> int | None:
    """The driver's own answer, which holds for the life of the process. None if there is none."""
    try:
        return int(ctypes.CDLL("libcuda.so.1").cuInit(0))
    except OSError:
        return None
