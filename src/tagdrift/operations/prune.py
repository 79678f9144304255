"""Dropping old weeks' posts and vectors for good. Their scores stay."""

import logging
from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain

from tagdrift.digests import digest
from tagdrift.errors import UsageError, is_disk_full
from tagdrift.ledger.tombstones import Tombstones, names_in
from tagdrift.pipeline.intake.tidy import tidy_sources
from tagdrift.pipeline.stages.draft import draft_name
from tagdrift.pipeline.stages.encode import encode_name
from tagdrift.pipeline.stages.filter import FILTER, funnel_of
from tagdrift.pipeline.stages.fit import ranker_name
from tagdrift.pipeline.stages.index import index_name
from tagdrift.pipeline.state import Pruned, WorkspaceState
from tagdrift.pipeline.views import refresh_catalog
from tagdrift.pipeline.windows import fixed_window, full_weeks
from tagdrift.storage.manifest import PRUNED, Manifest
from tagdrift.storage.tables import load_posts, write_array
from tagdrift.storage.workspace import CATALOG, Workspace
from tagdrift.weeks import Week, span

log = logging.getLogger(__name__)


def weeks_to_prune(state: WorkspaceState, keep: int) -> list[Week]:
    """All that are older than the newest `keep` full weeks. The clock plays no part."""
    # The newest week may be partial, and is scored again from its window as it fills.
    if keep <= fixed_window(state):
        raise UsageError(
            f"Keeping {keep} weeks would drop some that suggestions and scores draw on.",
            f"Keep at least {fixed_window(state) + 1}.",
        )
    kept = full_weeks(state)[-keep:]
    if len(kept) < keep:
        return []
    return [week for week in state.weeks if week < kept[0] and not state.pruned(week)]


def prune_weeks(workspace: Workspace, weeks: list[Week]) -> None:
    """Also finishes a pruning that was killed."""
    unfinished = WorkspaceState(workspace).half_pruned()
    if not (weeks or unfinished):
        return
    spares = _spares(workspace, weeks)
    with workspace.lock("sources"):
        for week in weeks:
            _making_room(partial(_mark_pruned, workspace, week), spares)
        _making_room(partial(tidy_sources, workspace), spares)
    _making_room(partial(refresh_catalog, workspace), spares)
    log.info("Pruned %s.", span([*unfinished, *weeks]))


def _mark_pruned(workspace: Workspace, week: Week) -> None:
    with workspace.week(week).writing() as writer:
        state = WorkspaceState(workspace)
        if not state.pruned(week):  # or its counts and tombstones would be those of no posts
            funnel, tombstones = funnel_of(state, week), _tombstones_of(state, week)
            mark = Pruned(
                fingerprint=digest(week),
                files={"marks": writer.add("marks.npy", partial(write_array, tombstones.hashes))},
                weeks=[week],
                rows_in=funnel.rows_in,
                dropped=funnel.dropped,
                posts=funnel.kept,
            )
            writer.publish(PRUNED, mark)  # first, so that any later run finishes the job
        writer.retract_data()


def _making_room(write: Callable[[], None], spares: Iterator[Callable[[], None]]) -> None:
    """On a full disk, gives up one spare after another until `write` succeeds."""
    while True:
        try:
            return write()
        except Exception as error:
            if not is_disk_full(error) or not (free := next(spares, None)):
                raise
            free()


def _spares(workspace: Workspace, weeks: list[Week]) -> Iterator[Callable[[], None]]:
    """Removals of what is to go anyway, and a run can make again if this is killed.

    What no score is made from comes first.
    """
    yield partial((workspace.root / CATALOG).unlink, missing_ok=True)
    for kinds in ([ranker_name], [draft_name, index_name, encode_name]):
        for store in map(workspace.week, weeks):
            for name_of in kinds:
                found = store.read_all(Manifest, name_of("*"))
                yield from (partial(store.withdraw, name) for name in found if found[name].files)


def _tombstones_of(state: WorkspaceState, week: Week) -> Tombstones:
    """Keyed hashes of its ids and authors, by which an erasure still finds what was made of it."""
    workspace, filtered = state.workspace, FILTER.result(state, week)
    frames = [load_posts(workspace.week(week), filtered)] if filtered else []
    frames += [
        load_posts(workspace.source(key), source, role=week)
        for key, source in state.rows(week).items()
        if workspace.source(key).path(source, week).exists()
    ]
    return Tombstones.of(workspace.identity.key, chain.from_iterable(map(names_in, frames)))
