"""How many weeks a workspace keeps."""

from pydantic import BaseModel, Field


class RetentionOptions(BaseModel, frozen=True, extra="forbid"):
    weeks: int | None = Field(None, ge=1)
