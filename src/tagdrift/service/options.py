"""Where `tagdrift up` serves Prefect and MLflow, and when the weekly and daily flows run."""

from pydantic import BaseModel, Field, SecretStr

from tagdrift.schedules import Schedule


class UpOptions(BaseModel, frozen=True, extra="forbid"):
    """The `[up]` table of the settings. The API's own address is in `[api]`."""

    host: str = Field("127.0.0.1", min_length=1)
    prefect_port: int = Field(4200, ge=1, le=65_535)
    mlflow_port: int = Field(5000, ge=1, le=65_535)
    password: SecretStr | None = Field(None, min_length=1)  # of both UIs; by default `up` makes one
    schedule: Schedule = "0 6 * * MON"
    daily_schedule: Schedule = "0 6 * * 0,2-6"  # on Mondays the weekly run does its work
