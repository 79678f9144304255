"""Where a model runs, and at what precision. Torch is imported only when asked."""

from typing import TYPE_CHECKING, Literal

from tagdrift.errors import SettingsError

if TYPE_CHECKING:
    import torch

Device = Literal["auto", "cpu", "cuda"]


def resolve_device(device: Device) -> Literal["cpu", "cuda"]:
    if device == "cpu":
        return "cpu"
    import torch

    if torch.cuda.is_available():
        return "cuda"
    if device == "cuda":
        raise SettingsError(
            "The setting `device` is cuda, but torch finds no GPU.",
            "Set it to auto or cpu, or check the driver with `tagdrift doctor`.",
        )
    return "cpu"


def inference_dtype(device: Literal["cpu", "cuda"]) -> "torch.dtype":
    """The narrowest type that the hardware multiplies natively. Emulated bfloat16 is slow."""
    import torch

    if device == "cuda":
        return torch.float16
    features = torch.cpu.get_capabilities()
    native = features.get("avx512_bf16") or features.get("amx_bf16")
    return torch.bfloat16 if native else torch.float32
