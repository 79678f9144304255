"""Trained models: each has a store, named for its method and the weeks it saw."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from tagdrift.digests import digest
from tagdrift.evaluation.estimates import Gain
from tagdrift.methods.options import BaselineOptions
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
    return digest(
        [found.files if (found := FILTER.result(state, week)) else None for week in weeks]
    )


def wanted_model(
    state: WorkspaceState, options: BaselineOptions, weeks: Sequence[Week], held_out: float = 0.0
) -> str:
    recipe = options.model_dump(exclude={"weeks"})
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
    return str(getattr(store.read(name, Manifest), "parameters", {}).get("model", ""))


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
