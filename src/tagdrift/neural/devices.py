"""Where a model runs, and at what precision. Torch is imported only when asked."""

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import TYPE_CHECKING, Literal

from tagdrift.errors import SettingsError
from tagdrift.neural.gpu_fit import gpu_fault, has_gpu

if TYPE_CHECKING:
    import torch

log = logging.getLogger(__name__)

Device = Literal["auto", "cpu", "cuda"]

_turns: list[None] = []  # one for each thread that has the GPU's slot


def resolve_device(device: Device) -> Literal["cpu", "cuda"]:
    if device == "cpu":
        return "cpu"
    if _torch_has_gpu():
        return "cuda"
    if device == "cuda":
        fault = gpu_fault() or SettingsError("There is no GPU.", "Set it to auto or cpu.")
        raise SettingsError(f"The setting `device` is cuda. {fault.cause}", fault.remedy)
    return "cpu"


@cache
def _torch_has_gpu() -> bool:
    if gpu_fault():
        log.warning("The GPU cannot be used. `tagdrift doctor` says why, and what to do.")
    if gpu_fault() or not has_gpu():
        return False
    import torch

    return torch.cuda.is_available()


@contextmanager
def having_the_gpu() -> Iterator[None]:
    """Marks this process's turn, after which another finds the memory free."""
    _turns.append(None)
    try:
        yield
    finally:
        _turns.pop()
        release_gpu_cache()


def has_turn_on_gpu() -> bool:
    return bool(_turns)


def without_a_turn(device: Device) -> Device:
    """For work that is too slight, or too urgent, to wait for the GPU."""
    return "cpu" if device == "auto" and has_gpu() else device


def release_gpu_cache() -> None:
    """Torch keeps what its largest batch took, where no other library or process can have it."""
    if torch := sys.modules.get("torch"):
        torch.cuda.empty_cache()


def is_gpu_error(error: Exception) -> bool:
    """By its words too, since cuBLAS and cuDNN fail with a plain `RuntimeError`."""
    import torch

    is_named = str(error).startswith(("CUDA", "cuDNN", "HIP"))
    return is_named or isinstance(error, torch.AcceleratorError | torch.OutOfMemoryError)


def inference_dtype(device: Literal["cpu", "cuda"]) -> "torch.dtype":
    """The narrowest type that the hardware multiplies natively. Emulated bfloat16 is slow."""
    import torch

    if device == "cuda":
        return torch.float16
    features = torch.cpu.get_capabilities()
    native = features.get("avx512_bf16") or features.get("amx_bf16")
    return torch.bfloat16 if native else torch.float32


def overflow_dtype() -> "torch.dtype":
    """For a model whose numbers are too large for a GPU's float16."""
    import torch

    is_native = torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.bfloat16 if is_native else torch.float32


def float32_cores(device: Device) -> int:
    """How many cores would run a model in float32. None do with a GPU, or with bfloat16."""
    import torch

    is_float32 = inference_dtype(resolve_device(device)) is torch.float32
    return torch.get_num_threads() if is_float32 else 0


def mixed_precision(device: Literal["cpu", "cuda"]) -> "torch.autocast":
    """For training: bfloat16 where it is native, and otherwise float32."""
    import torch

    is_native = (overflow_dtype() if device == "cuda" else inference_dtype("cpu")) is torch.bfloat16
    return torch.autocast(device, torch.bfloat16 if is_native else None, enabled=is_native)
