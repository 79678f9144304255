"""The scheduled flow."""

from prefect.runtime import flow_run

from tagdrift.flows.policy import watched_flow
from tagdrift.flows.update import bring_up_to_date
from tagdrift.tasks.track import check_week
from tagdrift.weeks import Week


def week_just_ended() -> Week:
    """From the scheduled time and never the clock, so a late run or a retry means the same week."""
    return Week.of(flow_run.scheduled_start_time).shifted(-1)


@watched_flow("weekly", run_name=lambda: f"weekly {week_just_ended()}")
def weekly() -> None:
    """Builds the week that just ended, and any earlier week that was missed or has late posts."""
    last = week_just_ended()
    try:
        bring_up_to_date(lambda week: week <= last)
    finally:
        check_week(last)
