"""Trained models: each has a store, named for its method and its weeks, until nothing needs it."""

from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal

from filelock import Timeout

from tagdrift.digests import digest
from tagdrift.encoders.options import EncoderOptions, source_model
from tagdrift.evaluation.estimates import Gain
from tagdrift.methods.options import BaselineOptions, MethodOptions, NeuralOptions
from tagdrift.pipeline.exports import drop_exports
from tagdrift.pipeline.served_window import NothingBuilt, served_window
from tagdrift.pipeline.stages.filter import FILTER
from tagdrift.pipeline.state import WorkspaceState
from tagdrift.storage.manifest import Manifest
from tagdrift.storage.store import ArtifactStore
from tagdrift.storage.workspace import Workspace
from tagdrift.weeks import Week, span

MODEL, CHECKPOINT = "model", "checkpoint"
ADAPTED = "adapted"  # how the name of an adapted model starts


class Fitted(Manifest, frozen=True):
    """What a model and a checkpoint on the way to it have in common."""

    on_erase: Literal["refit", "drop"] = "drop"
    inputs: str  # a digest of its weeks' posts, which tells when they have changed
    is_encoder: bool = False  # frozen: it outlives the posts that it was trained on


class Checkpoint(Fitted, frozen=True):
    base: str  # the fingerprint of the model that training started from
    parameters: dict[str, str | int | float] = {}  # they name that model, for an erasure


class Trained(Fitted, frozen=True):
    method: str  # a baseline, or a way to adapt
    parameters: dict[str, str | int | float]
    held_out: float  # the share of its weeks' posts that was kept from it
    posts: int = 0  # trained on
    device: str = "cpu"
    base_revision: str | None = None
    validation_posts: int = 0
    loss_curve: list[tuple[int, float]] = []  # step, mean training loss since the last point
    validation_curve: list[tuple[int, float]] = []  # step, recall@5
    best_step: int | None = None


class Adapted(Trained, frozen=True):
    """Its `posts` are the examples that it saw, and its validation is a log-likelihood."""

    is_encoder: bool = True
    held_out: float = 0
    perplexity: dict[str, Gain] = {}  # by the kind of held-out text
    dating: dict[str, float] = {}


def model_name(method: str, weeks: Sequence[Week], held_out: float = 0.0) -> str:
    """It leaves the options out, so that a model with new ones replaces the old."""
    return f"{method}-{span(list(weeks))}" + (f"-without-{held_out:g}" if held_out else "")


def inputs_of(state: WorkspaceState, weeks: Sequence[Week]) -> str:
    results = (FILTER.result(state, week) for week in weeks)
    return digest([filtered.posts_file if filtered else None for filtered in results])


def training_prompt(workspace: Workspace, options: MethodOptions) -> str | None:
    """`encoder.prompt`, for a baseline that starts from the encoder's model."""
    if not isinstance(options, NeuralOptions):
        return None
    return workspace.settings.encoder.for_model(options.model).prompt


def recipe_with_prompt(workspace: Workspace, options: MethodOptions) -> dict[str, object]:
    """For fingerprints."""
    prompt = training_prompt(workspace, options)
    return options.model_dump() | ({} if prompt is None else {"prompt": prompt})


def model_parameters(workspace: Workspace, options: BaselineOptions) -> dict[str, Any]:
    recipe = recipe_with_prompt(workspace, options)
    return {name: value for name, value in recipe.items() if name != "weeks"}


def wanted_model(
    state: WorkspaceState, options: BaselineOptions, weeks: Sequence[Week], held_out: float = 0.0
) -> str:
    recipe = model_parameters(state.workspace, options)
    return digest(inputs_of(state, weeks), options.method, recipe, float(held_out))


def stored_model(workspace: Workspace, name: str) -> Trained | None:
    store = workspace.model(name)
    found = store.read(MODEL, Adapted if name.startswith(ADAPTED) else Trained)
    return found if found and store.holds(found) else None


def stored_models(workspace: Workspace) -> dict[str, Trained]:
    found = {name: stored_model(workspace, name) for name in workspace.model_names()}
    return {name: manifest for name, manifest in found.items() if manifest}


def base_model(store: ArtifactStore, name: str) -> str:
    """What a neural model or a checkpoint started from, as the settings named it."""
    return base_encoder(store, name).model


def base_encoder(store: ArtifactStore, name: str) -> EncoderOptions:
    """That model, with the prompt that it was given."""
    parameters = getattr(store.read(name, Manifest), "parameters", {})
    return EncoderOptions(str(parameters.get("model", "")), prompt=parameters.get("prompt"))


def is_lost(workspace: Workspace, model: str) -> bool:
    """An erasure removes a model that was trained here, and none may be finished from it."""
    folder = Path(workspace.locate(model))
    return workspace.owns(folder) and not folder.exists()


def weeks_behind(workspace: Workspace, model: str) -> list[Week]:
    """Those whose posts a model of this workspace has seen, itself or through its base."""
    folder = Path(workspace.locate(model)).parent
    found = folder.parent == workspace.root / "models" and stored_model(workspace, folder.name)
    if not found:
        return []
    return [*found.weeks, *weeks_behind(workspace, str(found.parameters.get("model", "")))]


def drop_model(
    workspace: Workspace, name: str, entries: Collection[str] = (MODEL, CHECKPOINT)
) -> None:
    """Unless it is being trained, which can take hours. That starts again if its posts change."""
    with (
        suppress(Timeout),
        workspace.lock(name).acquire(timeout=0),
        workspace.model(name).writing() as writer,
    ):
        if MODEL in entries:
            drop_exports(workspace, writer.store.folder)
        writer.retract(*entries)


def drop_outdated_models(workspace: Workspace) -> None:
    """Baselines whose weeks were pruned, cheap ones whose posts changed, and what a kill left.

    A neural one may have taken hours, so it stays until it is trained again or erased on request.
    """
    state = WorkspaceState(workspace)
    for name in workspace.model_names():
        store = workspace.model(name)
        outdated = [
            entry
            for entry, fitted in store.read_all(Fitted).items()
            if not fitted.is_encoder and fitted.inputs != inputs_of(state, fitted.weeks)
            if fitted.on_erase == "refit"
            or entry == CHECKPOINT
            or any(map(state.pruned, fitted.weeks))
        ]
        if outdated or store.leftovers():
            drop_model(workspace, name, outdated)


def drop_unused(workspace: Workspace, names: Iterable[str]) -> None:
    for name in names:
        if not _is_in_use(workspace, name):
            drop_model(workspace, name)


def _is_in_use(workspace: Workspace, name: str) -> bool:
    settings = workspace.settings
    models = [settings.encoder.model, settings.classifier.model, settings.seq2seq.model]
    models += [*settings.study.encoders, settings.study.paper.model, *settings.study.paper.encoders]
    with suppress(NothingBuilt):
        models.append(served_window(workspace).pin.model)
    # An erasure finds a model's descendants through it, so it must last as long as they do.
    for store in map(workspace.model, workspace.model_names()):
        models += [base_model(store, entry) for entry in (MODEL, CHECKPOINT)]
    folder = f"{workspace.model(name).folder}/"
    return any(workspace.locate(source_model(model)).startswith(folder) for model in models)
