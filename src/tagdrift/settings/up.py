"""Where `tagdrift up` serves Prefect and MLflow, and when the weekly and daily flows run."""

from datetime import UTC, datetime
from typing import Annotated

from pydantic import AfterValidator, BaseModel, Field, SecretStr


def last_tick(schedule: str, before: datetime) -> datetime:
    from cronsim import CronSim

    return next(CronSim(schedule, before.astimezone(UTC), reverse=True))


def web_address(host: str, port: int) -> str:
    """Where this machine reaches a server that listens on `host`."""
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def _is_cron(schedule: str) -> str:
    from cronsim import CronSimError

    try:
        if len(schedule.split()) == 5 and last_tick(schedule, datetime.now(UTC)):
            return schedule
    except (CronSimError, StopIteration):
        pass
    raise ValueError('write five cron fields, as in "0 6 * * MON" for Mondays at 06:00 UTC')


Schedule = Annotated[str, AfterValidator(_is_cron)]


class UpOptions(BaseModel, frozen=True, extra="forbid"):
    """The `[up]` table of the settings. The API's own address is in `[api]`."""

    host: str = Field("127.0.0.1", min_length=1)
    prefect_port: int = Field(4200, ge=1, le=65_535)
    mlflow_port: int = Field(5000, ge=1, le=65_535)
    password: SecretStr | None = Field(None, min_length=1)  # of both UIs; by default `up` makes one
    schedule: Schedule = "0 6 * * MON"
    daily_schedule: Schedule = "0 6 * * 0,2-6"  # on Mondays the weekly run does its work
