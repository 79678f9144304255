"""What a look-up says of an id, and the ways in which a platform stops look-ups."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Any, Protocol

from tagdrift.errors import PassingFault, SourceError

PLATFORMS = {"x": "X", "bluesky": "Bluesky", "mastodon": "Mastodon"}


class Outcome(StrEnum):
    FOUND = "found"
    GONE = "gone"  # only where the platform says so: silence is never a deletion
    UNAVAILABLE = "unavailable"
    NOT_TRIED = "not_tried"


@dataclass(frozen=True)
class Answer:
    listed_id: str
    outcome: Outcome
    reason: str | None = None
    post: dict[str, Any] | None = None  # as the platform sent it


def found_or_missing(listed_id: str, post: dict[str, Any] | None) -> Answer:
    if post is None:
        return Answer(listed_id, Outcome.UNAVAILABLE, "missing")
    return Answer(listed_id, Outcome.FOUND, post=post)


def objects_in(value: object) -> list[dict[str, Any]]:
    """The objects of what should be a JSON array of them."""
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


class Client(Protocol):
    batch_size: int

    def look_up(self, ids: list[str]) -> list[Answer]:
        """Answers for the first of `ids` or for all, and for other versions of their posts."""

    def close(self) -> None: ...


class PlatformError(SourceError):
    """Look-ups cannot go on. Those that were made are kept."""


class PlatformDown(PlatformError, PassingFault):
    """A platform kept failing, and may answer in a few minutes."""
