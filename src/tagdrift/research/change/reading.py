"""Running a model over usages, in whichever way a scorer asks for. Torch is imported only then."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from tagdrift.encoders.options import Pin
from tagdrift.encoders.pinning import model_folder
from tagdrift.errors import ModelError
from tagdrift.neural.devices import Device, resolve_device
from tagdrift.trends.sample import Reading


def read_with(
    pin: Pin, layers: int, device: Device, usages: pl.DataFrame, reading: Reading
) -> NDArray[np.float16]:
    from tagdrift.neural.masked_lm import MaskedLM
    from tagdrift.research.change.siblings import Siblings

    if reading != "dates":
        return Siblings(pin, layers, device).encode(usages, is_timed=reading == "timed")
    model = MaskedLM(pin.model, model_folder(pin), pin.max_tokens, resolve_device(device))
    if not model.time_ids:
        raise ModelError(
            f"{pin.model} has no time tokens.",
            "Give --model a folder that `tagdrift adapt` made with time masking.",
        )
    # From a little before the word, so that it is in view however long the text.
    text = pl.col("text").str
    reach = 2 * pin.max_tokens * text.len_chars() // text.len_bytes()  # a token is over two bytes
    texts = usages.select(text.slice((pl.col("start") - reach).clip(lower_bound=0)))["text"]
    return model.dates(texts.to_list()).astype(np.float16)
