"""Where a model runs, and at what precision. Torch is imported only when asked."""

import ctypes
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from tagdrift.errors import SettingsError

if TYPE_CHECKING:
    import torch

Device = Literal["auto", "cpu", "cuda"]


def resolve_device(device: Device) -> Literal["cpu", "cuda"]:
    if device == "cpu":
        return "cpu"
    if _has_gpu_driver():
        import torch

        if torch.cuda.is_available():
            return "cuda"
    if device == "cuda":
        raise SettingsError(
            "The setting `device` is cuda, but torch finds no GPU.",
            "Set it to auto or cpu, or check the driver with `tagdrift doctor`.",
        )
    return "cpu"


def _has_gpu_driver() -> bool:
    """NVIDIA's, or AMD's, which torch also calls cuda. Asking torch itself takes seconds."""
    try:
        ctypes.CDLL("libcuda.so.1")
    except OSError:
        return Path("/dev/kfd").exists()
    return True


def inference_dtype(device: Literal["cpu", "cuda"]) -> "torch.dtype":
    """The narrowest type that the hardware multiplies natively. Emulated bfloat16 is slow."""
    import torch

    if device == "cuda":
        return torch.float16
    features = torch.cpu.get_capabilities()
    native = features.get("avx512_bf16") or features.get("amx_bf16")
    return torch.bfloat16 if native else torch.float32


def mixed_precision(device: Literal["cpu", "cuda"]) -> "torch.autocast":
    """For training: bfloat16 where it is native, and otherwise float32."""
    import torch

    if device == "cuda":
        is_native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        is_native = inference_dtype(device) is torch.bfloat16
    return torch.autocast(device, torch.bfloat16 if is_native else None, enabled=is_native)
