"""Loading and saving a Hugging Face folder, with no code of its own and no noise."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
import transformers
from safetensors.torch import load_file, save_file
from transformers import AutoConfig, AutoModel, AutoTokenizer

from tagdrift.errors import ModelError, SettingsError, TagdriftError
from tagdrift.neural.added_layers.attention import TemporalAttention
from tagdrift.neural.added_layers.dcwe import Offsets
from tagdrift.neural.added_layers.interface import NAME, added_layers
from tagdrift.neural.devices import is_gpu_error
from tagdrift.neural.inputs import head, is_placeholder_tokenizer

_KINDS = {layers.kind: layers for layers in (TemporalAttention, Offsets)}

_CONFIG, _WEIGHTS = "config.json", f"{NAME}.safetensors"


@contextmanager
def loading(model: str, use: str, remedy: str) -> Iterator[None]:
    """Turns whatever goes wrong inside into a message that says `model` is unfit for `use`."""
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        yield
    except TagdriftError:
        raise
    except Exception as error:  # each library on the way has errors of its own
        cause = str(error).partition("\n")[0][:200]
        if is_gpu_error(error):
            raise SettingsError(
                f"The GPU failed as {model} was started on it: {cause}",
                'See its state and free memory in `nvidia-smi`, or set device = "cpu".',
            ) from error
        raise ModelError(f"{model} cannot be used as {use}: {cause}", remedy) from error


def load_tokenizer(folder: Path) -> Any:
    config = _published_config(folder)
    try:
        tokenizer = AutoTokenizer.from_pretrained(folder, config=config, trust_remote_code=False)
    except (ImportError, ValueError) as error:
        if "tiktoken" not in str(error):  # its last guess at a file that it cannot read
            raise
        names = ", ".join(path.name for path in folder.glob("*.model"))
        raise ModelError(
            f"The model in {folder} has no tokenizer.json, and SentencePiece cannot read {names}.",
            "Fetch the model again, or put its tokenizer.json beside the weights.",
        ) from error
    if is_placeholder_tokenizer(len(tokenizer), len(tokenizer.added_tokens_decoder)):
        raise ModelError(
            f"The model in {folder} has no tokenizer, so it would read every text alike.",
            "Put its tokenizer's files, such as tokenizer.json, beside the weights.",
        )
    return tokenizer


def load_model(
    folder: Path, dtype: torch.dtype, kind: Any = AutoModel, layers: int | None = None
) -> Any:
    """With `layers`, it ends after that many."""
    config = _published_config(folder)
    if layers and layers < config.num_hidden_layers:
        config.num_hidden_layers = layers
    model, report = kind.from_pretrained(
        folder, config=config, dtype=dtype, trust_remote_code=False, output_loading_info=True
    )
    unused = ("pooler", "decoder") if kind is AutoModel else ()
    if any(not name.startswith(unused) for name in report["missing_keys"]):
        # They would be drawn at random, and anew in every process.
        raise ValueError("some of its weights are missing")
    _restore_layers(model, folder)
    return model.eval()


def save_model(model: Any, folder: Path) -> None:
    """The folder names any added layers and holds their weights. Their code is tagdrift's.

    Its `model_type` is one that other programs refuse, as without the layers they would be wrong.
    """
    published = {name: tensor for name, tensor in model.state_dict().items() if NAME not in name}
    model.save_pretrained(folder, state_dict=published)
    if layers := added_layers(model):
        save_file(layers.state_dict(), folder / _WEIGHTS)
        base = json.loads((folder / _CONFIG).read_bytes())
        config = {"model_type": "tagdrift", NAME: layers.kind, "sizes": layers.sizes, "base": base}
        (folder / _CONFIG).write_text(json.dumps(config, indent=2))


def text_encoder(model: Any) -> Any:
    """The part of a model that reads: all of a BERT, and half of a BART."""
    model.config.use_cache = False
    return model.get_encoder() if hasattr(model, "decoder") else model


def token_limit(tokenizer: Any, model: Any, *wanted: int | None) -> int:
    positions = getattr(model.config, "max_position_embeddings", None)
    limits = (*wanted, tokenizer.model_max_length, positions)
    return min(limit for limit in limits if limit and limit > 0)


def limit_with_time_token(tokenizer: Any, model: Any, wanted: int) -> int:
    """One short of what it can read, so that a time token fits and changes no text."""
    return min(wanted, token_limit(tokenizer, model) - 1)


def token_ids(tokenizer: Any, texts: Sequence[str], limit: int) -> list[list[int]]:
    if not texts:
        return []
    encoded = tokenizer(
        [head(text, limit) for text in texts],
        truncation=True,
        max_length=limit,
        return_attention_mask=False,
        return_token_type_ids=False,
    )
    return list(encoded["input_ids"])


def _published_config(folder: Path) -> Any:
    if described := _described(folder):
        return AutoConfig.for_model(**described["base"])
    return AutoConfig.from_pretrained(folder, trust_remote_code=False)


def _restore_layers(model: Any, folder: Path) -> None:
    if not (described := _described(folder)):
        return
    if described[NAME] not in _KINDS:
        raise ValueError("its layers are unknown to this release of tagdrift")
    layers = _KINDS[described[NAME]](model, **described["sizes"])
    # Those of a model's last layers are spare when it is cut short.
    if layers.load_state_dict(load_file(folder / _WEIGHTS), strict=False).missing_keys:
        raise ValueError("some of its weights are missing")
    layers.attach(model)


def _described(folder: Path) -> dict[str, Any] | None:
    config: dict[str, Any] = json.loads((folder / _CONFIG).read_bytes())
    return config if NAME in config else None
