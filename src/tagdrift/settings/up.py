from pydantic import BaseModel


class UpOptions(BaseModel, frozen=True, extra="forbid"):
    """The `[up]` table of the settings."""
