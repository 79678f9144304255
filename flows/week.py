"""The flow that builds, scores and records one week."""

from tagdrift.errors import RetrainingFailed
from tagdrift.flows.failures import deferred_failures
from tagdrift.flows.intake import finish_any_erasures, take_in
from tagdrift.flows.signing_in import workspace_flow
from tagdrift.stages import Stage
from tagdrift.tasks.encode import encode
from tagdrift.tasks.evaluate import evaluate
from tagdrift.tasks.filter import filter
from tagdrift.tasks.fit import fit
from tagdrift.tasks.hydrate import hydrate
from tagdrift.tasks.index import index
from tagdrift.tasks.retrain import retrain
from tagdrift.tasks.track import track, track_run
from tagdrift.tracking.mirror import Links
from tagdrift.weeks import Week


@workspace_flow("week", run_name="{week}")
def build_week(
    week: Week, from_stage: Stage | None = None, look_up: bool = True, standalone: bool = True
) -> Links | None:
    """Hydrates, filters, encodes, indexes, fits on, retrains for, evaluates and tracks one week.

    Args:
        week: An ISO week, such as 2021-W08.
        from_stage: Redo this stage and those after it, even if they are current.
        look_up: Ask the platform for the week's listed ids that are due.
        standalone: Take in the sources first, and extend the curves last. A caller that does both
            once for many weeks turns it off.
    """
    afresh = from_stage is Stage.HYDRATE
    with deferred_failures() as failures:
        if standalone:
            failures += take_in(afresh)
        failures += hydrate(files=False, force=afresh, ids_of=week if look_up else None)
        filter(week, force=Stage.FILTER.follows(from_stage))
        # Vectors depend on the text alone, so they are made again only when that is what is asked.
        encode(week, force=Stage.ENCODE.follows(from_stage), afresh=from_stage is Stage.ENCODE)
        index(week, force=Stage.INDEX.follows(from_stage))
        fit(week, force=Stage.FIT.follows(from_stage))
        try:
            retrain(week, force=Stage.EVALUATE.follows(from_stage))
        except RetrainingFailed as error:
            failures.append(error)
        evaluate(week, force=Stage.EVALUATE.follows(from_stage))
        links = track(week)
        if standalone:
            failures += finish_any_erasures()
            track_run({week: links})
    return links
