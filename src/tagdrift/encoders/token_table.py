"""The static encoder's tokenizer and token vectors, made once on a machine.

They lie in the Hugging Face cache like the model that they come from, and hold nothing of any post.
"""

import logging
import os
from pathlib import Path
from typing import NamedTuple

import numpy as np
from filelock import FileLock
from huggingface_hub import constants
from numpy.typing import NDArray
from safetensors import SafetensorError
from safetensors.numpy import load_file, save
from tokenizers import Tokenizer

from tagdrift.encoders.options import Pin, source_model
from tagdrift.errors import ModelError
from tagdrift.neural.devices import Device
from tagdrift.neural.inputs import is_placeholder_tokenizer

log = logging.getLogger(__name__)


class TokenTable(NamedTuple):
    tokenizer: Tokenizer
    vectors: NDArray[np.float16]  # a row for each token id


def token_table(pin: Pin, device: Device) -> TokenTable:
    path = Path(constants.HF_ASSETS_CACHE, "tagdrift", f"static-{pin.fingerprint}.safetensors")
    try:
        if table := _read(path):
            return table
        path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(path.with_suffix(".lock")):
            return _read(path) or _make(path, pin, device)
    except OSError as error:
        raise ModelError(
            f"The static encoder cannot keep its vectors in {path.parent}: {error.strerror}.",
            "Set HF_ASSETS_CACHE to a folder that you can write to.",
        ) from error


def _read(path: Path) -> TokenTable | None:
    try:
        arrays = load_file(path)
    except (FileNotFoundError, SafetensorError):  # a damaged one is made again
        return None
    tokenizer = Tokenizer.from_buffer(arrays["tokenizer"].tobytes())
    if is_placeholder_tokenizer(
        tokenizer.get_vocab_size(), len(tokenizer.get_added_tokens_decoder())
    ):
        return None  # distilling it again says what is wrong with the model
    return TokenTable(tokenizer, arrays["vectors"])


def _make(path: Path, pin: Pin, device: Device) -> TokenTable:
    log.info("Distilling %s into token vectors, once on this machine.", source_model(pin.model))
    from tagdrift.encoders.distillation import distil

    tokenizer, vectors = distil(pin, device)
    described = np.frombuffer(tokenizer.to_str().encode(), np.uint8)
    draft = path.with_suffix(".tmp")
    with draft.open("wb") as file:
        file.write(save({"tokenizer": described, "vectors": vectors}))
        file.flush()
        os.fsync(file.fileno())
    draft.replace(path)
    return TokenTable(tokenizer, vectors)
