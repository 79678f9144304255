"""The `[platforms]` table. Light to import: every command reads it."""

from pydantic import BaseModel


class CollectOptions(BaseModel, frozen=True, extra="forbid"):
    """`[platforms.collect]`: following Bluesky's Jetstream."""

    enabled: bool = False
    """Whether `tagdrift up` and Compose keep `tagdrift collect` running."""


class PlatformOptions(BaseModel, frozen=True, extra="forbid"):
    """The `[platforms]` table of the settings."""

    collect: CollectOptions = CollectOptions()
