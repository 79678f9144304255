"""What may be suggested."""

from typing import Annotated

from pydantic import BaseModel, Field


class SuggestOptions(BaseModel, frozen=True, extra="forbid"):
    """The `[suggest]` table of the settings."""

    blocked: tuple[Annotated[str, Field(min_length=1)], ...] = ()  # in any case, with # or without
