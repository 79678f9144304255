"""Dropping old weeks' posts and vectors for good. Their scores stay."""

import logging
from collections import Counter
from functools import partial

from tagdrift.digests import digest
from tagdrift.errors import UsageError
from tagdrift.jobs.model_upkeep import drop_outdated_models
from tagdrift.jobs.platform_sources import take_in_arrivals
from tagdrift.posts.reasons import Reason
from tagdrift.storage.catalog import refresh_catalog
from tagdrift.storage.history import load_posts, write_array
from tagdrift.storage.manifests import HYDRATE, PRUNED, Hydrated, Pruned
from tagdrift.storage.marks import Marks, names_in
from tagdrift.storage.studies import drop_study_data
from tagdrift.storage.survey import Survey
from tagdrift.storage.workspace import Workspace
from tagdrift.weeks import Week, span

log = logging.getLogger(__name__)


def weeks_to_prune(survey: Survey, keep: int) -> list[Week]:
    """All that are older than the newest `keep` built weeks. The clock plays no part."""
    # The newest week may be partial, and is scored again from its window as it fills.
    if keep <= survey.fixed_window:
        raise UsageError(
            f"Keeping {keep} weeks would drop some that suggestions and scores draw on.",
            f"Keep at least {survey.fixed_window + 1}.",
        )
    kept = [week for week in survey.started_weeks if survey.indexed(week)][-keep:]
    if len(kept) < keep:
        return []
    return [week for week in survey.weeks if week < kept[0] and not survey.pruned(week)]


def prune_weeks(workspace: Workspace, weeks: list[Week]) -> None:
    if not weeks:
        return
    with workspace.lock("sources"):
        for week in weeks:
            with workspace.week(week).writing() as writer:
                survey = Survey(workspace)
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
        tidy_sources(workspace)
    drop_outdated_models(workspace)
    drop_study_data(workspace, weeks)
    refresh_catalog(workspace)
    log.info("Pruned %s.", span(weeks))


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
    """Removes the rows of pruned weeks from every source, and whatever a killed reader left."""
    with workspace.lock("sources"):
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
