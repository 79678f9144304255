"""A static encoder's token vectors, distilled once on each machine.

They lie in the Hugging Face cache like the model that they come from, and hold nothing of any post.
"""

import logging
import os
from pathlib import Path

from filelock import FileLock
from huggingface_hub import constants
from safetensors import SafetensorError

from tagdrift.encoders.options import Pin, source_model
from tagdrift.encoders.static import pack_table, unpack_table
from tagdrift.errors import ModelError
from tagdrift.neural.devices import Device
from tagdrift.neural.inputs import is_placeholder_tokenizer

log = logging.getLogger(__name__)


def cached_table(pin: Pin, device: Device) -> bytes:
    """`device` is where it is distilled, if this machine has none yet."""
    path = Path(constants.HF_ASSETS_CACHE, "tagdrift", f"static-{pin.fingerprint}.safetensors")
    try:
        if table := _read_table(path):
            return table
        path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(path.with_suffix(".lock")):
            return _read_table(path) or _make_table(path, pin, device)
    except OSError as error:
        raise ModelError(
            f"The static encoder cannot keep its vectors in {path.parent}: {error.strerror}.",
            "Set HF_ASSETS_CACHE to a folder that you can write to.",
        ) from error


def _read_table(path: Path) -> bytes | None:
    try:
        tokenizer, _ = unpack_table(table := path.read_bytes())
    except (FileNotFoundError, SafetensorError):  # a damaged one is made again
        return None
    special_tokens = len(tokenizer.get_added_tokens_decoder())
    if is_placeholder_tokenizer(tokenizer.get_vocab_size(), special_tokens):
        return None  # distilling it again says what is wrong with the model
    return table


def _make_table(path: Path, pin: Pin, device: Device) -> bytes:
    log.info("Distilling %s into token vectors, once on this machine.", source_model(pin.model))
    from tagdrift.encoders.distillation import distil

    table = pack_table(*distil(pin, device))
    draft = path.with_suffix(".tmp")
    with draft.open("wb") as file:
        file.write(table)
        file.flush()
        os.fsync(file.fileno())
    draft.replace(path)
    return table
