"""Finding a model's files, and fingerprinting what decides its vectors."""

import json
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from tagdrift.digests import digest, file_digest
from tagdrift.encoders.options import STATIC, EncoderOptions, Pin, is_static, source_model
from tagdrift.encoders.recipe import Dense, read_json, read_recipe
from tagdrift.errors import ModelError

_SETTINGS_AND_TOKENIZER = ["*.json", "*.txt", "*.model", "*.codes"]
_WEIGHTS = ["*.safetensors", "*pytorch_model*.bin"]  # in order of preference
_OTHER_RUNTIMES = ["onnx/*", "openvino/*", "coreml/*"]
_TRAINING = "tagdrift.json"
_READING = 2  # the first that follows every key of a recipe


def pin_model(options: EncoderOptions, cleaning: int) -> Pin:
    """Pins the model as it is today, downloading it if need be."""
    source = source_model(options.model)
    is_folder = Path(source).is_absolute() or Path(source).is_dir()
    folder = _local(source) if is_folder else _download(source, revision=None)
    trained_through = read_json(folder / _TRAINING).get("trained_through")
    if is_static(options.model) and trained_through:
        raise ModelError(
            f"{source} was trained on your posts, and no erasure would reach its token vectors.",
            "Make the static encoder from a published model.",
        )
    pin = Pin(
        model=options.model,
        max_tokens=options.max_tokens,
        revision=None if is_folder else folder.name,
        cleaning=cleaning,
        fingerprint="",
        stamp=_stamp(folder),
        trained_through=trained_through,
        prompt=options.prompt,
        reading=_READING,
    )
    return replace(pin, fingerprint=_fingerprint(folder, pin))


def note_training(folder: Path, last_week: str | None, periods: Sequence[str] = ()) -> None:
    """Kept in the model's own folder, so that every copy knows which weeks it must not score."""
    (folder / _TRAINING).write_text(json.dumps({"trained_through": last_week, "periods": periods}))


def training_periods(folder: Path) -> list[str]:
    return list(read_json(folder / _TRAINING).get("periods", ()))


def without_unit_length(pin: Pin) -> Pin:
    """The same model with its vectors left as they are pooled, which makes it another encoder."""
    as_pooled = replace(pin, unit_length=False)
    return replace(as_pooled, fingerprint=_fingerprint(model_folder(pin), as_pooled))


def folder_has_changed(pin: Pin) -> bool:
    """Whether the files of a local model are no longer the ones pinned. Gone is not changed."""
    folder = Path(source_model(pin.model))
    if pin.revision or not folder.is_dir() or _stamp(folder) == pin.stamp:
        return False
    try:
        return _fingerprint(folder, pin) != pin.fingerprint
    except ModelError:  # its recipe could be read when it was pinned
        return True


def was_misread(pin: Pin) -> bool:
    """Whether its vectors were made without some key of its recipe. It fetches nothing."""
    if pin.reading == _READING:
        return False
    source = source_model(pin.model)
    folder = _cached_folder(source, pin.revision) if pin.revision else Path(source)
    return folder is not None and _needs_whole_recipe(folder, pin)


def model_folder(pin: Pin) -> Path:
    """The pinned files. The hub is asked only if its cache has lost them."""
    source = source_model(pin.model)
    if folder_has_changed(pin):
        raise ModelError(
            f"The model in {source} has changed since it encoded these weeks.",
            "Run `tagdrift run` to encode them with it as it is now.",
        )
    if pin.revision:
        folder = _cached_folder(source, pin.revision) or _download(source, pin.revision)
    else:
        folder = _local(source)
    if was_misread(pin):
        raise ModelError(
            f"An earlier tagdrift encoded these weeks without some settings of {source}.",
            "Run `tagdrift run` to encode them as the model prescribes.",
        )
    return folder


def _cached_folder(model: str, revision: str) -> Path | None:
    from huggingface_hub import try_to_load_from_cache

    config = try_to_load_from_cache(model, "config.json", revision=revision)
    folder = Path(config).parent if isinstance(config, str) else None
    return folder if folder and _files(folder, _WEIGHTS) else None


def _local(model: str) -> Path:
    if not _files(Path(model), _WEIGHTS):
        raise ModelError(
            f"There is no model in {model}.",
            "Name a folder that holds config.json, the weights and the tokenizer.",
        )
    return Path(model)


def _download(model: str, revision: str | None) -> Path:
    from huggingface_hub import snapshot_download

    for weights in _WEIGHTS:
        try:
            folder = snapshot_download(
                model,
                revision=revision,
                allow_patterns=[*_SETTINGS_AND_TOKENIZER, weights],
                ignore_patterns=_OTHER_RUNTIMES,
            )
        except Exception as error:  # the hub's errors share no base class
            raise ModelError(
                f"The model {model} could not be fetched from Hugging Face "
                f"({type(error).__name__}).",
                "Check its name, the network and the disk, or give --encoder a local folder.",
            ) from error
        if _files(Path(folder), [weights]):
            return Path(folder)
    raise ModelError(f"The model {model} has no PyTorch weights.", "Choose another encoder.")


def _files(folder: Path, patterns: list[str]) -> list[Path]:
    """Matches at the top, and in sentence-transformers' numbered folders such as 1_Pooling."""
    places = ("", "[0-9]_*/")
    globs = (folder.glob(place + pattern) for place in places for pattern in patterns)
    return sorted({path for paths in globs for path in paths})


def _deciding_files(folder: Path) -> dict[str, Path]:
    weights = _files(folder, _WEIGHTS[:1]) or _files(folder, _WEIGHTS)
    paths = _files(folder, _SETTINGS_AND_TOKENIZER) + weights
    return {path.relative_to(folder).as_posix(): path for path in paths}


def _needs_whole_recipe(folder: Path, pin: Pin) -> bool:
    """Whether the first reading, which passed over some keys, gives this model other vectors."""
    recipe = read_recipe(folder)
    cuts_sooner = (recipe.max_tokens or pin.max_tokens) < pin.max_tokens
    return bool(
        (recipe.prompt and (is_static(pin.model) or not recipe.include_prompt))
        or recipe.dimensions
        or any(not isinstance(layer, Dense) or layer.use_residual for layer in recipe.layers)
        or (recipe.text_file != "sentence_bert_config.json" and (recipe.lowercase or cuts_sooner))
    )


def _fingerprint(folder: Path, pin: Pin) -> str:
    contents = {name: file_digest(path) for name, path in _deciding_files(folder).items()}
    length = "unit length" if pin.unit_length else "as pooled"
    fingerprint = digest(contents, pin.max_tokens, length, pin.cleaning)
    # Each only where it changes the vectors, so that other workspaces keep theirs.
    if pin.reading > 1 and _needs_whole_recipe(folder, pin):
        fingerprint = digest(fingerprint, pin.reading)
    if pin.prompt is not None and pin.prompt != read_recipe(folder).prompt:
        fingerprint = digest(fingerprint, pin.prompt)
    return digest(STATIC, fingerprint) if is_static(pin.model) else fingerprint


def _stamp(folder: Path) -> str:
    stats = {name: path.stat() for name, path in _deciding_files(folder).items()}
    return digest({name: (stat.st_size, stat.st_mtime_ns) for name, stat in stats.items()})
