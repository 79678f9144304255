"""What was fitted on erased posts, or quotes them: found by the weeks that its manifest lists.

It is removed, but for the served ranker, which is fitted again without them.
"""

import logging
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

from tagdrift.encoders.options import Pin
from tagdrift.pipeline.descriptions import forget_last
from tagdrift.pipeline.exports import drop_exports
from tagdrift.pipeline.pins import Pinned
from tagdrift.pipeline.served_window import NothingBuilt, served_window
from tagdrift.pipeline.stage_list import STAGES
from tagdrift.pipeline.stages.draft import draft_name
from tagdrift.pipeline.stages.encode import encode_name
from tagdrift.pipeline.stages.evaluate import score_name, scores_of
from tagdrift.pipeline.stages.fit import FIT, fit_fingerprint, ranker_name
from tagdrift.pipeline.stages.index import INDEX, Indexed, index_name
from tagdrift.pipeline.state import WorkspaceState
from tagdrift.pipeline.training.store import base_model, inputs_of
from tagdrift.storage.manifest import Manifest
from tagdrift.storage.store import ArtifactStore, InputsChanged, retry_on_swap
from tagdrift.storage.workspace import Workspace
from tagdrift.weeks import Week

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Derived:
    store: ArtifactStore
    name: str
    place: str  # as a receipt names it
    is_costly: bool = False  # a neural model, which may have taken hours
    is_served: bool = False


def derived_from(
    workspace: Workspace, weeks: Collection[Week], rebuilt: bool, removed: Collection[str] = ()
) -> list[Derived]:
    """Once the weeks are `rebuilt`, a model of their posts as they now are is known to be clean."""
    state, affected, served = WorkspaceState(workspace), set(weeks), _served_encoders(workspace)
    found = [
        Derived(store, name, f"{workspace.portable(store.folder)}/{name}")
        for store, name in _results_from(workspace, affected)
    ]
    bases: dict[Derived, str] = {}
    for store in map(workspace.model, workspace.model_names()):
        place = workspace.portable(store.folder)
        for name, fitted in store.read_all(Manifest).items():
            model = Derived(store, name, place, fitted.on_erase == "drop", place in served)
            is_clean = rebuilt and getattr(fitted, "inputs", None) == inputs_of(state, fitted.weeks)
            if _draws_on(fitted, affected) and not is_clean:
                found.append(model)
            elif model.is_costly:
                bases[model] = _place_of(workspace, base_model(store, name))
    # A model that started from one of those has seen the posts too.
    ancestors = {*(derived.place for derived in found), *removed}
    while heirs := [model for model, base in bases.items() if base in ancestors]:
        ancestors.update(model.place for model in heirs)
        found += heirs
        bases = {model: base for model, base in bases.items() if model not in heirs}
    return found


def _results_from(workspace: Workspace, weeks: set[Week]) -> Iterator[tuple[ArtifactStore, str]]:
    """The stages' and studies' results that may tell something of those weeks' posts."""
    for week in workspace.weeks():
        for name, manifest in (store := workspace.week(week)).read_all(Manifest).items():
            is_anonymous = any(fnmatchcase(name, stage.anonymous_results) for stage in STAGES)
            if _draws_on(manifest, weeks, week) and (manifest.files or not is_anonymous):
                yield store, name
    for store in workspace.studies():  # their manifests hold only scores and curves
        for name, manifest in store.read_all(Manifest).items():
            if _draws_on(manifest, weeks) and manifest.files:
                yield store, name


def _draws_on(manifest: Manifest, weeks: set[Week], *own_week: Week) -> bool:
    """False for what is rewritten: it loses the posts, and stays."""
    return manifest.on_erase != "rewrite" and not weeks.isdisjoint([*manifest.weeks, *own_week])


def remove(workspace: Workspace, derived: Derived) -> None:
    """Waits for no training or study: one under way cannot publish what it made of old posts."""
    for store, encoder in _encoded_by(workspace, derived) if derived.is_costly else ():
        with store.writing() as writer:
            writer.retract(
                *(name(encoder) for name in (encode_name, index_name, draft_name, ranker_name))
            )
    if derived.is_costly:
        drop_exports(workspace, derived.store.folder)
    derived.store.withdraw(derived.name)
    derived.store.sweep_if_idle()


def remove_all_but_served(workspace: Workspace, weeks: Collection[Week]) -> None:
    """For weeks that lose the posts of a whole source."""
    for derived in derived_from(workspace, weeks, rebuilt=False):
        if derived.is_served:
            log.warning(
                "The encoder in use, %s, was trained on weeks that lost posts. Train it again with "
                "`tagdrift train-encoder`, and switch to the new one.",
                derived.place,
            )
        else:
            remove(workspace, derived)


def keep_scores(workspace: Workspace, weeks: Collection[Week]) -> None:
    """No run refreshes a score that was made on request, so it stays as it was."""
    state = WorkspaceState(workspace)
    for week in state.started_weeks:
        for method, scored in scores_of(state, week).items():
            if method not in state.settings.methods and set(weeks).intersection(scored.weeks):
                workspace.week(week).amend(score_name(method), scored, outlives_posts=True)


def _served_encoders(workspace: Workspace) -> list[str]:
    models = [workspace.settings.encoder.model]
    with suppress(NothingBuilt):
        models.append(served_window(workspace).pin.model)
    return [_place_of(workspace, model) for model in models]


def _encoded_by(workspace: Workspace, model: Derived) -> Iterator[tuple[ArtifactStore, str]]:
    """By the saved pins too, since `compare` stores vectors and no shards."""
    saved = [pinned.pin for pinned in workspace.encoders().read_all(Pinned).values()]
    for store in map(workspace.week, workspace.weeks()):
        indexes = store.read_all(Indexed, index_name("*")).values()
        for pin in (*saved, *(indexed.pin for indexed in indexes)):
            if _place_of(workspace, pin.model) == model.place:
                yield store, pin.fingerprint


def _place_of(workspace: Workspace, model: str) -> str:
    """The store of a model that was trained here."""
    return workspace.portable(Path(workspace.locate(model)).parent)


@retry_on_swap
def refit_served(workspace: Workspace, weeks: list[Week]) -> tuple[ArtifactStore, str] | None:
    """Fits the served ranker again if it draws on those weeks, and returns where it is.

    Where the newest week's cannot be fitted, it goes back to the last that can, as serving does.
    """
    with suppress(NothingBuilt):
        served = served_window(workspace)
        if served.ranker and not {*served.weeks, *served.ranker.weeks}.isdisjoint(weeks):
            for week in reversed(served.weeks):
                if _refit(workspace, week, served.pin, weeks):
                    return workspace.week(week), ranker_name(served.pin.fingerprint)
    return None


def _refit(workspace: Workspace, week: Week, pin: Pin, erased: list[Week]) -> bool:

    with workspace.week(week).writing() as writer:
        state = WorkspaceState(workspace, pin)
        if not INDEX.result(state, week):
            raise InputsChanged
        ranked = FIT.build(state, writer, week, fit_fingerprint(state, week), erased)
        forget_last()
        writer.publish(
            FIT.key(state), ranked, lambda: fit_fingerprint(WorkspaceState(workspace, pin), week)
        )
    return ranked.is_fitted
