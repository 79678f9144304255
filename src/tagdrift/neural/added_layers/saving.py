"""A folder names its added layers and holds their weights. Their code is tagdrift's.

Its `model_type` is one that other programs refuse, as without the layers they would be wrong.
"""

import json
from pathlib import Path
from typing import Any

import transformers
from safetensors.torch import load_file, save_file

from tagdrift.neural.added_layers.attention import TemporalAttention
from tagdrift.neural.added_layers.dcwe import Offsets
from tagdrift.neural.added_layers.interface import NAME, added_layers

_KINDS = {layers.kind: layers for layers in (TemporalAttention, Offsets)}
_CONFIG, _WEIGHTS = "config.json", f"{NAME}.safetensors"


def save_model(model: Any, folder: Path) -> None:
    published = {name: tensor for name, tensor in model.state_dict().items() if NAME not in name}
    model.save_pretrained(folder, state_dict=published)
    if layers := added_layers(model):
        save_file(layers.state_dict(), folder / _WEIGHTS)
        base = json.loads((folder / _CONFIG).read_bytes())
        config = {"model_type": "tagdrift", NAME: layers.kind, "sizes": layers.sizes, "base": base}
        (folder / _CONFIG).write_text(json.dumps(config, indent=2))


def read_config(folder: Path) -> Any:
    """Of the published part."""
    if described := _described(folder):
        return transformers.AutoConfig.for_model(**described["base"])
    return transformers.AutoConfig.from_pretrained(folder, trust_remote_code=False)


def restore_layers(model: Any, folder: Path) -> None:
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
