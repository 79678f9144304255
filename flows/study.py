"""The flow that compares methods over time."""

import logging

from tagdrift.errors import TagdriftError, WorkspaceError
from tagdrift.flows.parameters import WeeksOrAll, weeks_unless
from tagdrift.flows.policy import watched_flow
from tagdrift.research.study.design import Study
from tagdrift.research.study.options import Method, Preset
from tagdrift.research.study.preflight import require_built, time_estimate
from tagdrift.tasks.policy import current_workspace
from tagdrift.tasks.study import report, score

log = logging.getLogger(__name__)


class JobsFailed(WorkspaceError):
    """The report was written, without some jobs' scores."""


@watched_flow("study", run_name="study {weeks}")
def study(
    weeks: WeeksOrAll = "all",
    methods: list[Method] | None = None,
    preset: Preset = "default",
) -> None:
    """Compares methods over time in the paper's three settings, and logs the report to MLflow.

    Args:
        weeks: A range of weeks or dates, such as 2021-W01..2021-W48, or all that are built.
        methods: Neural ones to add, which take hours on a CPU. Naming quick ones runs only those.
        preset: `paper` takes the paper's own models and settings, and needs a GPU.
    """
    design = Study(current_workspace(), weeks_unless("all", weeks), preset)
    require_built(design)
    due = [job for job in design.jobs(methods or ()) if design.due(job)]
    if estimate := time_estimate(design, due):
        log.info("%s", estimate)
    failed = []
    for done, job in enumerate(due, start=1):
        log.info("[%d/%d] %s", done, len(due), job)
        try:
            score(design, job)
        except Exception as error:  # whatever stops one job, the others are still worth having
            failed.append(str(job))
            # An unforeseen error might quote a post, so only its kind is given here.
            cause = error if isinstance(error, TagdriftError) else type(error).__name__
            log.error("%s failed: %s", job, cause)
    report(design, failed)
    if failed:
        raise JobsFailed(
            f"{len(failed)} of {len(due)} jobs failed, first {failed[0]}. The report has the rest.",
            "Fix the cause given above, and run the study again: it redoes only those.",
        )
