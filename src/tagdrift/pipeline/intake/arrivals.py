"""The sources whose rows come from platforms and not from files: id lists and the collector."""

import polars as pl

from tagdrift.pipeline.state import WorkspaceState
from tagdrift.platforms.answer_cache import ANSWER
from tagdrift.platforms.answers import PLATFORMS
from tagdrift.platforms.manifests import REMOVALS, SPOOL, Spool
from tagdrift.posts.reasons import Reason
from tagdrift.posts.schema import POST, week_of
from tagdrift.storage.manifest import ANSWERS, Parts
from tagdrift.storage.tables import rewritten, scan_parts
from tagdrift.storage.workspace import Workspace

_CONTENT = [name for name in POST if name not in ("id", "created_at")]


def prune_answers(state: WorkspaceState, group: str) -> None:
    """Drops the posts of pruned weeks. An id with no week keeps its outcome, or it would be
    looked up again."""
    with state.workspace.lookups(group).writing() as writer:
        table = writer.store.read(ANSWERS, Parts)
        pruned = [week for week in (table.weeks if table else []) if state.pruned(week)]
        if group in pruned:
            writer.retract(ANSWERS)
        elif table and pruned and group in PLATFORMS:
            is_pruned = week_of().is_in(pruned).fill_null(False)
            rows = scan_parts(writer.store, table, ANSWER).with_columns(
                *(pl.when(~is_pruned).then(name) for name in _CONTENT),
                reason=pl.when(is_pruned).then(pl.lit(Reason.PRUNED.value)).otherwise("reason"),
            )
            left = {"weeks": [week for week in table.weeks if week not in pruned]}
            writer.publish(ANSWERS, rewritten(writer, table, rows).model_copy(update=left))


def has_arrivals(state: WorkspaceState) -> bool:
    """Whether answers or collected events are in the workspace, and not yet in their sources."""
    spool = state.workspace.collected().read(SPOOL, Spool)
    return bool(spool and spool.rows) or any(map(state.groups_behind, state.hydrated.values()))


def has_notices(workspace: Workspace) -> bool:
    return workspace.collected().read(REMOVALS, Parts) is not None


def take_in_arrivals(workspace: Workspace) -> None:
    """Also drops what belongs to pruned weeks, and whatever a killed writer left."""
    from tagdrift.pipeline.intake.collected import take_in_collected
    from tagdrift.pipeline.intake.id_lists import catch_lists_up

    pass

    with workspace.lock("sources"):
        state = WorkspaceState(workspace)
        for group in workspace.lookup_groups():
            prune_answers(state, group)
        with workspace.spending().writing():
            catch_lists_up(workspace)
        take_in_collected(workspace)
