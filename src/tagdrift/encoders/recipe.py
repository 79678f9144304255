"""What a model's sentence-transformers files prescribe. A folder without them is mean-pooled.

Every key is followed, or is known to leave `encode`'s vectors as they are, or is refused.
"""

import json
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tagdrift.errors import ModelError

# Each pooling mode, and its flag in older files. Several flags are joined in this order.
_FLAGS = {
    "cls": "pooling_mode_cls_token",
    "max": "pooling_mode_max_tokens",
    "mean": "pooling_mode_mean_tokens",
    "mean_sqrt_len_tokens": "pooling_mode_mean_sqrt_len_tokens",
    "weightedmean": "pooling_mode_weightedmean_tokens",
    "lasttoken": "pooling_mode_lasttoken",
}
_MODEL_FILE = "config_sentence_transformers.json"
_FAMILIES = "bert", "roberta", "distilbert", "camembert", "albert", "xlm-roberta", "xlnet"

# For each file, the keys that may have any value, and those that may have only the one given.
_MODEL_KEYS = "prompts default_prompt_name truncate_dim similarity_fn_name requirements __version__"
_MODEL_VALUES = {"model_type": "SentenceTransformer"}
_TEXT_KEYS = (
    "max_seq_length do_lower_case backend unpad_inputs "
    "query_length document_length query_expansion"  # these are for `encode_query` and its kin
)
_TEXT_VALUES = {
    "transformer_task": "feature-extraction",
    "modality_config": {"text": {"method": "forward", "method_output_name": "last_hidden_state"}},
    "module_output_name": "token_embeddings",
}
_POOLING_KEYS = " ".join(
    ["pooling_mode include_prompt embedding_dimension word_embedding_dimension", *_FLAGS.values()]
)
_DENSE_KEYS = "in_features out_features bias activation_function use_residual"
_LAYER_VALUES = dict.fromkeys(["module_input_name", "module_output_name"], "sentence_embedding")


@dataclass(frozen=True)
class Dense:
    folder: Path
    in_features: int
    out_features: int
    bias: bool = True
    activation_function: str = "torch.nn.Tanh"
    use_residual: bool = False


class Normalize:
    """To unit length."""


@dataclass(frozen=True)
class ModelRecipe:
    prompt: str
    lowercase: bool
    max_tokens: int | None
    text_file: str  # where those two are from
    modes: list[str]
    include_prompt: bool
    layers: list[Dense | Normalize]
    dimensions: int | None  # the first that are kept


def read_recipe(folder: Path) -> ModelRecipe:
    try:
        return _read(folder)
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise ModelError(
            f"The sentence-transformers files in {folder} are damaged ({type(error).__name__}).",
            "Fetch or save the model again.",
        ) from error


def default_prompt(folder: Path) -> str:
    config = read_json(folder / _MODEL_FILE)
    return str((config.get("prompts") or {}).get(config.get("default_prompt_name")) or "")


def save_prompt(folder: Path, prompt: str) -> None:
    """As an encoder, here or in sentence-transformers, the model then reads with it."""
    config = {"prompts": {"post": prompt}, "default_prompt_name": "post"}
    (folder / _MODEL_FILE).write_text(json.dumps(config))


def read_json(path: Path) -> Any:
    """Empty for a file that the model does not have."""
    return json.loads(path.read_bytes()) if path.exists() else {}


def _read(folder: Path) -> ModelRecipe:
    text_files = [folder / f"sentence_{family}_config.json" for family in _FAMILIES]
    text_file = next(filter(read_json, text_files), text_files[0])
    text = _config(text_file, _TEXT_KEYS, _TEXT_VALUES)
    model = _config(folder / _MODEL_FILE, _MODEL_KEYS, _MODEL_VALUES)
    pooling: dict[str, Any] = {}
    layers: list[Dense | Normalize] = []
    for kind, place in _modules(folder):
        if kind == "Pooling":
            pooling = _config(place / "config.json", _POOLING_KEYS, {})
        elif kind == "Dense":
            layers.append(_dense(place))
        elif kind == "Normalize":
            _config(place / "config.json", "", _LAYER_VALUES)
            layers.append(Normalize())
    while layers and isinstance(layers[-1], Normalize):  # the pin decides a vector's length
        layers.pop()
    return ModelRecipe(
        prompt=default_prompt(folder),
        lowercase=bool(text.get("do_lower_case")),
        max_tokens=text.get("max_seq_length"),
        text_file=text_file.name,
        modes=_modes(pooling),
        include_prompt=pooling.get("include_prompt", True),
        layers=layers,
        dimensions=model.get("truncate_dim"),
    )


def _modules(folder: Path) -> Iterable[tuple[str, Path]]:
    """Each one's kind and folder. They must lie where a fingerprint looks."""
    expected = {0: ["Transformer"], 1: ["Pooling"]}
    for place, module in enumerate(read_json(folder / "modules.json")):
        (library, *_, kind), path = module["type"].split("."), module["path"]
        is_expected = kind in expected.get(place, ["Dense", "Normalize"])
        if library != "sentence_transformers" or not is_expected:
            raise ModelError(
                f"The model's module {place} is {module['type']}, which tagdrift cannot run there.",
                "Choose one made of a Transformer, a Pooling, and any Dense and Normalize modules.",
            )
        if not re.fullmatch(r"[0-9]_\w+" if place else r"\.?", path):
            raise ModelError(
                f"The model keeps its {kind} module in {path}, where tagdrift does not look.",
                "Load it with sentence-transformers, and save it again.",
            )
        if kind in ("Pooling", "Dense") and not (folder / path / "config.json").exists():
            raise ModelError(f"The model in {folder} lacks {path}/config.json.", "Copy it whole.")
        yield kind, folder / path


def _config(path: Path, keys: str, values: dict[str, Any]) -> dict[str, Any]:
    """Those of its `keys` that it has. Any other must be unset, or as in `values`."""
    config, free = read_json(path), keys.split()
    for key, value in config.items():
        if key not in free and value not in (None, {}, values.get(key)):
            raise _unfollowed(f"`{key}` in {path}")
    return {key: value for key, value in config.items() if key in free}


def _modes(config: dict[str, Any]) -> list[str]:
    flagged = [mode for mode, flag in _FLAGS.items() if config.get(flag)]
    named = config.get("pooling_mode") or flagged or "mean"
    modes = [named] if isinstance(named, str) else list(named)
    if unknown := set(modes) - _FLAGS.keys():
        raise _unfollowed(f"the pooling mode {unknown.pop()}")
    return modes


def _dense(folder: Path) -> Dense:
    dense = Dense(folder, **_config(folder / "config.json", _DENSE_KEYS, _LAYER_VALUES))
    if not dense.activation_function.startswith("torch.nn."):  # a model's folder must run no code
        raise _unfollowed(f"the activation function {dense.activation_function}")
    return dense


def _unfollowed(what: str) -> ModelError:
    return ModelError(
        f"tagdrift cannot follow {what}, so its vectors would not be the model's own.",
        "Choose another encoder.",
    )
