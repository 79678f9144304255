"""Dropping old weeks' posts and vectors for good. Their scores stay."""

import errno
import logging
import os
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial

from tagdrift.digests import digest
from tagdrift.errors import UsageError
from tagdrift.jobs.model_upkeep import drop_outdated_models
from tagdrift.jobs.platform_sources import take_in_arrivals
from tagdrift.posts.reasons import Reason
from tagdrift.storage.catalog import refresh_catalog
from tagdrift.storage.history import load_posts, write_array
from tagdrift.storage.manifests import (
    HYDRATE,
    PRUNED,
    Hydrated,
    Manifest,
    Pruned,
    encode_name,
    index_name,
    ranker_name,
)
from tagdrift.storage.marks import Marks, names_in
from tagdrift.storage.studies import drop_study_data
from tagdrift.storage.survey import Survey
from tagdrift.storage.workspace import CATALOG, Workspace
from tagdrift.weeks import Week, span

log = logging.getLogger(__name__)


def weeks_to_prune(survey: Survey, keep: int) -> list[Week]:
    """All that are older than the newest `keep` full weeks. The clock plays no part."""
    # The newest week may be partial, and is scored again from its window as it fills.
    if keep <= survey.fixed_window:
        raise UsageError(
            f"Keeping {keep} weeks would drop some that suggestions and scores draw on.",
            f"Keep at least {survey.fixed_window + 1}.",
        )
    kept = survey.full_weeks()[-keep:]
    if len(kept) < keep:
        return []
    return [week for week in survey.weeks if week < kept[0] and not survey.pruned(week)]


def prune_weeks(workspace: Workspace, weeks: list[Week]) -> None:
    """Also finishes a pruning that was killed."""
    unfinished = Survey(workspace).half_pruned()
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
        survey = Survey(workspace)
        if not survey.pruned(week):  # or its counts and marks would be those of no posts
            funnel, marks = survey.funnel(week), _marks_of(survey, week)
            mark = Pruned(
                fingerprint=digest(week),
                files={"marks": writer.add("marks.npy", partial(write_array, marks.hashes))},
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
        except Exception as error:  # DuckDB has an error of its own for it
            if os.strerror(errno.ENOSPC) not in str(error) or not (free := next(spares, None)):
                raise
            free()


def _spares(workspace: Workspace, weeks: list[Week]) -> Iterator[Callable[[], None]]:
    """Removals of what is to go anyway, and a run can make again if this is killed.

    What no score is made from comes first.
    """
    yield partial((workspace.root / CATALOG).unlink, missing_ok=True)
    for kinds in ([ranker_name], [index_name, encode_name]):
        for shelf in map(workspace.week, weeks):
            for name_of in kinds:
                found = shelf.read_all(Manifest, name_of("*"))
                yield from (partial(shelf.withdraw, name) for name in found if found[name].files)


def _marks_of(survey: Survey, week: Week) -> Marks:
    """Keyed hashes of its ids and authors, by which an erasure still finds what was made of it."""
    workspace, filtered = survey.workspace, survey.filtered(week)
    frames = [load_posts(workspace.week(week), filtered)] if filtered else []
    frames += [
        load_posts(workspace.source(key), each, role=week)
        for key, each in survey.rows(week).items()
        if workspace.source(key).path(each, week).exists()
    ]
    return Marks.of(workspace.identity.key, (names for rows in frames for names in names_in(rows)))


def tidy_sources(workspace: Workspace) -> None:
    """Removes what is left of pruned weeks, and whatever a killed reader left."""
    with workspace.lock("sources"):
        # Rows go last: while they are there, the next command knows what is unfinished.
        if weeks := Survey(workspace).half_pruned():
            for week in weeks:
                with workspace.week(week).writing() as writer:
                    writer.retract_data()
            drop_outdated_models(workspace)
            drop_study_data(workspace, weeks)
        take_in_arrivals(workspace)
        survey = Survey(workspace)
        for key in workspace.source_keys():
            with workspace.source(key).writing() as writer:
                manifest = survey.hydrated.get(key)
                if manifest and (tidied := without_pruned(survey, manifest)) != manifest:
                    writer.publish(HYDRATE, tidied)


def without_pruned(survey: Survey, manifest: Hydrated) -> Hydrated:
    gone = {week: rows for week, rows in manifest.kept.items() if survey.pruned(week)}
    kept = {week: rows for week, rows in manifest.kept.items() if week not in gone}
    counted = {
        week: dict(Counter(manifest.dropped.get(week)) + Counter({Reason.PRUNED.value: rows}))
        for week, rows in gone.items()
    }
    return manifest.model_copy(
        update={
            "files": {role: name for role, name in manifest.files.items() if role not in gone},
            "weeks": list(kept),
            "kept": kept,
            "dropped": manifest.dropped | counted,
        }
    )
