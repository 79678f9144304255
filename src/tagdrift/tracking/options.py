"""The servers that record runs."""

from pydantic import BaseModel


class PrefectOptions(BaseModel, frozen=True, extra="forbid"):
    """With no `api_url`, runs are recorded in the workspace."""

    api_url: str | None = None
    ui_url: str | None = None


class MlflowOptions(BaseModel, frozen=True, extra="forbid"):
    """With no `tracking_uri`, runs are recorded in the workspace."""

    tracking_uri: str | None = None
    ui_url: str | None = None
    experiment: str = "tagdrift"
