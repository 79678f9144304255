"""Before files are read: pruning is finished, and the platforms' rows reach their sources."""

from collections.abc import Collection

from tagdrift.pipeline.intake.collected import merge_collected
from tagdrift.pipeline.intake.id_lists.rows import catch_lists_up
from tagdrift.pipeline.intake.rows import without_pruned
from tagdrift.pipeline.state import WorkspaceState
from tagdrift.pipeline.training.cleanup import drop_outdated_models
from tagdrift.platforms.answer_cache import prune_answers
from tagdrift.storage.manifest import HYDRATE, Manifest
from tagdrift.storage.workspace import Workspace
from tagdrift.weeks import Week


def tidy_sources(workspace: Workspace) -> None:
    """Removes what is left of pruned weeks, and whatever a killed reader left."""
    with workspace.lock("sources"):
        # Rows go last: while they are there, the next command knows what is unfinished.
        if weeks := WorkspaceState(workspace).half_pruned():
            for week in weeks:
                with workspace.week(week).writing() as writer:
                    writer.retract_data()
            drop_outdated_models(workspace)
            _drop_analyses(workspace, weeks)
        merge_platform_rows(workspace)
        state = WorkspaceState(workspace)
        for key in workspace.source_keys():
            with workspace.source(key).writing() as writer:
                manifest = state.hydrated.get(key)
                if manifest and (tidied := without_pruned(state, manifest)) != manifest:
                    writer.publish(HYDRATE, tidied)


def merge_platform_rows(workspace: Workspace) -> None:
    """Answers go to their lists, and collected posts to their weeks, unless those are pruned."""
    with workspace.lock("sources"):
        state = WorkspaceState(workspace)
        for group in workspace.lookup_groups():
            prune_answers(workspace, group, state.pruned)
        with workspace.spending().writing():  # which sweeps what a killed look-up left
            catch_lists_up(workspace)
        merge_collected(workspace)


def _drop_analyses(workspace: Workspace, weeks: Collection[Week]) -> None:
    """What research keeps of those weeks' posts. A study's report holds none, and stays."""
    for store in workspace.studies():
        if names := [
            name
            for name, manifest in store.read_all(Manifest).items()
            if manifest.files and name != "report" and set(weeks).intersection(manifest.weeks)
        ]:
            with store.writing() as writer:
                writer.retract(*names)
