"""The daily flow that follows the platforms, and the one that carries out a queued erasure."""

from typing import Annotated

from pydantic import Field

from tagdrift.flows.parameters import RequestId
from tagdrift.flows.policy import deferred_failures, watched_flow
from tagdrift.pipeline.stage_list import LOCAL_STAGES
from tagdrift.privacy.compliance.follow import Report
from tagdrift.tasks.data import check_files, hydrate
from tagdrift.tasks.policy import current_workspace, failures_of
from tagdrift.tasks.privacy import erase as erase_task
from tagdrift.tasks.privacy import finish_erasures, follow
from tagdrift.tasks.stages import run_stage
from tagdrift.tasks.summary import plain, run_summary
from tagdrift.tasks.track import track_run

Share = Annotated[float, Field(ge=0, le=1)]


@watched_flow("compliance", run_name="compliance")
def compliance(max_share: Share | None = None) -> list[Report]:
    """Erases the posts that their platforms have deleted, and hides those that they hide.

    Args:
        max_share: The share of posts, from 0 to 1, that this run may erase or hide. Give it to go
            on after a run has stopped. Empty means `max_share` in [compliance].
    """
    with deferred_failures() as failures:
        check_files(everything=False)
        failures_of(finish_erasures)  # they are tried again at the end
        refused = failures_of(hydrate, files=True, force=False)  # dumps and spools carry deletions
        reports = [comply_with(None, max_share)]
        if not reports[0].stop:
            platforms = dict.fromkeys(current_workspace().settings.compliance.platforms)
            reports += [comply_with(platform, max_share) for platform in platforms]
        failures += [report.stop for report in reports if report.stop]
        failures += [*refused, *failures_of(finish_erasures)]
    return reports


def comply_with(platform: str | None, max_share: float | None = None) -> Report:
    """Only served weeks are rebuilt, which is what brings a restored post back."""
    report = follow(platform, max_share)
    run_summary().paragraphs.append(plain(str(report)))
    if report.request:
        erase_task(report.request)
    for week in report.to_rebuild:
        for stage in LOCAL_STAGES:
            run_stage(stage, week, force=False, afresh=False)
    if report.to_rebuild:
        track_run({})
    return report


@watched_flow("erase", run_name="erase {request}")
def erase(request: RequestId) -> None:
    """Carries out an erasure that was queued through the HTTP API. The runner starts it.

    Args:
        request: The id that POST /erasures answered with. It tells nothing of the posts.
    """
    check_files(everything=False)
    erase_task(request)
    with deferred_failures() as failures:
        failures += failures_of(finish_erasures)  # so that a burst of requests takes one run
