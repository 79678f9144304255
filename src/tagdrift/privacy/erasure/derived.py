"""What was fitted on erased posts, or quotes them: found by the weeks that its manifest lists."""

import logging
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from tagdrift.pipeline.pins import Pinned
from tagdrift.pipeline.served_window import NothingBuilt, served_window
from tagdrift.pipeline.stages.encode import encode_name
from tagdrift.pipeline.stages.evaluate import score_name, scores_of
from tagdrift.pipeline.stages.fit import ranker_name
from tagdrift.pipeline.stages.index import Indexed, index_name
from tagdrift.pipeline.stages.trends import TRENDS
from tagdrift.pipeline.state import WorkspaceState
from tagdrift.pipeline.training.store import Fitted, base_model, inputs_of
from tagdrift.storage.manifest import Manifest
from tagdrift.storage.store import ArtifactStore
from tagdrift.storage.workspace import Workspace
from tagdrift.weeks import Week

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Derived:
    store: ArtifactStore
    name: str
    place: str  # as a receipt names it
    is_costly: bool  # a neural model, which may have taken hours
    is_served: bool = False


def derived_from(
    workspace: Workspace, weeks: Collection[Week], rebuilt: bool, removed: Collection[str] = ()
) -> list[Derived]:
    """Once the weeks are `rebuilt`, a model of their posts as they now are is known to be clean."""
    state, affected, served = WorkspaceState(workspace), set(weeks), _served_encoders(workspace)
    found, later = [], {}
    for store in workspace.stores():
        is_model = store.folder.parent.name == "models"
        place = workspace.portable(store.folder)
        for name, manifest in store.read_all(Manifest).items():
            # Of the results that have no file, only trends say anything of a post: its hashtag.
            if manifest.on_erase == "rewrite" or not (manifest.files or name == TRENDS.name):
                continue
            is_costly = is_model and manifest.on_erase == "drop"
            is_served = place in served
            each = Derived(
                store, name, place if is_model else f"{place}/{name}", is_costly, is_served
            )
            fitted = store.read(name, Fitted) if is_model and rebuilt else None
            is_clean = fitted and fitted.inputs == inputs_of(state, fitted.weeks)
            if affected.intersection(manifest.weeks) and not is_clean:
                found.append(each)
            elif is_costly:
                later[each] = _place_of(workspace, base_model(store, name))
    # A model that started from one of those has seen the posts too.
    ancestors = {*(each.place for each in found), *removed}
    while heirs := [each for each, base in later.items() if base in ancestors]:
        ancestors.update(each.place for each in heirs)
        found += heirs
        later = {each: base for each, base in later.items() if each not in heirs}
    return found


def remove(workspace: Workspace, derived: Derived) -> None:
    """Waits for no training or study: one under way cannot publish what it made of old posts."""
    for store, encoder in _encoded_by(workspace, derived) if derived.is_costly else ():
        with store.writing() as writer:
            writer.retract(encode_name(encoder), index_name(encoder), ranker_name(encoder))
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
    saved = [each.pin for each in workspace.encoders().read_all(Pinned).values()]
    for store in map(workspace.week, workspace.weeks()):
        indexes = store.read_all(Indexed, index_name("*")).values()
        for pin in (*saved, *(indexed.pin for indexed in indexes)):
            if _place_of(workspace, pin.model) == model.place:
                yield store, pin.fingerprint


def _place_of(workspace: Workspace, model: str) -> str:
    """The store of a model that was trained here."""
    return workspace.portable(Path(workspace.locate(model)).parent)
