"""The flow that builds, scores and records one week."""

from contextlib import nullcontext

from tagdrift.errors import RetrainingFailed
from tagdrift.flows.ingest import finish_any_erasures, ingest
from tagdrift.flows.policy import deferred_failures, workspace_flow
from tagdrift.pipeline.stage_list import STAGES, StageName, is_afresh, is_forced
from tagdrift.storage.manifest import HYDRATE
from tagdrift.tasks.data import hydrate
from tagdrift.tasks.stages import run_stage
from tagdrift.tasks.summary import summed_up
from tagdrift.tasks.track import track, track_run
from tagdrift.tracking.mirror import Links
from tagdrift.weeks import Week


@workspace_flow("week", run_name="{week}")
def build_week(
    week: Week, from_stage: StageName | None = None, look_up: bool = True, standalone: bool = True
) -> Links | None:
    """Hydrates one week, takes it through every stage, and records it.

    Args:
        week: An ISO week, such as 2021-W08.
        from_stage: Redo this stage and those after it, even if they are current.
        look_up: Ask the platform for the week's listed ids that are due.
        standalone: Read the sources first, and extend the curves last. A caller that does both
            once for many weeks turns it off.
    """
    afresh = from_stage == HYDRATE
    with summed_up() if standalone else nullcontext(), deferred_failures() as failures:
        if standalone:
            failures += ingest(afresh)
        hydrate(files=False, force=afresh, ids_of=week if look_up else None)
        for stage in STAGES:
            try:
                run_stage(stage, week, is_forced(stage, from_stage), is_afresh(stage, from_stage))
            except RetrainingFailed as error:
                failures.append(error)
        links = track(week)
        if standalone:
            failures += finish_any_erasures()
            track_run({week: links})
    return links
