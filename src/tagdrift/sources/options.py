"""How files are read. Commands import this at start-up, so it imports no data library."""

from pydantic import BaseModel


class ReadOptions(BaseModel, frozen=True, extra="forbid"):
    """The `[read]` table of the settings."""
