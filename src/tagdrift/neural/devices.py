"""Where a model runs, and at what precision. Torch is imported only when asked."""

import ctypes
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from tagdrift.errors import SettingsError

if TYPE_CHECKING:
    import torch

Device = Literal["auto", "cpu", "cuda"]

_AMD_DRIVER = Path("/dev/kfd")  # torch calls its GPUs cuda too
_CUDA_SUCCESS, _CUDA_ERROR_NO_DEVICE = 0, 100


def resolve_device(device: Device) -> Literal["cpu", "cuda"]:
    if device == "cpu":
        return "cpu"
    if cuda_works() or _AMD_DRIVER.exists():  # asking torch itself takes seconds
        import torch

        if torch.cuda.is_available():
            return "cuda"
    if device == "cuda":
        raise SettingsError(
            f"The setting `device` is cuda, but {driver_fault() or 'torch finds no GPU'}.",
            "Set it to auto or cpu, or check the driver with `tagdrift doctor`.",
        )
    return "cpu"


def cuda_works() -> bool:
    return _cuda_status() == _CUDA_SUCCESS


def driver_fault() -> str | None:
    """What is wrong with NVIDIA's driver. To have no driver, or no GPU, is no fault."""
    status = _cuda_status()
    if status in (None, _CUDA_SUCCESS, _CUDA_ERROR_NO_DEVICE):
        return None
    return f"NVIDIA's driver does not start (CUDA error {status})"


@cache
def _cuda_status() -> int | None:
    """The driver's own answer, which holds for the life of the process. None if there is none."""
    try:
        return int(ctypes.CDLL("libcuda.so.1").cuInit(0))
    except OSError:
        return None


def inference_dtype(device: Literal["cpu", "cuda"]) -> "torch.dtype":
    """The narrowest type that the hardware multiplies natively. Emulated bfloat16 is slow."""
    import torch

    if device == "cuda":
        return torch.float16
    features = torch.cpu.get_capabilities()
    native = features.get("avx512_bf16") or features.get("amx_bf16")
    return torch.bfloat16 if native else torch.float32


def float32_cores(device: Device) -> int:
    """How many cores would run a model in float32. None do with a GPU, or with bfloat16."""
    import torch

    is_float32 = inference_dtype(resolve_device(device)) is torch.float32
    return torch.get_num_threads() if is_float32 else 0


def mixed_precision(device: Literal["cpu", "cuda"]) -> "torch.autocast":
    """For training: bfloat16 where it is native, and otherwise float32."""
    import torch

    if device == "cuda":
        is_native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        is_native = inference_dtype(device) is torch.bfloat16
    return torch.autocast(device, torch.bfloat16 if is_native else None, enabled=is_native)
