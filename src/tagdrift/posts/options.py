"""The filter's settings. Commands import this at start-up, so it imports no data library."""

from pydantic import BaseModel, PositiveInt

# Part of every encoder's fingerprint. Raise it when `without_hashtags` changes what it returns.
CLEANING_VERSION = 1
# Raise it when a hashtag's key or what counts as a word changes: weeks are then filtered again.
FILTER_VERSION = 2


class FilterOptions(BaseModel, frozen=True, extra="forbid"):
    """The `[filter]` table of the settings."""

    top_hashtags: PositiveInt = 10_000
