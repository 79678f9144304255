from pydantic import BaseModel


class ApiOptions(BaseModel, frozen=True, extra="forbid"):
    """The `[api]` table of the settings."""
