"""The flow that keeps the current week searchable."""

from datetime import UTC, datetime, timedelta

from prefect.runtime import flow_run

from tagdrift.flows.policy import watched_flow
from tagdrift.flows.update import bring_up_to_date
from tagdrift.weeks import Week


def _yesterday() -> datetime:
    """From the scheduled time and never the clock, so a late run or a retry means the same day."""
    scheduled: datetime = flow_run.scheduled_start_time
    return scheduled.astimezone(UTC) - timedelta(days=1)


@watched_flow("daily", run_name=lambda: f"daily {_yesterday():%Y-%m-%d}")
def daily() -> None:
    """Makes the current week's finished days searchable, without waiting for the week to end."""
    last = Week.of(_yesterday())
    bring_up_to_date(lambda week: week <= last)
