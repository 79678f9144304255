"""What every encoder does, and loading one. Torch is imported only for one that needs it."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import TYPE_CHECKING, Literal, Protocol

from tagdrift.encoders.options import Pin, is_static
from tagdrift.neural.devices import Device

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray


class Encoder(Protocol):
    pin: Pin
    device: Literal["cpu", "cuda"]
    dimension: int

    def encode(
        self, texts: Sequence[str], on_batch: Callable[[int], object] = ...
    ) -> "NDArray[np.float16]":
        """A unit vector for each text. `on_batch` is told how many more are done."""


@lru_cache(maxsize=2)
def load_encoder(pin: Pin, device: Device) -> Encoder:
    """The process's one copy of an encoder. Several threads may use it at once."""
    if is_static(pin.model):
        from tagdrift.encoders.static import StaticEncoder
        from tagdrift.encoders.token_cache import cached_table

        return StaticEncoder(pin, cached_table(pin, device))
    from tagdrift.encoders.transformer import TransformerEncoder

    return TransformerEncoder(pin, device)
