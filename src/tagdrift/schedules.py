"""Cron schedules, in UTC."""

from datetime import UTC, datetime
from typing import Annotated

from pydantic import AfterValidator


def last_tick(schedule: str, before: datetime) -> datetime:
    from cronsim import CronSim

    return next(CronSim(schedule, before.astimezone(UTC), reverse=True))


def _is_cron(schedule: str) -> str:
    from cronsim import CronSimError

    try:
        if len(schedule.split()) == 5 and last_tick(schedule, datetime.now(UTC)):
            return schedule
    except (CronSimError, StopIteration):
        pass
    raise ValueError('write five cron fields, as in "0 6 * * MON" for Mondays at 06:00 UTC')


Schedule = Annotated[str, AfterValidator(_is_cron)]
