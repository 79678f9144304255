"""Trained models: each has a shelf, named for its method and the weeks it saw."""

from collections.abc import Sequence
from pathlib import Path

from tagdrift.digests import digest
from tagdrift.predictors.options import BaselineOptions
from tagdrift.storage.manifests import MODEL, Adapted, Manifest, Trained
from tagdrift.storage.shelf import Shelf
from tagdrift.storage.survey import Survey
from tagdrift.storage.workspace import Workspace
from tagdrift.weeks import Week, span

ADAPTED = "adapted"  # how the name of an adapted model starts


def model_name(method: str, weeks: Sequence[Week], held_out: float = 0.0) -> str:
    """It leaves the options out, so that a model with new ones replaces the old."""
    return f"{method}-{span(list(weeks))}" + (f"-without-{held_out:g}" if held_out else "")


def inputs_of(survey: Survey, weeks: Sequence[Week]) -> str:
    return digest([found.files if (found := survey.filtered(week)) else None for week in weeks])


def wanted_model(
    survey: Survey, options: BaselineOptions, weeks: Sequence[Week], held_out: float = 0.0
) -> str:
    recipe = options.model_dump(exclude={"weeks"})
    return digest(inputs_of(survey, weeks), options.method, recipe, float(held_out))


def stored_model(workspace: Workspace, name: str) -> Trained | None:
    shelf = workspace.model(name)
    found = shelf.read(MODEL, Adapted if name.startswith(ADAPTED) else Trained)
    return found if found and shelf.holds(found) else None


def stored_models(workspace: Workspace) -> dict[str, Trained]:
    found = {name: stored_model(workspace, name) for name in workspace.model_names()}
    return {name: manifest for name, manifest in found.items() if manifest}


def base_model(shelf: Shelf, name: str) -> str:
    """What a neural model or a checkpoint started from, as the settings named it."""
    return str(getattr(shelf.read(name, Manifest), "parameters", {}).get("model", ""))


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
