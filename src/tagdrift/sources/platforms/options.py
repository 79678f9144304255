from pydantic import BaseModel


class PlatformOptions(BaseModel, frozen=True, extra="forbid"):
    """The `[platforms]` table of the settings."""
