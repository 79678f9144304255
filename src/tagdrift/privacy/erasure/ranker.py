"""Fitting the served ranker again, without the erased posts."""

from contextlib import suppress

from tagdrift.pipeline.served_window import NothingBuilt, served_window
from tagdrift.pipeline.stages.fit import FIT, fit_fingerprint, fit_on, ranker_name
from tagdrift.pipeline.stages.index import Indexed, indexes_of
from tagdrift.pipeline.state import WorkspaceState
from tagdrift.pipeline.windows import window_through
from tagdrift.storage.store import ArtifactStore, InputsChanged, retry_on_swap
from tagdrift.storage.workspace import Workspace
from tagdrift.weeks import Week


@retry_on_swap
def refit_served(workspace: Workspace, weeks: list[Week]) -> tuple[ArtifactStore, str] | None:
    """Fits the served ranker again if it draws on those weeks, and returns where it is.

    Where the newest week's cannot be fitted, it goes back to the last that can, as serving does.
    """
    with suppress(NothingBuilt):
        served = served_window(workspace)
        drawn_on = {*served.weeks, *(served.ranker.weeks if served.ranker else ())}
        if workspace.settings.knn.ranker == "learned" and drawn_on.intersection(weeks):
            for week in reversed(served.weeks):
                if _refit(workspace, week):
                    return workspace.week(week), ranker_name(served.pin.fingerprint)
    return None


def _refit(workspace: Workspace, week: Week) -> bool:
    state = WorkspaceState(workspace)
    with workspace.week(week).writing() as writer:
        window = _served_through(workspace, week)
        ranked = fit_on(state, writer, window)
        writer.publish(
            ranker_name(window[max(window)].pin.fingerprint),
            ranked,
            lambda: fit_fingerprint(state, _served_through(workspace, week)),
        )
    return bool(ranked.files)


def _served_through(workspace: Workspace, week: Week) -> dict[Week, Indexed]:
    """The window that the stage would take, or what is served of it while a run is unfinished."""
    served, state = served_window(workspace), WorkspaceState(workspace)
    if week not in served.weeks:
        raise InputsChanged
    if served.pin.fingerprint == state.encoder and FIT.fingerprint(state, week):
        return indexes_of(state, window_through(state, week))
    return {other: indexed for other, indexed in served.weeks.items() if other <= week}
