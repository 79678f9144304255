import logging
from collections.abc import Iterator
from contextlib import contextmanager

from prefect.artifacts import create_markdown_artifact

from tagdrift.jobs.status import bad_rows, week_statuses
from tagdrift.storage.catalog import refresh_catalog
from tagdrift.storage.survey import Survey
from tagdrift.tasks.artifacts import run_summary, week_summary
from tagdrift.tasks.policy import current_workspace, stage_task
from tagdrift.tracking.mirror import Links, mirror_all, mirror_week
from tagdrift.tracking.records import is_mirrored
from tagdrift.weeks import Week

log = logging.getLogger(__name__)


@stage_task
def track(week: Week) -> Links | None:
    """Records the week in the catalog, in MLflow and as a Prefect artifact."""
    workspace, links = current_workspace(), None
    refresh_catalog(workspace)
    with despite_outage():
        links = mirror_week(workspace, week)
    (status,) = week_statuses(Survey(workspace), [week])
    create_markdown_artifact(
        week_summary(status, links), f"week-{week.lower()}", f"Funnel and scores of {week}"
    )
    return links


@stage_task
def track_run(built: dict[Week, Links | None]) -> None:
    """Extends the curves, catches MLflow up after an outage, and sums the run up."""
    workspace = current_workspace()
    refresh_catalog(workspace)
    survey = Survey(workspace)
    if not is_mirrored(survey):
        with despite_outage():
            mirror_all(workspace)
    summary = run_summary(week_statuses(survey, sorted(built)), built, bad_rows(survey))
    create_markdown_artifact(summary, "latest-run", "The weeks that this run worked on")


@contextmanager
def despite_outage() -> Iterator[None]:
    try:
        yield
    except Exception as error:  # whatever MLflow does, the week is built and must not fail
        log.warning(
            "MLflow could not be written to (%s). The next run will catch it up.",
            getattr(error, "error_code", type(error).__name__),
        )
        log.debug("MLflow's error", exc_info=True)
