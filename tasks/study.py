"""The tasks of a study: one for each job, and the report."""

from collections.abc import Sequence
from contextlib import nullcontext

from prefect.artifacts import create_markdown_artifact

from tagdrift.research.study.design import Study, StudyJob
from tagdrift.research.study.publish import publish_report
from tagdrift.research.study.report.findings import findings_of
from tagdrift.research.study.run import run_job
from tagdrift.tasks.policy import gpu_turn, stage_task
from tagdrift.tracking.catching_up import catch_up


def score(study: Study, job: StudyJob) -> None:
    """A task named for the job. It is given nothing, as Prefect would walk through a study."""

    def study_job() -> None:
        with nullcontext() if job.name in ("linear", "most_common") else gpu_turn(study.workspace):
            run_job(study, job)

    stage_task(study_job).with_options(task_run_name=str(job))()


@stage_task
def report(study: Study, failed: Sequence[str]) -> None:
    """Writes the report from every kept score, and mirrors it and the curves to MLflow."""
    findings = findings_of(publish_report(study, failed))
    catch_up(study.workspace)
    summary = "\n".join(f"- **{finding.claim}** {finding.evidence}" for finding in findings)
    create_markdown_artifact(summary, f"study-{study.preset}", "What the study found")
