"""The fit stage: the ranker learns from the window that ends with a week."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from tagdrift.digests import digest
from tagdrift.methods.options import KNN, RANKER_VERSION, MethodOptions
from tagdrift.pipeline.stage import StoredStage
from tagdrift.pipeline.stages.filter import has_posts
from tagdrift.pipeline.stages.index import Indexed, digests_of, indexes_of, small_in
from tagdrift.pipeline.state import WorkspaceState, per_state
from tagdrift.pipeline.windows import Windowed, outlasts_pruning, window_through
from tagdrift.storage.store import Writer
from tagdrift.storage.workspace import Workspace
from tagdrift.weeks import Week

if TYPE_CHECKING:
    from tagdrift.methods.interface import History
    from tagdrift.methods.ranker.model import RankerModel


class Ranked(Windowed, frozen=True):
    """The ranker's model. There is no file if its weeks held too little to learn from."""

    version: int


def ranker_name(encoder: str) -> str:
    return f"ranker.{encoder}"


class FitRanker(StoredStage[Ranked]):
    """Its model serves while its week is the newest, and scores the week that follows."""

    name = "fit"
    manifest = Ranked
    anonymous_results = ranker_name("*")

    def key(self, state: WorkspaceState) -> str:
        return ranker_name(state.encoder)

    def fingerprint(self, state: WorkspaceState, week: Week) -> str | None:
        if not (state.methods[KNN].is_learned and has_posts(state, week)):
            return None
        window = window_through(state, week)
        built = indexes_of(state, window)
        return fit_fingerprint(state, built) if len(built) == len(window) else None

    def is_stale(self, state: WorkspaceState, week: Week) -> bool:
        is_kept = outlasts_pruning(state, self.result(state, week), _settings(state))
        return not is_kept and super().is_stale(state, week)

    def build(self, state: WorkspaceState, writer: Writer, week: Week, fingerprint: str) -> Ranked:
        return fit_on(state, writer, indexes_of(state, window_through(state, week)))


FIT = FitRanker()


def fit_fingerprint(state: WorkspaceState, window: Mapping[Week, Indexed]) -> str:
    return digest(digests_of(window), _settings(state), *small_in(window))


def fit_on(state: WorkspaceState, writer: Writer, window: Mapping[Week, Indexed]) -> Ranked:
    from tagdrift.methods.ranking import learn
    from tagdrift.pipeline.history import load_history

    history = load_history(state.workspace, window, window[max(window)].pin.fingerprint)
    files = {}
    if model := learn(state.settings.knn.method, history):
        files["weights"] = writer.add("ranker.txt", lambda file: file.write(model.trees.encode()))
    return Ranked(
        fingerprint=fit_fingerprint(state, window),
        files=files,
        weeks=list(window),
        inputs=digests_of(window),
        settings=_settings(state),
        version=RANKER_VERSION,
    )


def stored_ranker(state: WorkspaceState, week: Week) -> Ranked | None:
    return None if FIT.is_stale(state, week) else FIT.result(state, week)


def ranker_through(
    state: WorkspaceState, week: Week, options: MethodOptions, history: "History"
) -> "RankerModel | None":
    """The model of the window that ends with `week`: the stored one, or else one fitted here."""
    from tagdrift.methods.ranking import learn

    if options == state.methods[KNN] and (ranked := stored_ranker(state, week)):
        return load_ranker(state.workspace, ranked)
    return learn(options, history)


def load_ranker(workspace: Workspace, ranked: Ranked) -> "RankerModel | None":
    if not ranked.files:
        return None
    from tagdrift.methods.ranker.model import RankerModel

    return RankerModel(workspace.week(ranked.weeks[-1]).path(ranked, "weights").read_text())


@per_state
def _settings(state: WorkspaceState) -> str:
    return digest(state.methods[KNN].model_dump(), state.settings.search.identity, RANKER_VERSION)
