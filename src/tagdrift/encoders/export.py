"""An export: one file from which an encoder runs with no torch, cache or network."""

from functools import lru_cache
from pathlib import Path

from tagdrift.encoders.interface import Encoder
from tagdrift.encoders.options import Pin, is_static
from tagdrift.neural.devices import Device


def make_export(pin: Pin, device: Device) -> tuple[str, bytes]:
    """Its name and contents. `device` is where a static encoder is distilled, if need be."""
    if is_static(pin.model):
        from tagdrift.encoders.token_cache import cached_table

        return "encoder.safetensors", cached_table(pin, device)
    from tagdrift.encoders.onnx_export import export_transformer

    return "encoder.onnx", export_transformer(pin)


@lru_cache(maxsize=2)
def load_export(pin: Pin, path: Path, workers: int | None = None) -> Encoder:
    """The process's one copy. The file is not mapped, so later damage cannot reach a vector."""
    if is_static(pin.model):
        from tagdrift.encoders.static import StaticEncoder

        return StaticEncoder(pin, path.read_bytes())
    from tagdrift.encoders.onnx import OnnxEncoder

    return OnnxEncoder(pin, path, workers)
