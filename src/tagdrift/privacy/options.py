"""Which platforms are asked what has become of stored posts, and how much is believed."""

from typing import Literal

from pydantic import BaseModel, Field

from tagdrift.schedules import Schedule


class ComplianceOptions(BaseModel, frozen=True, extra="forbid"):
    """The `[compliance]` table of the settings."""

    platforms: tuple[Literal["x", "bluesky", "mastodon"], ...] = ()
    schedule: Schedule = "0 3 * * *"
    missing_days: int = Field(30, ge=1, le=3650)
    max_requests: int = Field(2000, ge=1)  # to each of Bluesky and Mastodon, in a run
    x_max_ids: int = Field(1_000_000, ge=1)
    x_wait_minutes: float = Field(120, gt=0, le=1440)
    max_share: float = Field(0.2, ge=0, le=1)
    always_plausible: int = Field(10, ge=0)  # so many posts, whatever share they are
