"""Removing models that nothing will use again, or whose posts have gone."""

from collections.abc import Collection, Iterable
from contextlib import suppress

from filelock import Timeout

from tagdrift.encoders.options import source_model
from tagdrift.pipeline.served_window import NothingBuilt, served_window
from tagdrift.pipeline.state import WorkspaceState
from tagdrift.pipeline.training.store import CHECKPOINT, MODEL, Fitted, base_model, inputs_of
from tagdrift.storage.workspace import Workspace


def drop_model(
    workspace: Workspace, name: str, entries: Collection[str] = (MODEL, CHECKPOINT)
) -> None:
    """Unless it is being trained, which can take hours. That starts again if its posts change."""
    with (
        suppress(Timeout),
        workspace.lock(name).acquire(timeout=0),
        workspace.model(name).writing() as writer,
    ):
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
