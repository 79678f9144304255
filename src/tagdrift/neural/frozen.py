"""A model that is only run, in the narrowest type that holds its numbers."""

import logging
import threading
from collections.abc import Callable
from typing import Any, Literal, TypeVar

import numpy as np
import torch
from numpy.typing import NDArray

from tagdrift.errors import ModelError
from tagdrift.neural.cpu_kernels import speed_up
from tagdrift.neural.devices import inference_dtype, overflow_dtype

log = logging.getLogger(__name__)

Float = TypeVar("Float", np.float16, np.float32)


class FrozenModel:
    """Several threads may run it at once."""

    def __init__(
        self, name: str, load: Callable[[torch.dtype], Any], device: Literal["cpu", "cuda"]
    ) -> None:
        self._name, self._load, self._device = name, load, device
        self._widening = threading.Lock()
        self.model = self._loaded(inference_dtype(device))

    def run(self, compute: Callable[[Any], NDArray[Float]]) -> NDArray[Float]:
        """What `compute` makes of the model, in a wider type from the first overflow on."""
        while not np.isfinite(numbers := compute(model := self.model)).all():
            with self._widening:
                if self.model is model:  # or another thread has widened it meanwhile
                    self._widen()
        return numbers

    def _widen(self) -> None:
        if self.dtype is not torch.float16:
            raise ModelError(f"{self._name} gives numbers that are not finite.", "Choose another.")
        dtype = overflow_dtype()
        log.info("%s overflows in float16, so it runs in %s.", self._name, dtype)
        self.model = self._loaded(dtype)  # from its files, as a weight may have overflowed too

    def _loaded(self, dtype: torch.dtype) -> Any:
        model = self._load(dtype).to(self._device)
        if self._device == "cpu":
            speed_up(model)
        self.dtype = dtype
        return model
