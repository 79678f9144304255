"""Removing models that nothing will use again, or whose posts have gone."""

import logging
from collections.abc import Collection
from contextlib import suppress

from filelock import Timeout

from tagdrift.storage.manifests import Fitted
from tagdrift.storage.models import inputs_of
from tagdrift.storage.survey import Survey
from tagdrift.storage.workspace import Workspace
from tagdrift.suggester.window import NothingBuilt, served_window
from tagdrift.weeks import Week

log = logging.getLogger(__name__)


def drop_model(workspace: Workspace, name: str) -> None:
    with workspace.model(name).writing() as writer:
        writer.retract_data()


def drop_outdated_models(workspace: Workspace, newest_encoder: str | None = None) -> None:
    """Those whose weeks have changed or been pruned, and unused encoders of the newest's weeks.

    It waits for no training: one whose posts have changed stops by itself.
    """
    survey = Survey(workspace)
    for name in workspace.model_names():
        shelf = workspace.model(name)
        outdated = [
            entry
            for entry, fitted in shelf.read_all(Fitted).items()
            if not fitted.is_encoder and fitted.inputs != inputs_of(survey, fitted.weeks)
        ]
        is_superseded = (
            newest_encoder not in (None, name)
            and name.rpartition("-")[0] == str(newest_encoder).rpartition("-")[0]
            and not _is_in_use(workspace, name)
        )
        if outdated or is_superseded or shelf.leftovers():
            with (
                suppress(Timeout),
                workspace.lock(name).acquire(timeout=0),
                shelf.writing() as writer,
            ):
                writer.retract(*(shelf.read_all(Fitted) if is_superseded else outdated))


def drop_models_of(workspace: Workspace, weeks: Collection[Week]) -> None:
    """Every model and checkpoint that saw any of `weeks`, but for an encoder that is in use."""
    for name in workspace.model_names():
        fitted = workspace.model(name).read_all(Fitted).values()
        if not any(set(weeks).intersection(each.weeks) for each in fitted):
            continue
        if _is_in_use(workspace, name):
            log.warning(
                "The encoder in use, %s, was trained on weeks that lost posts. Train it again with "
                "`tagdrift train-encoder`, and switch to the new one.",
                name,
            )
        else:
            drop_model(workspace, name)


def _is_in_use(workspace: Workspace, name: str) -> bool:
    settings = workspace.settings
    models = [settings.encoder.model, settings.classifier.model]
    with suppress(NothingBuilt):
        models.append(served_window(workspace).pin.model)
    folder = f"{workspace.model(name).folder}/"
    return any(workspace.locate(model).startswith(folder) for model in models)
