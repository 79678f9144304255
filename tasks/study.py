"""The tasks of a study: one for each job, and the report."""

from collections.abc import Sequence
from contextlib import nullcontext

from tagdrift.research.study.design import Study, StudyJob
from tagdrift.research.study.publish import publish_report
from tagdrift.research.study.run import run_job
from tagdrift.tasks.policy import as_task, gpu_turn, stage_task
from tagdrift.tasks.summary import show_result
from tagdrift.tasks.track import link_chart, link_result
from tagdrift.tracking.catching_up import catch_up
from tagdrift.tracking.reports import REPORT, StudyReport, report_store


def score(study: Study, job: StudyJob) -> None:
    def study_job() -> None:
        with nullcontext() if job.name in ("linear", "most_common") else gpu_turn(study.workspace):
            run_job(study, job)

    as_task(str(job), study_job)


@stage_task
def report(study: Study, failed: Sequence[str]) -> None:
    """Writes the report from every kept score, and mirrors it and the curves to MLflow."""
    publish_report(study, failed)
    catch_up(study.workspace)
    link_result("The report", "study-reports", study.preset, "report.html")
    link_chart("Recall over time", "study")
    if found := report_store(study.workspace, study.preset).read(REPORT, StudyReport):
        show_result(found.in_markdown, f"study-{study.preset}", "What the study found")
