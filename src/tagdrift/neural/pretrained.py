"""Loading a Hugging Face folder, with no code of its own and no noise."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
import transformers

from tagdrift.errors import ModelError
from tagdrift.neural.added_layers.saving import read_config, restore_layers
from tagdrift.neural.inputs import head, is_placeholder_tokenizer


@contextmanager
def loading(model: str, use: str, remedy: str) -> Iterator[None]:
    """Turns whatever goes wrong inside into a message that says `model` is unfit for `use`."""
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        yield
    except ModelError:
        raise
    except Exception as error:  # each library on the way has errors of its own
        cause = str(error).partition("\n")[0][:200]
        raise ModelError(f"{model} cannot be used as {use}: {cause}", remedy) from error


def load_tokenizer(folder: Path) -> Any:
    config = read_config(folder)
    tokenizer = transformers.AutoTokenizer.from_pretrained(
        folder, config=config, trust_remote_code=False
    )
    if is_placeholder_tokenizer(len(tokenizer), len(tokenizer.added_tokens_decoder)):
        raise ModelError(
            f"The model in {folder} has no tokenizer, so it would read every text alike.",
            "Put its tokenizer's files, such as tokenizer.json, beside the weights.",
        )
    return tokenizer


def load_model(
    folder: Path, dtype: torch.dtype, kind: Any = transformers.AutoModel, layers: int | None = None
) -> Any:
    """With `layers`, it ends after that many."""
    config = read_config(folder)
    if layers and layers < config.num_hidden_layers:
        config.num_hidden_layers = layers
    model, report = kind.from_pretrained(
        folder, config=config, dtype=dtype, trust_remote_code=False, output_loading_info=True
    )
    unused = ("pooler", "decoder") if kind is transformers.AutoModel else ()
    if any(not name.startswith(unused) for name in report["missing_keys"]):
        # They would be drawn at random, and anew in every process.
        raise ValueError("some of its weights are missing")
    restore_layers(model, folder)
    return model.eval()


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
